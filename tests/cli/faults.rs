//! A run under wasmtime when something goes wrong around it.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use serde_json::Value;

use crate::support::{BINARY, Running, Scratch, assert_has, eventually, finish};

const PRINT: &str = r#"(import "spectest" "print_char" (func $print (param i32)))"#;
const READ: &str = r#"(import "wasi_snapshot_preview1" "fd_read" (func $read (param i32 i32 i32 i32) (result i32)))"#;
const READ_INPUT: &str =
    "(i32.store (i32.const 0) (i32.const 256)) (i32.store (i32.const 4) (i32.const 16))
  (drop (call $read (i32.const 0) (i32.const 0) (i32.const 1) (i32.const 8)))";

/// Starts a guest, and returns once it has printed a line.
fn start(mut command: Command) -> Running {
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null());
    let mut running = Running(command.spawn().unwrap());
    let mut output = BufReader::new(running.0.stdout.as_mut().unwrap());
    output.read_line(&mut String::new()).unwrap();
    running
}

fn signal(running: &Running, name: &str) {
    let kill = format!("kill -{name} {}", running.0.id());
    finish(Command::new("sh").args(["-c", &kill]), 0);
}

/// Keeps 7 bytes in a static, prints a line, and waits for input.
fn reading_guest() -> Scratch {
    let scratch = Scratch::new();
    scratch.guest(
        &format!("{PRINT} {READ}"),
        &format!(
            r#"(func (export "_start") (i32.store (i32.const 32) (call $malloc (i32.const 7)))
                 (call $print (i32.const 10)) {READ_INPUT})"#
        ),
    );
    scratch
}

