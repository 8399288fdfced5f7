//! Every way of reaching an allocator, and every way of leaving one.

use crate::support::{ALLOCATOR, Scratch, assert_has};

#[test]
fn an_allocator_is_seen_through_tables_references_and_tail_calls() {
    let scratch = Scratch::new();
    scratch.guest(
        "(type $take (func (param i32) (result i32)))",
        r#"(table funcref (elem $malloc))
           (func $by_table (drop (call_indirect (type $take) (i32.const 1) (i32.const 0))))
           (func $by_reference (drop (call_ref $take (i32.const 2) (ref.func $malloc))))
           (func $by_tail (result i32) (return_call $malloc (i32.const 4)))
           (func $by_both (result i32) (return_call_indirect (type $take) (i32.const 8) (i32.const 0)))
           (func $main (export "_start")
             (call $by_table) (call $by_reference) (drop (call $by_tail)) (drop (call $by_both)))"#,
    );
    let expected = [
        ("main;by_table", 1),
        ("main;by_reference", 2),
        ("main;by_tail", 4),
        ("main;by_both", 8),
    ];
    scratch.stacks("guest.wat").assert_bytes(&expected);
}

#[test]
fn the_host_can_call_the_allocator_after_the_start_function() {
    let scratch = Scratch::new();
    scratch.guest(
        "",
        r#"(export "malloc" (func $malloc))
           (func $inner (drop (call $malloc (i32.const 1))) (drop (call $malloc (i32.const 2))))
           (func $early (call $inner))
           (start $early)"#,
    );
    scratch
        .stacks("guest.wat --invoke 'malloc(10)' --iterations 3")
        .assert_bytes(&[("early;inner", 3), ("malloc", 30)]);
}

#[test]
fn a_loop_of_tail_calls_does_not_deepen_the_stack() {
    let scratch = Scratch::new();
    scratch.guest(
        "",
        r#"(func $ping (param $n i32)
             (if (local.get $n) (then (return_call $pong (i32.sub (local.get $n) (i32.const 1)))))
             (drop (call $malloc (i32.const 5))))
           (func $pong (param $n i32) (return_call $ping (local.get $n)))
           (func $main (export "_start") (call $ping (i32.const 3000000)))"#,
    );
    scratch
        .stacks("guest.wat")
        .assert_bytes(&[("main;ping", 5)]);
}

#[test]
fn an_exception_that_leaves_the_allocator_hides_nothing() {
    let scratch = Scratch::new();
    scratch.guest(
        "(tag $failure)",
        r#"(func $calloc (param i32 i32) (result i32) (drop (call $malloc (i32.const 100))) (throw $failure))
           (func $main (export "_start") (local $kept i32)
             (local.set $kept (call $malloc (i32.const 1)))
             (block $caught (try_table (catch_all $caught) (drop (call $calloc (i32.const 1) (i32.const 1)))))
             (call $free (local.get $kept))
             (drop (call $malloc (i32.const 2))))"#,
    );
    let stacks = scratch.stacks("guest.wat");
    stacks.assert_bytes(&[("main", 3)]);
    assert_eq!(stacks.total("inuse_space"), 2);
}

#[test]
fn an_allocators_handler_does_not_catch_what_its_tail_call_throws() {
    let scratch = Scratch::new();
    let guest = r#"(module (memory 1) (tag $t) (func $throws (throw $t))
      (func $malloc (param i32) (result i32) (i32.const 8))
      (func $free (param i32) (block (try_table (catch_all 0) (return_call $throws))))
      (func (export "_start") (call $free (call $malloc (i32.const 1)))))"#;
    scratch.write("guest.wat", guest);
    scratch.ends_with(134, "--no-profile guest.wat");
    scratch.ends_with(134, "guest.wat");
}

