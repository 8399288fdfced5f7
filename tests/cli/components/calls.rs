//! `--invoke` in sequence, resources and `--stub`.

use serde_json::json;

use super::class;
use crate::support::{ALLOCATOR, Scratch, assert_has};

const PLUGIN: &str = "@components/plugin.wasm";

fn calling(calls: &[&str]) -> String {
    let flags = calls.iter().map(|call| format!(" --invoke '{call}'"));
    PLUGIN.to_owned() + &flags.collect::<String>()
}

#[test]
fn later_calls_use_the_resources_of_earlier_ones_in_wave_or_json() {
    let line = calling(&[
        "[constructor]index(4)",
        r#"add("a $1")"#,
        r#"index.open("other")"#,
        r#"engine.index.add($3, "b")"#,
        "merge($1, $3)",
        r#"find(word("b"), {first: 0, style: {bold, wide}})"#,
        r#"example:search/engine.index.find@1.0.0("all", {"first": 0, "style": ["wide"], "title": "t"})"#,
    ]);
    assert_has(
        &Scratch::new().run(&line).stderr,
        &[r#"Returned: $1, 1, ok($3), 1, ["b", "3"], ["a $1", "b", "t", "2"]"#],
    );
}

#[test]
fn a_resource_is_not_lost_until_the_host_has_dropped_it() {
    let scratch = Scratch::new();
    let held = scratch.json("leaks", &calling(&["index(4)", r#"add("abc")"#, "cursor"]));
    assert_eq!(class(&held, "definitely_lost"), (0, 0));
    assert_eq!(held["held_by_host"], held["classes"]["still_reachable"]);
    assert_eq!(class(&held, "still_reachable").0, 5);

    let calls = calling(&["index(4)", "cursor", "drop($1)", "drop($2)"]);
    let dropped = scratch.json("leaks", &format!("{calls} --iterations 3"));
    assert_eq!(class(&dropped, "definitely_lost"), (3, 1500));
    assert_eq!(class(&dropped, "still_reachable"), (0, 0));
}

#[test]
fn a_block_that_a_destructor_forgets_is_lost_whatever_the_import_is_called() {
    let scratch = Scratch::new();
    let component = format!(
        r#"(component
             (core module $table (table (export "table") 1 funcref)
               (func (export "call") (param i32) (call_indirect (param i32) (local.get 0) (i32.const 0))))
             (core instance $table (instantiate $table))
             (type $thing (resource (rep i32) (dtor (core func $table "call"))))
             (core func $wrap (canon resource.new $thing))
             (core module $main (import "x" "wrap" (func $wrap (param i32) (result i32))) {ALLOCATOR}
               (func $make (export "make") (result i32) (call $wrap (call $malloc (i32.const 40))))
               (func (export "[dtor]thing") (param i32)))
             (core instance $main (instantiate $main (with "x" (instance (export "wrap" (func $wrap))))))
             (core module $fill (import "t" "table" (table 1 funcref))
               (import "m" "[dtor]thing" (func $dtor (param i32))) (elem (i32.const 0) $dtor))
             (core instance (instantiate $fill (with "t" (instance $table)) (with "m" (instance $main))))
             (export $exported "thing" (type $thing))
             (func (export "make") (result (own $exported)) (canon lift (core func $main "make"))))"#
    );
    scratch.write("app.wat", component);
    let leaks = scratch.json(
        "leaks",
        "app.wat --invoke make --invoke make --invoke make --invoke 'drop($2)'",
    );
    assert_eq!(class(&leaks, "definitely_lost"), (1, 40));
    assert_eq!(class(&leaks, "still_reachable"), (2, 80));
}

#[test]
fn a_call_that_cannot_be_made_is_refused_before_any_is() {
    let scratch = Scratch::new();
    for (calls, cause) in [
        (
            &[r#"add("a")"#][..],
            "first call a function that returns one",
        ),
        (&["index(-1)"], "capacity is of the type u32"),
        (&["index(1)", "add(a b)"], "strings in double quotes"),
        (&["index(1)", "add"], "it takes (word: string)"),
        (&["index(1)", r#"add($2, "a")"#], "$2 is no earlier call"),
        (&["cursor", r#"add($1, "a")"#], "a resource of another type"),
        (
            &["index(1)", "drop($1)", "drop($1)"],
            "another has taken it",
        ),
        (
            &["index(1)", "find(all, {first: 0, style: {}, titel: none})"],
            "no field titel",
        ),
        (&["index(1)", r#"add(, "a")"#], "single quotes"),
        (&["idnex"], "index, index.open, index.add"),
        (&["feed([1])"], "words is a stream"),
    ] {
        scratch.refuses(&calling(calls), &["plugin.wasm", cause]);
    }
    let failed = scratch.ends_with(134, &calling(&[r#"open("")"#, r#"add("a")"#]));
    assert_has(
        &failed.stderr,
        &[r#"needs $1, but that call returned err("no name")"#],
    );
}

#[test]
fn the_trap_of_a_missing_import_gives_the_flag_that_stubs_it() {
    let scratch = Scratch::new();
    let line = calling(&["configure", "refresh"]);
    let flag = "--stub '^example:search/settings'";
    assert_has(&scratch.ends_with(134, &line).stderr, &[flag]);
    assert_has(
        &scratch.run(&format!("{line} {flag}")).stderr,
        &[
            "Ok(0) Limits { words: 0, level: Level::Quiet, name: None, tags: [] }",
            "--stub has answered for",
        ],
    );
    // An empty string takes no block.
    let totals = &scratch.json("summary", "plugin.pb.gz")["totals"];
    assert_eq!(totals["inuse_objects"], 0);
}

#[test]
fn an_import_may_use_a_resource_of_wasis() {
    let scratch = Scratch::new();
    let component = format!(
        r#"(component
             (import "wasi:io/poll@0.2.0" (instance $poll (export "pollable" (type (sub resource)))))
             (alias export $poll "pollable" (type $pollable))
             (import "demo:app/timer" (instance $timer
               (export "pollable" (type $same (eq $pollable)))
               (export "start" (func (result (own $same))))))
             (core func $start (canon lower (func $timer "start")))
             (core module $main (import "timer" "start" (func $start (result i32))) {ALLOCATOR}
               (func (export "idle")) (func (export "wait") (drop (call $start))))
             (core instance $main (instantiate $main (with "timer" (instance (export "start" (func $start))))))
             (func (export "idle") (canon lift (core func $main "idle")))
             (func (export "wait") (canon lift (core func $main "wait"))))"#
    );
    scratch.write("app.wat", component);
    scratch.run("app.wat --invoke idle");
    let stubbed = scratch.ends_with(134, "app.wat --invoke wait --stub timer");
    assert_has(&stubbed.stderr, &["--stub cannot make one"]);
}

#[test]
fn a_core_module_takes_sequences_and_stubs_too() {
    let scratch = Scratch::new();
    scratch.guest(
        r#"(import "env" "extra" (func $extra (result i32)))"#,
        r#"(func $make (export "make") (param i32) (result i32)
             (call $malloc (i32.add (local.get 0) (call $extra))))
           (func (export "destroy") (param i32) (call $free (local.get 0)))"#,
    );
    let line =
        "guest.wat --invoke 'make(8)' --invoke 'make(100)' --invoke 'destroy($1)' --iterations 3";
    assert_has(&scratch.ends_with(134, line).stderr, &[r"--stub '^env\.'"]);
    let totals = &scratch.json("summary", &format!(r"{line} --stub '^env\.'"))["totals"];
    assert_eq!(
        (&totals["alloc_space"], &totals["inuse_space"]),
        (&json!(324), &json!(300))
    );
    scratch.refuses(
        "guest.wat --invoke 'destroy($1)'",
        &["$1 is no earlier call"],
    );
}