fn in_shell(scratch: &Scratch, before: &str, line: &str) -> Command {
    let mut command = scratch.program("sh");
    command.args(["-c", &format!(r#"{before}; exec "$0" {line}"#), BINARY]);
    command
}

fn class_bytes(leaks: &Value, class: &str) -> i64 {
    leaks["classes"][class]["bytes"].as_i64().unwrap()
}

#[test]
fn a_hang_up_leaves_a_profile_and_under_nohup_changes_nothing() {
    let scratch = reading_guest();
    let mut running = start(scratch.command("guest.wat"));
    let _stays_open = running.0.stdin.take();
    signal(&running, "HUP");
    assert_eq!(running.0.wait().unwrap().code(), Some(129));
    assert_eq!(scratch.stacks("guest.pb.gz").total("alloc_space"), 7);

    let mut running = start(in_shell(&scratch, "trap '' HUP", "guest.wat --timeout 1s"));
    let _stays_open = running.0.stdin.take();
    signal(&running, "HUP");
    assert_eq!(running.0.wait().unwrap().code(), Some(124));
}

#[test]
fn a_cache_entry_can_be_written_over_while_its_code_runs() {
    let scratch = reading_guest();
    let cached = || {
        let mut command = scratch.command("guest.wat");
        command.env("MEMPROFILE_CACHE_DIR", scratch.path("cache"));
        command
    };
    finish(&mut cached(), 0);
    let mut running = start(cached());
    for entry in fs::read_dir(scratch.path("cache")).unwrap() {
        fs::write(entry.unwrap().path(), "").unwrap();
    }
    assert_eq!(running.0.wait().unwrap().code(), Some(0));
}

#[test]
fn a_guest_that_prints_without_wasi_ends_when_its_pipe_closes() {
    let scratch = Scratch::new();
    scratch.guest(
        PRINT,
        r#"(func (export "_start") (drop (call $malloc (i32.const 7))) (loop (call $print (i32.const 10)) (br 0)))"#,
    );
    let mut running = start(scratch.command("guest.wat --timeout 60s"));
    drop(running.0.stdout.take());
    assert_eq!(running.0.wait().unwrap().code(), Some(141));
    assert_eq!(scratch.stacks("guest.pb.gz").total("alloc_space"), 7);
}

#[test]
fn a_signal_during_the_run_that_counts_fuel_is_the_ending() {
    let scratch = Scratch::new();
    // Only the second run finds the folder that the first has made, and then it spins.
    scratch.guest(
        r#"(import "wasi_snapshot_preview1" "path_create_directory" (func $make (param i32 i32 i32) (result i32)))"#,
        r#"(data (i32.const 0) "ab") (func (export "_start") (drop (call $malloc (i32.const 7)))
             (if (call $make (i32.const 3) (i32.const 0) (i32.const 1))
               (then (drop (call $make (i32.const 3) (i32.const 1) (i32.const 1))) (loop (br 0)))))"#,
    );
    let mut command = scratch.command("guest.wat --fuel --dir .");
    let mut running = Running(command.stderr(Stdio::null()).spawn().unwrap());
    eventually(|| {
        scratch
            .path("b")
            .exists()
            .then_some(())
            .ok_or_else(String::new)
    });
    signal(&running, "TERM");
    assert_eq!(running.0.wait().unwrap().code(), Some(143));
    let summary = scratch.run("summary guest.pb.gz").stdout;
    assert_has(&summary, &["Total: 7 B", "the second run was stopped"]);
}

#[test]
fn a_guest_that_is_stopped_inside_a_host_call_is_scanned_from_a_copy() {
    let scratch = reading_guest();
    let mut running = start(scratch.command("guest.wat --leaks"));
    let _stays_open = running.0.stdin.take();
    signal(&running, "TERM");
    assert_eq!(running.0.wait().unwrap().code(), Some(143));
    assert_eq!(
        class_bytes(&scratch.json("leaks", "guest.pb.gz"), "still_reachable"),
        7
    );
}

#[test]
#[ignore = "takes 4 GB"]
fn a_scan_waits_for_a_long_fill_to_end() {
    let scratch = Scratch::new();
    // Statics point to two blocks at the ends of the memory, and one fill wipes the pointers in both.
    scratch.write(
        "guest.wat",
        format!(
            r#"(module {PRINT} (memory 1) (global $next (mut i32) (i32.const 0))
              (func $malloc (param i32) (result i32) (global.get $next))
              (func $free (param i32))
              (func $place (param $holder i32) (param $address i32)
                (global.set $next (local.get $address))
                (i32.store (local.get $holder) (call $malloc (i32.const 100)))
                (global.set $next (i32.const 0)))
              (func (export "_start")
                (drop (memory.grow (i32.const 61440)))
                (call $place (i32.const 16) (i32.const 0x20000))
                (call $place (i32.const 32) (i32.const 0xf0000000))
                (call $place (i32.const 0x20000) (i32.const 0x11000))
                (call $place (i32.const 0xf0000000) (i32.const 0x12000))
                (call $print (i32.const 10))
                (memory.fill (i32.const 0x20000) (i32.const 0) (i32.const 0xeffe0008))
                (loop (br 0))))"#
        ),
    );
    let mut running = start(scratch.command("guest.wat --leaks"));
    signal(&running, "TERM");
    assert_eq!(running.0.wait().unwrap().code(), Some(143));
    let lost = class_bytes(&scratch.json("leaks", "guest.pb.gz"), "definitely_lost");
    assert!(lost == 0 || lost == 200, "{lost}");
}

#[test]
fn the_first_of_a_components_memories_is_the_one_that_is_scanned() {
    for second_pages in [1, 3] {
        let scratch = Scratch::new();
        scratch.write(
            "guest.wat",
            format!(
                r#"(component
                  (core module $main (memory (export "memory") 2) (memory {second_pages})
                    (func $malloc (param i32) (result i32) (i32.const 1024)) (func $free (param i32))
                    (func (export "go") (i32.store (i32.const 16) (call $malloc (i32.const 100)))))
                  (core instance $main (instantiate $main))
                  (func (export "go") (canon lift (core func $main "go"))))"#
            ),
        );
        let leaks = scratch.json("leaks", "guest.wat --invoke go");
        assert_eq!(class_bytes(&leaks, "still_reachable"), 100);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_limit_on_address_space_that_a_plain_run_meets_is_met() {
    let scratch = reading_guest();
    let leaks = finish(
        &mut in_shell(&scratch, "ulimit -v 6291456", "leaks guest.wat"),
        0,
    );
    assert_has(&leaks.stdout, &["Still reachable: 7 B"]);
    let refused = finish(&mut in_shell(&scratch, "ulimit -v 3000000", "guest.wat"), 2);
    assert_has(&refused.stderr, &["raise ulimit -v"]);
}

#[test]
fn a_budget_may_have_many_patterns_but_not_many_huge_ones() {
    let scratch = reading_guest();
    scratch.run("guest.wat");
    let sites = |pattern: &str| format!("[[site]]\nmatch = '{pattern}'\ncount = 1\n").repeat(2000);
    scratch.write("memprofile.toml", sites("^_start$"));
    scratch.run("check guest.pb.gz");
    scratch.write("memprofile.toml", sites(r"\w{100}x"));
    scratch.refuses(
        "check guest.pb.gz",
        &["memprofile.toml", "the limit of 256"],
    );
}
