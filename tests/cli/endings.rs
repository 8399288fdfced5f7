//! However a run ends, its profile is whole and says how.

use crate::support::{Scratch, assert_has};

#[test]
fn a_trap_shows_its_stack_with_lines_with_or_without_the_cache_or_the_profile() {
    let scratch = Scratch::new();
    for flags in ["", "", "--no-cache", "--no-profile", "-q"] {
        let output = scratch.ends_with(134, &format!("@native/c-crash-O2.wasm {flags} -- trap"));
        assert_has(
            &output.stderr,
            &["unreachable", "do_trap", "crash.c:27", "main", "crash.c:52"],
        );
    }
    let run = &scratch.json("summary", "c-crash-O2.pb.gz")["run"];
    assert_eq!(
        (&run["ending"], &run["trap_stack"][0]["line"]),
        (&"trapped".into(), &27.into())
    );
}

#[test]
fn a_stack_overflow_is_folded_and_its_cut_is_marked() {
    let output = Scratch::new().ends_with(134, "@native/c-crash-O2.wasm -- stack");
    assert_has(
        &output.stderr,
        &[
            "call stack exhausted",
            "crash.c:37",
            "127 times",
            "[frames cut]",
        ],
    );
}

#[test]
fn a_trap_in_the_start_function_keeps_what_came_before() {
    let scratch = Scratch::new();
    scratch.guest(
        "",
        r#"(func $early (drop (call $malloc (i32.const 7))) unreachable) (start $early) (func (export "_start"))"#,
    );
    scratch.ends_with(134, "guest.wat");
    scratch.stacks("guest.pb.gz").assert_bytes(&[("early", 7)]);
}

#[test]
fn an_uncaught_exception_is_a_trap() {
    let scratch = Scratch::new();
    scratch.guest(
        "(tag $t)",
        r#"(func $main (export "_start") (drop (call $malloc (i32.const 7))) (throw $t))"#,
    );
    assert_has(
        &scratch.ends_with(134, "guest.wat").stderr,
        &["exception was not caught", "Total allocations: 1"],
    );
}

#[test]
fn a_missing_import_traps_only_when_it_is_called() {
    let scratch = Scratch::new();
    scratch.guest(
        r#"(import "env" "draw" (func $draw)) (import "spectest" "print_char" (func (param f64)))"#,
        r#"(func (export "_start")) (func (export "paint") (call $draw))"#,
    );
    scratch.run("guest.wat");
    assert_has(
        &scratch.ends_with(134, "guest.wat --invoke paint").stderr,
        &["env.draw"],
    );
}

#[test]
fn any_exit_status_is_passed_on() {
    let scratch = Scratch::new();
    scratch.guest(
        r#"(import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))"#,
        r#"(func (export "quit") (param i32) (call $exit (local.get 0)))"#,
    );
    scratch.ends_with(200, "guest.wat --invoke 'quit(200)'");
    scratch.ends_with(255, "guest.wat --invoke 'quit(-1)'");
    assert_has(
        &scratch
            .run("guest.wat --invoke 'quit(0)' --iterations 5")
            .stderr,
        &["after 0 of 5 calls"],
    );
}

#[cfg(unix)]
mod stopped {
    use std::io::{BufRead, BufReader};
    use std::process::{Command, Stdio};

    use crate::support::Scratch;

    /// Allocates, says so, and then spins, sleeps or waits for input.
    fn waiting_guest() -> Scratch {
        let scratch = Scratch::new();
        scratch.guest(
            r#"(import "spectest" "print_char" (func $print (param i32)))
               (import "wasi_snapshot_preview1" "fd_read" (func $read (param i32 i32 i32 i32) (result i32)))
               (import "wasi_snapshot_preview1" "poll_oneoff" (func $poll (param i32 i32 i32 i32) (result i32)))"#,
            r#"(data (i32.const 0) "\00\01\00\00\10") (data (i32.const 80) "\01\00\00\00\00\00\00\00\00\00\00\00\ff")
               (func $begin (drop (call $malloc (i32.const 7))) (call $print (i32.const 10)))
               (func (export "spin") (call $begin) (loop (br 0)))
               (func (export "read") (call $begin) (drop (call $read (i32.const 0) (i32.const 0) (i32.const 1) (i32.const 8))))
               (func (export "sleep") (call $begin) (drop (call $poll (i32.const 64) (i32.const 128) (i32.const 1) (i32.const 8))))"#,
        );
        scratch
    }

    #[test]
    fn a_signal_or_a_timeout_stops_a_guest_that_spins_or_is_blocked() {
        for (signal, status, ending) in [
            ("-INT", 130, "interrupted"),
            ("-TERM", 143, "terminated"),
            ("", 124, "timed_out"),
        ] {
            for export in ["spin", "read", "sleep"] {
                let scratch = waiting_guest();
                let timeout = if signal.is_empty() { "1s" } else { "60s" };
                let mut command = scratch.command(&format!(
                    "guest.wat -q --invoke {export} --timeout {timeout}"
                ));
                let mut child = command
                    .stdin(Stdio::piped())
                    .stdout(Stdio::piped())
                    .stderr(Stdio::null())
                    .spawn()
                    .unwrap();
                let _stays_open = child.stdin.take();
                BufReader::new(child.stdout.take().unwrap())
                    .read_line(&mut String::new())
                    .unwrap();
                if !signal.is_empty() {
                    Command::new("sh")
                        .args(["-c", &format!("kill {signal} {}", child.id())])
                        .status()
                        .unwrap();
                }
                assert_eq!(
                    child.wait().unwrap().code(),
                    Some(status),
                    "{export} {ending}"
                );
                let stacks = scratch.stacks("guest.pb.gz");
                assert_eq!(
                    (
                        stacks.total("inuse_space"),
                        &stacks.summary["run"]["ending"]
                    ),
                    (7, &ending.into())
                );
            }
        }
    }

    #[test]
    fn a_stopped_guest_prints_nothing_that_the_profile_lacks() {
        let scratch = Scratch::new();
        scratch.guest(
            r#"(import "spectest" "print_char" (func $print (param i32)))"#,
            r#"(func (export "_start") (loop (drop (call $malloc (i32.const 1))) (call $print (i32.const 10)) (br 0)))"#,
        );
        let printed = scratch
            .ends_with(124, "guest.wat --timeout 300ms")
            .stdout
            .len() as i64;
        let recorded = scratch.stacks("guest.pb.gz").total("alloc_objects");
        assert!(
            (printed..=printed + 1).contains(&recorded),
            "{printed} lines, {recorded} allocations"
        );
    }
}