/// A guest whose `calloc(form, size)` reaches `$take` in one of five ways, all in a handler's
/// range. `$take` throws for a size of 13. The guest traps unless that exception leaves `calloc`
/// after each of the four tail calls, and is caught there after the plain call. It allocates 100
/// bytes.
///
/// `catch_all` puts code into the range of a handler that does nothing.
fn guest_with_guarded_tail_calls(catch_all: fn(&str) -> String) -> String {
    let arguments = "(local.get $size) (i64.const 13)";
    let calls = catch_all(&format!(
        "(if (i32.eq (local.get $form) (i32.const 1)) (then (return_call $take {arguments})))
         (if (i32.eq (local.get $form) (i32.const 2))
           (then (return_call_indirect $table (type $taking) {arguments} (i32.const 0))))
         (if (i32.eq (local.get $form) (i32.const 3))
           (then (return_call_ref $taking {arguments} (ref.func $take))))
         (if (i32.eq (local.get $form) (i32.const 4)) (then {}))
         (drop (call $take {arguments}))",
        catch_all(&format!("(return_call $take {arguments})"))
    ));
    let must_throw =
        catch_all("(drop (call $calloc (local.get $form) (i32.const 13))) (unreachable)");
    format!(
        r#"(module {ALLOCATOR} (tag $failure)
          (type $taking (func (param i32 i64) (result i32)))
          (table $table funcref (elem $take))
          (func $take (type $taking)
            (if (i32.eq (local.get 0) (i32.wrap_i64 (local.get 1))) (then (throw $failure)))
            (call $malloc (local.get 0)))
          (func $calloc (param $form i32) (param $size i32) (result i32) {calls} (i32.const 0))
          (func $check (param $form i32)
            {must_throw}
            (drop (call $calloc (local.get $form) (i32.const 10))))
          (func $main (export "_start")
            (call $check (i32.const 1)) (call $check (i32.const 2))
            (call $check (i32.const 3)) (call $check (i32.const 4))
            (if (call $calloc (i32.const 5) (i32.const 13)) (then (unreachable)))))"#
    )
}

#[test]
fn every_form_of_tail_call_leaves_an_allocators_try_table() {
    let scratch = Scratch::new();
    let guest =
        guest_with_guarded_tail_calls(|code| format!("(block (try_table (catch_all 0) {code}))"));
    let with_wide_table = guest
        .replace("(table $table funcref", "(table $table i64 funcref")
        .replace(
            "(i64.const 13) (i32.const 0)",
            "(i64.const 13) (i64.const 0)",
        );
    for guest in [guest, with_wide_table] {
        scratch.write("guest.wat", guest);
        scratch.run("--no-profile guest.wat");
        scratch
            .stacks("guest.wat")
            .assert_bytes(&[("main;check", 100)]);
    }
}

#[test]
#[ignore = "needs node"]
fn every_form_of_tail_call_leaves_an_allocators_legacy_try() {
    let handlers: [fn(&str) -> String; 2] = [
        |code| format!("try {code} catch_all end"),
        |code| format!("try try {code} delegate 0 catch_all end"),
    ];
    for catch_all in handlers {
        let scratch = crate::exec::program("load()._start();");
        let guest = guest_with_guarded_tail_calls(catch_all);
        scratch.write("guest.wasm", wat::parse_str(guest).unwrap());
        scratch.run("exec -- node app.cjs");
        scratch
            .stacks("app.pb.gz")
            .in_wasm()
            .assert_bytes(&[("main;check", 100)]);
    }
}

#[test]
#[ignore = "needs node"]
fn a_tail_call_leaves_the_handler_of_a_function_that_the_host_calls_through_a_table() {
    let scratch =
        crate::exec::program("assert.throws(load().table.get(0), WebAssembly.Exception);");
    let guest = format!(
        r#"(module {ALLOCATOR} (tag $failure)
          (table (export "table") funcref (elem $guards))
          (func $throws (drop (call $malloc (i32.const 7))) (throw $failure))
          (func $guards try (return_call $throws) catch_all end))"#
    );
    scratch.write("guest.wasm", wat::parse_str(guest).unwrap());
    scratch.run("exec -- node app.cjs");
    scratch
        .stacks("app.pb.gz")
        .in_wasm()
        .assert_bytes(&[("guards;throws", 7)]);
}

