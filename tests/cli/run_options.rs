//! What the guest is given, and how it is called.

use crate::support::{Scratch, assert_has, finish};

#[test]
fn one_argument_gives_a_profile_a_summary_and_the_next_command() {
    let scratch = Scratch::new();
    let output = scratch.run("@native/c-exact-O2.wasm");
    assert_has(
        &output.stderr,
        &[
            "make_peak",
            "exact.c:157",
            "Next: memprofile summary c-exact-O2.pb.gz",
        ],
    );
    assert!(scratch.path("c-exact-O2.pb.gz").exists());
    assert_eq!(scratch.run("@native/c-exact-O2.wasm -q").stderr, "");
}

#[test]
fn no_profile_runs_a_module_that_has_no_allocator_and_writes_nothing() {
    let scratch = Scratch::new();
    assert_eq!(
        scratch.run("@wat/own-allocator.wat --no-profile").stderr,
        ""
    );
    assert!(!scratch.path("own-allocator.pb.gz").exists());
}

#[test]
fn moon_pprofs_spelling_works() {
    let scratch = Scratch::new();
    assert_has(
        &scratch
            .run("memprofile @moonbit/kinds.wasm --out a.pb.gz --sample-rate 100")
            .stderr,
        &["every allocation"],
    );
    assert_has(
        &scratch.run("summary a.pb.gz").stdout,
        &["Total allocations: 75\n", " across "],
    );
}

#[test]
fn the_guest_gets_only_the_variables_that_it_is_given() {
    let scratch = Scratch::new();
    let greeting = |flags| {
        finish(
            scratch
                .command(&format!("@moonbit/hostio.wasm {flags} -- a b"))
                .env("GREETING", "mine"),
            0,
        )
        .stdout
    };
    assert_has(
        &greeting(""),
        &["args=3\ngreeting=unset\n", "now_ok=true\nclock_ok=true"],
    );
    assert_has(&greeting("--env GREETING"), &["greeting=mine\n"]);
    assert_has(&greeting("--env GREETING=hé=🌙"), &["greeting=hé=🌙\n"]);
}

#[test]
fn the_guest_gets_only_the_folders_that_it_is_given() {
    let scratch = Scratch::new();
    scratch.write("data/kept", "");
    scratch.guest(
        r#"(import "wasi_snapshot_preview1" "path_create_directory" (func $make (param i32 i32 i32) (result i32)))"#,
        r#"(data (i32.const 0) "made") (func (export "_start") (drop (call $make (i32.const 3) (i32.const 0) (i32.const 4))))"#,
    );
    scratch.run("guest.wat");
    assert!(!scratch.path("made").exists());
    scratch.run("guest.wat --dir data::/in");
    assert!(scratch.path("data/made").is_dir());
    scratch.refuses("guest.wat --dir missing", &["--dir missing"]);
}

#[test]
fn randomness_repeats_unless_the_seed_changes() {
    let scratch = Scratch::new();
    scratch.guest(
        r#"(import "wasi_snapshot_preview1" "random_get" (func $random (param i32 i32) (result i32)))"#,
        r#"(func (export "roll") (result i64) (drop (call $random (i32.const 0) (i32.const 8))) (i64.load (i32.const 0)))"#,
    );
    let roll = |flags| {
        scratch
            .run(&format!("guest.wat --invoke roll {flags}"))
            .stderr
    };
    assert_eq!(roll(""), roll("--seed 0"));
    assert_ne!(roll(""), roll("--seed 1"));
    assert_ne!(roll("--seed random"), roll("--seed random"));
}

#[test]
fn invoke_initializes_first_and_checks_its_arguments() {
    let scratch = Scratch::new();
    scratch.guest(
        "",
        r#"(func $init (export "_initialize") (drop (call $malloc (i32.const 5))))
           (func (export "echo") (param i32 i64 f64) (result i32 i64 f64) (local.get 0) (local.get 1) (local.get 2))"#,
    );
    let output = scratch.run("guest.wat --invoke 'echo(0xffffffff, -1_000, 1.5)'");
    assert_has(&output.stderr, &["Returned: -1, -1000, 1.5", "init"]);
    scratch.refuses(
        "guest.wat --invoke echo",
        &["takes (i32, i64, f64)", "'echo(0, 0, 0)'"],
    );
    scratch.refuses(
        "guest.wat --invoke 'echo(4294967296, 0, 0)'",
        &["4294967296", "i32"],
    );
    scratch.refuses(
        "guest.wat --invoke other",
        &["does not export other", "echo"],
    );
}

#[test]
fn warm_up_is_left_out_even_when_its_blocks_are_freed_later() {
    let scratch = Scratch::new();
    scratch.guest(
        "",
        r#"(global $held (mut i32) (i32.const 0)) (global $size (mut i32) (i32.const 1000))
           (func $step (export "step")
             (call $free (global.get $held))
             (global.set $held (call $malloc (global.get $size)))
             (global.set $size (i32.const 10)))"#,
    );
    let stacks = scratch.stacks("guest.wat --invoke step --warmup 1 --iterations 3");
    assert_eq!(
        ["alloc_space", "inuse_space", "peak_space"].map(|name| stacks.total(name)),
        [30, 10, 10]
    );
    assert_eq!(stacks.summary["run"]["warnings"], serde_json::json!([]));
}

#[test]
fn a_run_that_ends_during_warm_up_measures_nothing_and_says_so() {
    let output = Scratch::new().ends_with(3, "@native/c-crash-O2.wasm --warmup 1 -- exit");
    assert_has(
        &output.stderr,
        &[
            "warning: the run ended during warm-up",
            "Total allocations: 0",
        ],
    );
}

#[test]
fn max_memory_limits_the_guest_and_leaves_our_memory_out() {
    let scratch = Scratch::new();
    assert_has(
        &scratch
            .ends_with(4, "@native/c-crash-O2.wasm --max-memory 4MiB -- grow")
            .stdout,
        &["out of memory"],
    );
    let memory = scratch.json("summary", "c-crash-O2.pb.gz")["run"]["linear_memory"]
        .as_u64()
        .unwrap();
    assert!((3 << 20..=4 << 20).contains(&memory), "{memory}");
    scratch.refuses(
        "@native/c-crash-O2.wasm --max-memory 1kb",
        &["128.0 KiB", "--max-memory"],
    );
}
