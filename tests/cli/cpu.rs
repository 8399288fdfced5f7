//! CPU profiles. The shares that these expect hold however fast the machine is.

use serde_json::Value;

use crate::support::{Scratch, assert_has};

#[test]
fn the_hot_function_is_found_with_its_lines_and_the_firefox_file_is_written() {
    let scratch = Scratch::new();
    let output =
        scratch.run("profile @native/c-calls.wasm --interval-us 500 --json-out firefox.json -- 36");
    assert_has(
        &output.stderr,
        &[
            "fib",
            "calls.c:",
            "Inside the allocator",
            "c-calls.cpu.pb.gz",
        ],
    );
    let summary = scratch.json("summary", "c-calls.cpu.pb.gz --by function");
    assert_eq!(
        (&summary["sites"][0]["function"], &summary["units"]["cpu"]),
        (&"fib".into(), &"nanoseconds".into())
    );
    let firefox: Value = serde_json::from_str(&scratch.read("firefox.json")).unwrap();
    assert!(
        firefox["threads"][0]["samples"]["length"].as_i64()
            >= summary["totals"]["samples"].as_i64()
    );
}

#[test]
fn time_in_the_allocator_is_charged_to_its_caller_and_survives_a_timeout() {
    let scratch = Scratch::new();
    scratch.guest(
        "",
        r#"(func $search (loop (br 0)))
           (func $take (param i32) (result i32) (call $search) (i32.const 8))
           (func $main (export "_start") (drop (call $take (i32.const 1))))"#,
    );
    scratch.ends_with(124, "cpu guest.wat --timeout 1s --allocator malloc=take");
    let summary = scratch.json("summary", "guest.cpu.pb.gz");
    assert_eq!(
        (
            &summary["sites"][0]["function"],
            &summary["sites"][0]["via"]
        ),
        (&"main".into(), &"take".into())
    );
    // On a busy machine the first sample can fall in main itself.
    let under_take = scratch.json("summary", "guest.cpu.pb.gz --focus take");
    assert_eq!(
        summary["in_allocator"],
        under_take["sites"][0]["values"]["cpu"]
    );
}
