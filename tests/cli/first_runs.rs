//! A large module is first tried on quickly compiled code. Nobody may be able to tell.

use std::io::Write;
use std::process::Stdio;

use crate::support::{Scratch, assert_has};

const IMPORTS: &str = r#"
  (import "wasi_snapshot_preview1" "fd_read" (func $read (param i32 i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "poll_oneoff" (func $poll (param i32 i32 i32 i32) (result i32)))"#;

/// `echo` copies four bytes of input to the output, and allocates. `sleep` takes nanoseconds.
const HELPERS: &str = r#"
  (func $echo
    (i32.store (i32.const 0) (i32.const 100)) (i32.store (i32.const 4) (i32.const 4))
    (drop (call $read (i32.const 0) (i32.const 0) (i32.const 1) (i32.const 4)))
    (drop (call $write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 8)))
    (drop (call $malloc (i32.const 24))))
  (func $sleep (param i64)
    (i32.store (i32.const 216) (i32.const 1)) (i64.store (i32.const 224) (local.get 0))
    (drop (call $poll (i32.const 200) (i32.const 304) (i32.const 1) (i32.const 8))))"#;

/// A command with enough code to be tried for a tenth of a second.
fn large_guest(start: &str, functions: &str) -> Scratch {
    let scratch = Scratch::new();
    let padding = format!("(func {})", "nop ".repeat(400_000));
    let all = format!(r#"{HELPERS} {padding} {functions} (func (export "_start") {start})"#);
    scratch.guest(IMPORTS, &all);
    scratch
}

fn entries_in_cache(scratch: &Scratch) -> usize {
    std::fs::read_dir(scratch.path("cache")).unwrap().count()
}

/// Gives what the guest has printed, and what memprofile has.
fn run_with_input(scratch: &Scratch, input: &str) -> (String, String) {
    let mut command = scratch.command("guest.wat");
    command.env("MEMPROFILE_CACHE_DIR", scratch.path("cache"));
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    child
        .stdin
        .take()
        .unwrap()
        .write_all(input.as_bytes())
        .unwrap();
    let output = child.wait_with_output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    assert!(output.status.success(), "{stderr}");
    (stdout, stderr)
}

#[test]
fn a_run_that_turns_out_long_reads_and_prints_all_once() {
    let scratch = large_guest(
        "(call $echo) (call $sleep (i64.const 400_000_000)) (call $echo)",
        "",
    );
    let (stdout, stderr) = run_with_input(&scratch, "one two ");
    assert_eq!(stdout, "one two ");
    assert_has(&stderr, &["Total: 48 B", "Total allocations: 2"]);
    if cfg!(target_arch = "x86_64") {
        // Both kinds of code, and the record that this program runs for long.
        assert_eq!(entries_in_cache(&scratch), 3);
        scratch.write(
            "guest.wat",
            scratch.read("guest.wat").replace("const 24", "const 32"),
        );
        assert_has(&run_with_input(&scratch, "one two ").1, &["Total: 64 B"]);
        assert_eq!(
            entries_in_cache(&scratch),
            4,
            "it is not tried again after an edit"
        );
    }
}

#[test]
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
fn output_that_cannot_be_written_after_a_try_is_not_lost_silently() {
    // More code makes the try longer, so that a busy machine does not give it up.
    let scratch = large_guest(
        "(i32.store (i32.const 4) (i32.const 4))
         (drop (call $write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 8)))
         (drop (call $malloc (i32.const 24)))",
        &format!("(func {})", "nop ".repeat(2_000_000)),
    );
    let mut command = scratch.command("guest.wat");
    command.env("MEMPROFILE_CACHE_DIR", scratch.path("cache"));
    command.stdout(std::fs::File::create("/dev/full").unwrap());
    let said = crate::support::finish(&mut command, 0).stderr;
    assert_has(&said, &["output could not be written: No space left"]);
}

#[test]
fn a_feature_that_only_optimised_code_has_still_works() {
    let scratch = large_guest("(call $last)", "(func $last (return_call $echo))");
    assert_eq!(run_with_input(&scratch, "tail").0, "tail");
}

/// Quick code keeps every local in the frame, which optimised code does only for those in use.
#[test]
fn recursion_that_fits_in_optimised_frames_does_not_overflow() {
    let deep = format!(
        "(func $deep (param i32) (local {}) (if (local.get 0)
           (then (call $deep (i32.sub (local.get 0) (i32.const 1)))) (else (call $echo))))",
        "i64 ".repeat(500)
    );
    let scratch = large_guest("(call $deep (i32.const 2000))", &deep);
    assert_eq!(run_with_input(&scratch, "deep").0, "deep");
}

/// A folder for the guest rules the try out.
#[test]
fn both_compilers_give_the_same_stacks_and_figures() {
    let scratch = Scratch::new();
    let [quick, optimised] = ["", "--dir ."].map(|flags| {
        scratch.run(&format!(
            "@go/server.wasm --no-cache --invoke handle --iterations 20 {flags} -o p.pb.gz"
        ));
        let summary = scratch.json(
            "summary",
            "p.pb.gz --by stack --all-frames --focus main.handle",
        );
        summary["sites"].clone()
    });
    assert_eq!(quick[0]["values"]["alloc_objects"], 1000);
    assert_eq!(quick, optimised);
}
