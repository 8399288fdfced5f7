//! What happens while the guest runs: the warning about memory, and checkpoints.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use crate::support::{Running, Scratch, assert_has, eventually};

/// Takes pages from the memory as a real allocator does.
const GROWING_ALLOCATOR: &str = r#"
  (func $malloc (param $size i32) (result i32) (local $page i32)
    (local.set $page (memory.grow (i32.div_u (local.get $size) (i32.const 65536))))
    (select (i32.const 0) (i32.mul (local.get $page) (i32.const 65536)) (i32.lt_s (local.get $page) (i32.const 0))))
  (func $free (param i32))"#;

fn warnings(scratch: &Scratch, limits: &str, functions: &str) -> Vec<String> {
    scratch.write(
        "guest.wat",
        format!("(module (memory {limits}) {GROWING_ALLOCATOR} {functions})"),
    );
    scratch
        .run("guest.wat -q")
        .stderr
        .lines()
        .map(str::to_owned)
        .collect()
}

#[test]
fn low_headroom_is_announced_three_times_at_most_with_the_line() {
    let output =
        Scratch::new().ends_with(4, "@native/c-crash-O2.wasm -q --max-memory 256MiB -- grow");
    let warnings: Vec<_> = output
        .stderr
        .lines()
        .filter(|line| line.starts_with("warning:"))
        .collect();
    assert_eq!(warnings.len(), 3, "{}", output.stderr);
    assert_has(
        warnings[0],
        &[
            "50.9 MiB of 256.0 MiB",
            "--max-memory",
            "217 live objects",
            "do_grow",
            "crash.c:42",
        ],
    );
    assert_has(warnings[2], &["1.9 MiB of 256.0 MiB"]);
}

#[test]
fn the_warning_names_what_grows_now_and_not_what_is_largest() {
    let functions = r#"
      (func $model (drop (call $malloc (i32.const 3932160))))
      (func $leak (loop (br_if 0 (call $malloc (i32.const 65536)))))
      (func (export "_start") (call $model) (call $leak))"#;
    let warnings = warnings(&Scratch::new(), "1 100", functions);
    assert_has(&warnings[0], &["the module's maximum", "comes from leak"]);
}

#[test]
fn one_large_block_is_named_though_it_is_freed_at_once() {
    let functions =
        r#"(func $spike (export "_start") (call $free (call $malloc (i32.const 5898240))))"#;
    let warnings = warnings(&Scratch::new(), "1 100", functions);
    assert_eq!(warnings.len(), 1);
    assert_has(
        &warnings[0],
        &["1 live objects in 5.6 MiB", "comes from spike"],
    );
}

#[test]
fn a_doubling_that_is_refused_far_from_the_limit_is_announced() {
    let functions = r#"
      (func $double (export "_start") (local $size i32)
        (local.set $size (i32.const 32768))
        (loop (br_if 0 (call $malloc (local.tee $size (i32.shl (local.get $size) (i32.const 1)))))))"#;
    assert_has(
        &warnings(&Scratch::new(), "1 100", functions)[0],
        &["refused a memory of 8.0 MiB", "from double"],
    );
}

#[test]
fn a_memory_that_cannot_grow_is_judged_by_its_live_blocks() {
    let scratch = Scratch::new();
    let guest = |bytes| {
        format!(
            r#"(module (memory 1 1) (func $malloc (param i32) (result i32) (i32.const 8)) (func $free (param i32))
        (func $fill (export "_start") (drop (call $malloc (i32.const {bytes})))))"#
        )
    };
    scratch.write("full.wat", guest(60_000));
    scratch.write("roomy.wat", guest(30_000));
    assert_has(
        &scratch.run("full.wat -q").stderr,
        &["5.4 KiB of 64.0 KiB", "from fill"],
    );
    assert_eq!(scratch.run("roomy.wat -q").stderr, "");
}

#[test]
fn a_healthy_run_is_silent() {
    let scratch = Scratch::new();
    assert_eq!(
        scratch
            .run("@native/c-exact-O2.wasm -q --max-memory 16MiB")
            .stderr,
        ""
    );
    let probes = r#"(func (export "_start") (drop (call $malloc (i32.const 65536))) (drop (call $malloc (i32.const -65536))))"#;
    assert_eq!(warnings(&scratch, "1 100", probes), [""; 0]);
}

#[test]
fn a_killed_run_leaves_a_checkpoint_that_says_so_and_passes_no_budget() {
    let scratch = Scratch::new();
    let mut command =
        scratch.command("@native/c-crash-O2.wasm -o p.pb.gz --checkpoint 50ms -- loop");
    let mut guest = Running(command.stdout(Stdio::piped()).spawn().unwrap());
    BufReader::new(guest.0.stdout.as_mut().unwrap())
        .read_line(&mut String::new())
        .unwrap();
    let count = || {
        scratch.json("summary", "p.pb.gz --focus before_the_end")["totals"]["alloc_objects"].clone()
    };
    eventually(|| {
        if scratch.path("p.pb.gz").exists() && count() == 15 {
            Ok(())
        } else {
            Err("no checkpoint".into())
        }
    });
    drop(guest);
    assert_eq!(
        (
            count(),
            &scratch.json("summary", "p.pb.gz")["run"]["ending"]
        ),
        (15.into(), &"running".into())
    );
    assert_has(
        &scratch.run("summary p.pb.gz").stdout,
        &["still running at this checkpoint"],
    );
    scratch.write("memprofile.toml", "[total]\ncount = 1000");
    scratch.refuses("check p.pb.gz", &["checkpoint"]);
}

#[test]
fn a_run_that_ends_replaces_its_checkpoints() {
    let scratch = Scratch::new();
    scratch.ends_with(
        124,
        "@native/c-crash-O2.wasm -o p.pb.gz --checkpoint 1ms --timeout 200ms -- loop",
    );
    assert_eq!(
        scratch.json("summary", "p.pb.gz")["run"]["ending"],
        "timed_out"
    );
    scratch.refuses(
        "summary @native/c-exact-O2.wasm --checkpoint 1s",
        &["--save"],
    );
    scratch.refuses("cpu @native/c-exact-O2.wasm --serve 0", &["--serve", "cpu"]);
}
