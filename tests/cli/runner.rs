//! `memprofile runner`, and figures and budgets for each test. The guest is `fixtures/cargo/tests/checkout.rs`.

use std::fs;

use serde_json::{Value, json};

use crate::fixtures::fixture;
use crate::support::{BINARY, Scratch, assert_has, finish};

const CHECKOUT: &str = "@cargo/checkout.wasm";
const DECLINED: &str = "--env DECLINED=1";

/// The count and the bytes of each test, by its name.
#[track_caller]
pub fn tests_of(scratch: &Scratch, input: &str) -> Value {
    let summary = scratch.json("summary --by test", input);
    let mut tests = json!({});
    for row in summary["sites"].as_array().unwrap() {
        let (name, values) = (row["function"].as_str().unwrap(), &row["values"]);
        if name != "[outside tests]" {
            tests[name] = json!([values["alloc_objects"], values["alloc_space"]]);
        }
    }
    tests
}

#[test]
fn all_that_follows_the_module_is_the_guests() {
    let scratch = Scratch::new();
    let output = scratch.run(&format!(
        "runner --seed 3 {CHECKOUT} --nocapture --exact keeps_a_copy -q"
    ));
    assert_has(&output.stdout, &["kept\n", "1 passed"]);
    assert_has(&output.stderr, &["Wrote checkout.pb.gz"]);
    assert_eq!(
        tests_of(&scratch, "checkout.pb.gz"),
        json!({"checkout::keeps_a_copy": [1, 500]})
    );
    assert_has(
        &scratch.run(&format!("runner -q {CHECKOUT} --help")).stdout,
        &["[FILTERS...]"],
    );
}

#[test]
fn each_program_gets_a_profile_of_its_own() {
    let scratch = Scratch::new();
    let programs = [
        ("a-0123456789abcdef.wasm", "native/c-exact-O2.wasm"),
        ("a-fedcba9876543210.wasm", "native/c-exact-O2.wasm"),
        ("one/rust_out.wasm", "native/c-exact-O2.wasm"),
        ("other/rust_out.wasm", "native/c-exact-O0.wasm"),
    ];
    for (name, module) in programs {
        scratch.write(name, fs::read(fixture(module)).unwrap());
        scratch.run(&format!("runner -q -o profiles/ {name}"));
    }
    assert_eq!(fs::read_dir(scratch.path("profiles")).unwrap().count(), 4);
}

#[test]
fn the_tests_after_one_that_fails_run_once_and_have_their_figures() {
    // A terse harness does not say which test is running.
    for format in ["pretty", "terse"] {
        let scratch = Scratch::new();
        let line =
            format!("runner {DECLINED} {CHECKOUT} --format {format} --show-output --skip deliver");
        let output = scratch.ends_with(134, &line);
        assert_eq!(output.stdout.matches("kept\n").count(), 1);
        assert_has(&output.stderr, &["Failed tests: checkout::charges"]);
        let tests = tests_of(&scratch, "checkout.pb.gz");
        assert_eq!(tests["checkout::adds_receipts"], json!([3, 250]));
        // What it prints is kept by the harness, and does not count.
        assert_eq!(tests["checkout::keeps_a_copy"], json!([1, 500]));
        let run = &scratch.json("summary", "checkout.pb.gz")["run"];
        assert_eq!(run["failed_tests"], json!(["checkout::charges"]));
    }
}

#[test]
fn a_filter_and_fail_fast_still_hold_after_a_failure() {
    for arguments in ["charges receipts", "--fail-fast -Z unstable-options"] {
        let output = Scratch::new().ends_with(
            134,
            &format!("runner -q {DECLINED} --env RUSTC_BOOTSTRAP=1 {CHECKOUT} {arguments}"),
        );
        assert!(!output.stdout.contains("keeps_a_copy"), "{}", output.stdout);
    }
}

