//! Phases that the guest names with `memprofile.mark`.

use serde_json::{Value, json};

use crate::support::{Scratch, assert_has};

const IMPORT: &str = r#"(import "memprofile" "mark" (func $mark (param i32 i32)))"#;

fn column(summary: &Value, sample_type: &str) -> Value {
    summary["sites"]
        .as_array()
        .unwrap()
        .iter()
        .map(|row| json!([row["function"], row["values"][sample_type]]))
        .collect()
}

#[test]
fn views_group_and_filter_by_phase() {
    let scratch = Scratch::new();
    assert_has(
        &scratch.run("@native/c-phases.wasm -o p.pb.gz").stderr,
        &["phase", "at the mark"],
    );
    let by_phase = scratch.json("summary", "p.pb.gz --by phase");
    assert_eq!(
        column(&by_phase, "alloc_space"),
        json!([
            ["load", 1_000_000],
            ["layout", 960_000],
            ["parse", 200_000],
            ["[none]", 14]
        ])
    );
    let parse = scratch.json("summary", "p.pb.gz --phase parse");
    assert_eq!(column(&parse, "inuse_space"), json!([["new_row", 100_000]]));
    assert_eq!(
        scratch.json("diff", "p.pb.gz p.pb.gz --phase load")["after"]["alloc_objects"],
        1000
    );
    scratch.refuses(
        "summary p.pb.gz --phase pars",
        &["p.pb.gz", "load, parse, layout"],
    );
}

#[test]
fn a_mark_keeps_what_was_live_by_stack() {
    let scratch = Scratch::new();
    scratch.run("@native/c-phases.wasm -o p.pb.gz");
    let at = |mark: &str| {
        scratch.json("summary", &format!("p.pb.gz --at {mark} --focus new_row"))["totals"].clone()
    };
    assert_eq!(at("load"), json!({"inuse_objects": 0, "inuse_space": 0}));
    assert_eq!(
        at("parse"),
        json!({"inuse_objects": 1000, "inuse_space": 1_000_000})
    );
    assert_eq!(
        at("layout"),
        json!({"inuse_objects": 1500, "inuse_space": 1_100_000})
    );
    scratch.refuses("summary p.pb.gz --at 'parse#2'", &["load, parse, layout"]);
    scratch.refuses(
        "summary @formats/profile-v1.pb.gz --at load",
        &["never called memprofile.mark"],
    );
}

#[test]
fn a_guest_with_marks_also_runs_unprofiled() {
    let scratch = Scratch::new();
    scratch.run("@native/c-phases.wasm --no-profile");
    assert!(scratch.json("summary", "@native/c-phases.wasm --fuel")["run"]["fuel"].is_u64());
}

#[test]
fn a_mark_deep_in_a_call_moves_the_frames_above_it_too() {
    let scratch = Scratch::new();
    let functions = r#"(data (i32.const 0) "ab")
      (func $inner (drop (call $malloc (i32.const 1))) (call $mark (i32.const 1) (i32.const 1)) (drop (call $malloc (i32.const 20))))
      (func $outer (call $inner) (drop (call $malloc (i32.const 300))))
      (func $main (export "_start") (call $mark (i32.const 0) (i32.const 1)) (call $outer) (unreachable))"#;
    scratch.guest(IMPORT, functions);
    scratch
        .stacks("guest.wat --phase a")
        .assert_bytes(&[("main;outer;inner", 1)]);
    scratch
        .stacks("guest.wat --phase b")
        .assert_bytes(&[("main;outer;inner", 20), ("main;outer", 300)]);
    assert_eq!(
        scratch.json("summary", "guest.wat")["run"]["trap_stack"][0]["function"],
        "main"
    );
}

#[test]
fn odd_names_are_cut_or_ignored_and_stay_text() {
    let scratch = Scratch::new();
    let step = |address, length| {
        format!(
            "(call $mark (i32.const {address}) (i32.const {length})) (drop (call $malloc (i32.const 1)))"
        )
    };
    let steps = [
        step(0, 6),
        step(65_535, 2),
        step(-1, 1),
        step(8, -1),
        step(8, 1000),
    ]
    .concat();
    scratch.guest(
        IMPORT,
        &format!(
            r#"(data (i32.const 0) "\1b[2J\ff!  {}") (func (export "_start") {steps})"#,
            "x".repeat(1000)
        ),
    );
    let phases = column(
        &scratch.json("summary", "guest.wat --by phase"),
        "alloc_objects",
    );
    assert_eq!(
        phases,
        json!([["\x1b[2J\u{fffd}!", 4], ["x".repeat(256), 1]])
    );
    assert!(!scratch.run("guest.wat").stderr.contains('\x1b'));
}

#[test]
fn marks_without_end_keep_totals_and_the_profile_small() {
    let scratch = Scratch::new();
    let functions = r#"(func (export "_start") (local $i i32)
      (loop
        (i32.store (i32.const 0) (i32.add (i32.const 0x41414141)
          (i32.or (i32.and (local.get $i) (i32.const 0x3f)) (i32.and (i32.shl (local.get $i) (i32.const 2)) (i32.const 0x3f00)))))
        (call $mark (i32.const 0) (i32.const 2))
        (drop (call $malloc (i32.const 1)))
        (br_if 0 (i32.lt_u (local.tee $i (i32.add (local.get $i) (i32.const 1))) (i32.const 20000)))))"#;
    scratch.guest(IMPORT, functions);
    let summary = scratch.json("summary", "guest.wat --by phase --save p.pb.gz");
    assert_eq!(
        (
            &summary["totals"]["alloc_objects"],
            summary["sites"].as_array().unwrap().len()
        ),
        (&20_000.into(), 1001)
    );
    assert_has(
        &summary["run"]["notes"].to_string(),
        &["more than 1000 phases", "was not kept"],
    );
    assert!(scratch.path("p.pb.gz").metadata().unwrap().len() < 200_000);
}

#[test]
fn a_64_bit_guest_and_a_component_can_mark() {
    let scratch = Scratch::new();
    let program = |ty: &str, import: &str| {
        format!(
            r#"{import} (memory (export "memory") {ty} 1) (data ({ty}.const 0) "wide")
            (func $malloc (param {ty}) (result {ty}) ({ty}.const 64))
            (func (export "go") (call $mark ({ty}.const 0) ({ty}.const 4)) (drop (call $malloc ({ty}.const 7))))"#
        )
    };
    scratch.write(
        "wide.wat",
        format!("(module {})", program("i64", &IMPORT.replace("i32", "i64"))),
    );
    let component = format!(
        r#"(component
          (import "memprofile" (instance $host (export "mark" (func (param "address" u32) (param "length" u32)))))
          (core func $mark (canon lower (func $host "mark")))
          (core module $program {})
          (core instance $running (instantiate $program (with "memprofile" (instance (export "mark" (func $mark))))))
          (func (export "go") (canon lift (core func $running "go"))))"#,
        program("i32", IMPORT)
    );
    scratch.write("component.wat", component);
    for module in ["wide.wat", "component.wat"] {
        assert_eq!(
            scratch.json("summary", &format!("{module} --invoke go --phase wide"))["totals"]["alloc_space"],
            7
        );
        scratch.run(&format!("{module} --invoke go --no-profile"));
    }
}
