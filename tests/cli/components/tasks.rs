//! WASI 0.3 and async functions.

use super::{class, on_line};
use crate::support::{ALLOCATOR, Scratch, assert_has};

const SERVICE: &str = "@components/service.wasm";

#[test]
fn tasks_that_take_turns_keep_their_own_stacks() {
    let scratch = Scratch::new();
    for flags in ["", "--leaks", "--verify"] {
        scratch.run(&format!(
            "@components/tasks.wat --invoke run --iterations 2 {flags}"
        ));
        scratch.stacks("tasks.pb.gz").assert_bytes(&[
            ("a", 40),
            ("a;a_inner", 62),
            ("b", 4000),
            ("b;b_outer", 0),
            ("b;b_outer;b_inner", 6200),
        ]);
    }
}

#[test]
fn the_work_that_follows_a_response_is_waited_for() {
    let scratch = Scratch::new();
    scratch.write("body", vec![1; 5000]);
    let line = format!("{SERVICE} --request 'POST /' --body body --iterations 4 --leaks");
    assert_has(
        &scratch.run(&line).stderr,
        &["POST /: 200 OK, 4.9 KiB (4 times)"],
    );
    let summary = scratch.json("summary", "service.pb.gz");
    assert_eq!(on_line(&summary, "service.rs", 11, "alloc_space"), 4000);
    assert_eq!(on_line(&summary, "service.rs", 19, "alloc_space"), 12_000);
    assert_eq!(summary["totals"]["inuse_space"], 4000);
    assert_eq!(
        class(&scratch.json("leaks", "service.pb.gz"), "definitely_lost"),
        (4, 4000)
    );
}

#[test]
fn a_command_of_wasi_3_runs() {
    let scratch = Scratch::new();
    assert_eq!(scratch.run(SERVICE).stdout, "done\n");
    let summary = scratch.json("summary", "service.pb.gz");
    assert_eq!(on_line(&summary, "service.rs", 19, "alloc_space"), 3000);
    assert_eq!(summary["totals"]["inuse_space"], 0);
}

#[test]
fn a_returned_stream_of_bytes_is_read_to_its_end() {
    let summary = Scratch::new().json(
        "summary",
        "@components/plugin.wasm --invoke refresh --stub .",
    );
    let written = on_line(&summary, "plugin.rs", 73, "alloc_space");
    // The bindings allocate a little on that line too.
    assert!((10_000..12_000).contains(&written), "{written}");
}

#[test]
fn a_task_that_never_ends_is_told_of_and_holds_its_blocks() {
    let scratch = Scratch::new();
    let output = scratch.run(&format!("{SERVICE} --request /linger --leaks"));
    assert_has(&output.stderr, &["200 OK", "were still running"]);
    assert_eq!(
        class(&scratch.json("leaks", "service.pb.gz"), "definitely_lost"),
        (1, 1000)
    );

    scratch.ends_with(
        124,
        &format!("{SERVICE} --request /hang --leaks --timeout 1s"),
    );
    let summary = scratch.json("summary", "service.pb.gz");
    assert_eq!(on_line(&summary, "service.rs", 31, "inuse_space"), 700);
}

#[test]
fn what_wasmtime_cannot_run_is_refused_with_the_reason() {
    let scratch = Scratch::new();
    for (extra, cause) in [
        (
            r#"(import "wasi:cli/environment@0.3.0-rc-2025-09-16" (instance))"#,
            "a draft of WASI",
        ),
        ("(core func (canon thread.index))", "threading"),
    ] {
        let component = format!(
            r#"(component {extra} (core module $m {ALLOCATOR} (func (export "f")))
                 (core instance $i (instantiate $m)) (func (export "f") (canon lift (core func $i "f"))))"#
        );
        scratch.write("app.wat", component);
        scratch.refuses("app.wat --invoke f", &["app.wat", cause]);
    }
}