#[test]
fn init_limits_each_test_that_has_run() {
    let scratch = Scratch::new();
    scratch.run(&format!("check {CHECKOUT} --init --headroom 0"));
    let budget = scratch.read("memprofile.toml");
    assert_has(
        &budget,
        &["[[test]]\nname = \"checkout::adds_receipts\"\nbytes = 250\ncount = 3\nlive = 0\n"],
    );
    assert!(
        !budget.contains("delivers") && !budget.contains("[total]"),
        "{budget}"
    );
    assert_has(
        &scratch.run(&format!("check {CHECKOUT}")).stdout,
        &["9 limits held"],
    );

    scratch.write(
        "memprofile.toml",
        budget.replace("bytes = 250", "bytes = 249"),
    );
    let failed = scratch.ends_with(1, &format!("check {CHECKOUT}")).stdout;
    assert_has(
        &failed,
        &[
            "test checkout::adds_receipts bytes is 250 B",
            "checkout.rs:4",
        ],
    );
    let filtered = scratch.run(&format!("check {CHECKOUT} -- keeps"));
    assert_has(
        &filtered.stderr,
        &[
            "were not checked",
            "checkout::adds_receipts, checkout::charges",
        ],
    );
    scratch.ends_with(2, &format!("check {CHECKOUT} -- nothing"));
}

#[test]
fn a_failing_test_leaves_the_verdict_on_the_others_and_never_passes() {
    let scratch = Scratch::new();
    scratch.run(&format!("check {CHECKOUT} --init"));
    let output = scratch.ends_with(2, &format!("check {CHECKOUT} {DECLINED} --format json"));
    let verdict: Value = serde_json::from_str(&output.stdout).unwrap();
    assert_eq!(verdict["passed"], false);
    let limits = verdict["limits"].as_array().unwrap();
    assert!(
        limits
            .iter()
            .all(|limit| limit["test"] != "checkout::charges")
    );
    assert!(
        limits
            .iter()
            .any(|limit| limit["test"] == "checkout::keeps_a_copy")
    );
}

/// All tests allocate at one line, and this one has two of its three blocks at once.
#[test]
fn a_test_has_its_own_maximum_and_its_own_leaks() {
    let scratch = Scratch::new();
    for (name, limit, status) in [
        ("adds_receipts", "max = 200", 0),
        ("adds_receipts", "max = 199", 1),
        ("adds_receipts", "lost = 0", 0),
        ("keeps_a_copy", "lost = 0", 1),
        ("keeps_a_copy", "peak = 0", 2),
    ] {
        scratch.write(
            "memprofile.toml",
            format!("[[test]]\nname = 'checkout::{name}'\n{limit}"),
        );
        scratch.ends_with(status, &format!("check {CHECKOUT}"));
    }
}

#[test]
#[ignore = "needs go"]
fn go_test_runs_each_package_through_it() {
    let scratch = Scratch::new();
    scratch.write("go.mod", "module example.com/shop\n\ngo 1.24\n");
    let source = r#"package util
        import "testing"
        var sink *[64]int
        func TestKeeps(t *testing.T) { sink = new([64]int) }
        func TestSkipped(t *testing.T) { sink = new([64]int) }
        func TestFails(t *testing.T) { t.Run("inner", func(t *testing.T) { sink = new([64]int); t.Fail() }) }"#;
    scratch.write("a/util/util_test.go", source);
    scratch.write("b/util/util_test.go", source);
    let runner = format!(
        "'{BINARY}' runner -q -o '{}/'",
        scratch.path("profiles").display()
    );
    let mut go = scratch.program("go");
    go.envs([("GOOS", "wasip1"), ("GOARCH", "wasm")]);
    let output = finish(
        go.args([
            "test",
            "-exec",
            &runner,
            "-run",
            "Keeps|Fails",
            "-v",
            "./...",
        ]),
        1,
    );
    assert_has(
        &output.stdout,
        &["--- PASS: TestKeeps", "--- FAIL: TestFails"],
    );

    let mut names = Vec::new();
    for entry in fs::read_dir(scratch.path("profiles")).unwrap() {
        let tests = tests_of(&scratch, &entry.unwrap().path().to_string_lossy());
        for (name, figures) in tests.as_object().unwrap() {
            assert!(
                !name.ends_with("Keeps") || *figures == json!([1, 512]),
                "{tests}"
            );
            names.push(name.trim_start_matches("example.com/shop/").to_owned());
        }
    }
    names.sort();
    assert_eq!(
        names,
        [
            "a/util.TestFails",
            "a/util.TestKeeps",
            "b/util.TestFails",
            "b/util.TestKeeps"
        ]
    );
}