#[test]
fn an_allocator_may_call_the_programs_functions_without_end() {
    let scratch = Scratch::new();
    scratch.guest(
        "",
        r#"(func $helper (drop (call $malloc (i32.const 0))) (drop (call $malloc (i32.const 0))))
           (func $calloc (param $n i32) (param i32) (result i32)
             (loop $again (call $helper) (br_if $again (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
             (i32.const 64))
           (func $main (export "_start") (drop (call $calloc (i32.const 2000000) (i32.const 1))) (call $helper))"#,
    );
    let stacks = scratch.stacks("guest.wat");
    stacks.assert_bytes(&[("main", 2_000_000), ("main;helper", 0)]);
    assert_eq!(stacks.total("inuse_objects"), 3);
}

#[test]
fn several_memories_keep_their_contents_and_count_together() {
    let scratch = Scratch::new();
    scratch.guest(
        "",
        r#"(memory $second 2) (data (memory $second) (i32.const 0) "\07")
           (func (export "main") (result i32 i32 i32)
             (call $malloc (i32.const 3))
             (memory.grow $second (i32.const 1))
             (i32.load $second (i32.const 0)))"#,
    );
    assert_has(
        &scratch.run("guest.wat --invoke main").stderr,
        &["Returned: 1024, 2, 7", "Linear memory: 256.0 KiB"],
    );
}

#[test]
fn recursion_that_fits_a_plain_run_fits_a_profiled_one() {
    let scratch = Scratch::new();
    scratch.guest(
        "",
        r#"(global $left (mut i32) (i32.const 7500))
           (func $a (global.set $left (i32.sub (global.get $left) (i32.const 1)))
             (if (global.get $left) (then (call $b)) (else (drop (call $malloc (i32.const 1))))))
           (func $b (call $a) (if (global.get $left) (then (call $a))))
           (func $main (export "_start") (call $a))"#,
    );
    scratch.run("guest.wat --no-profile");
    scratch
        .stacks("guest.wat")
        .assert_bytes(&[("main;a;b;a", 1)]);
}

#[test]
fn a_stack_that_is_too_deep_keeps_its_ends_and_marks_the_cut() {
    let chain: String = (0..3000)
        .map(|n| {
            format!(
                "(func $f{n} (call $f{}) (if (i32.const 0) (then (call $f0))))",
                n + 1
            )
        })
        .collect();
    let scratch = Scratch::new();
    scratch.guest(
        "",
        &format!(
            r#"{chain} (func $f3000 (drop (call $malloc (i32.const 9)))) (func $main (export "_start") (call $f0))"#
        ),
    );
    let stacks = scratch.stacks("guest.wat");
    let [(stack, 9)] = &stacks.folded("alloc_space")[..] else {
        panic!("expected one stack")
    };
    assert!(
        stack.starts_with("main;f0;")
            && stack.contains(";[frames cut];")
            && stack.ends_with(";f2999;f3000"),
        "{stack}"
    );
    assert_has(
        &stacks.summary["run"]["notes"].to_string(),
        &["totals are exact"],
    );
}

const POOL: &str = r#"(module (memory 1)
  (global $top (mut i32) (i32.const 8))
  (func $take (param i32 i32) (result i32) (global.get $top) (global.set $top (i32.add (global.get $top) (local.get 1))))
  (func $give (param i32 i32))
  (func $main (export "_start")
    (drop (call $take (i32.const 99) (i32.const 3)))
    (call $give (i32.const 99) (call $take (i32.const 99) (i32.const 5)))))"#;

#[test]
fn an_allocator_can_be_named_with_its_parameters_or_by_index() {
    let scratch = Scratch::new();
    scratch.write("pool.wat", POOL);
    let stacks =
        scratch.stacks("pool.wat --allocator 'malloc=take(_, size)' --allocator 'free=1(_, ptr)'");
    assert_eq!(
        [
            stacks.total("alloc_space"),
            stacks.total("inuse_space"),
            stacks.total("temp_objects")
        ],
        [8, 3, 1]
    );
    scratch.refuses(
        "pool.wat --allocator malloc=take",
        &["pool.wat", "takes (i32, i32)", "take(_, size)"],
    );
    scratch.refuses("pool.wat --allocator malloc=tak", &["did you mean take?"]);
    scratch.refuses(
        "pool.wat --allocator 'free=give(_, ptr)'",
        &["malloc=FUNCTION"],
    );
    scratch.refuses(
        "pool.wat --allocator new=take",
        &["malloc, calloc, realloc, free or reset"],
    );
}

#[test]
fn live_figures_are_left_out_when_no_free_is_named() {
    let scratch = Scratch::new();
    scratch.write("pool.wat", POOL);
    let summary = scratch.json("summary", "pool.wat --allocator 'malloc=take(_, size)'");
    assert_eq!(
        summary["totals"],
        serde_json::json!({"alloc_objects": 2, "alloc_space": 8})
    );
    assert_has(&summary["run"]["notes"].to_string(), &["--allocator free="]);
}

#[test]
fn a_type_in_a_recursion_group_is_not_taken_for_one_that_looks_alike() {
    let scratch = Scratch::new();
    let guest = r#"(module
      (rec (type $box (struct (field i64))) (type (func)) (type (func (param i32))))
      (type $exit (func (param i32)))
      (import "wasi_snapshot_preview1" "proc_exit" (func $exit (type $exit)))
      (memory (export "memory") 1)
      (func $main (export "_start") (drop (struct.new_default $box)) (call $exit (i32.const 5))))"#;
    scratch.write("guest.wat", guest);
    scratch.ends_with(5, "guest.wat");
    assert_eq!(
        scratch.json("summary", "guest.pb.gz")["sites"][0]["function"],
        "main"
    );
}
