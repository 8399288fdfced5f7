//! Guests that bring out each warning and note.

use std::fs;

use wasmparser::{Parser, Payload};

use super::transcript::Transcript;
use crate::fixtures::fixture;
use crate::support::ALLOCATOR;
use crate::symbols::{stripped, with_sections};

const EXIT: &str = r#"(import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))"#;
const MARK: &str = r#"(import "memprofile" "mark" (func $mark (param i32 i32)))"#;
const ALLOCATE: &str = "(drop (call $malloc (i32.const 8)))";

/// A `malloc` that takes whole pages, and gives zero when it is refused.
const PAGE_ALLOCATOR: &str = "
  (func $malloc (param $size i32) (result i32) (local $page i32)
    (local.set $page (memory.grow (i32.div_u (local.get $size) (i32.const 65536))))
    (select (i32.const 0) (i32.mul (local.get $page) (i32.const 65536))
      (i32.lt_s (local.get $page) (i32.const 0))))
  (func $free (param i32))";

/// Writes a module with `fields`, and a `_start` that does `body`.
fn write_module(transcript: &Transcript, name: &str, fields: &str, body: &str) {
    let text = format!(r#"(module {fields} (func $main (export "_start") {body}))"#);
    transcript.scratch.write(name, text);
}

/// Writes a module with `imports`, the bump allocator, and a `_start` that does `body`.
fn write_guest(transcript: &Transcript, name: &str, imports: &str, body: &str) {
    write_module(transcript, name, &format!("{imports} {ALLOCATOR}"), body);
}

fn custom_section(module: &str, name: &str) -> Option<Vec<u8>> {
    let bytes = fs::read(fixture(module)).unwrap();
    Parser::new(0)
        .parse_all(&bytes)
        .find_map(|payload| match payload.unwrap() {
            Payload::CustomSection(section) if section.name() == name => {
                Some(section.data().to_vec())
            }
            _ => None,
        })
}

#[test]
fn a_heap_that_does_not_add_up() {
    let mut transcript = Transcript::new();
    let reuse = format!("{ALLOCATE} (global.set $top (i32.const 1024)) {ALLOCATE}");
    let free = "(call $free (i32.const 1024))";
    let grow = "(drop (memory.grow (i32.const 1)))";
    for (name, body) in [
        ("unknown-free.wat", free),
        ("double-free.wat", &format!("{ALLOCATE} {free} {free}")),
        ("unseen-free.wat", &reuse),
        ("grows-once.wat", &format!("{ALLOCATE} {grow}")),
        ("grows-twice.wat", &format!("{ALLOCATE} {grow} {grow}")),
    ] {
        write_guest(&transcript, name, "", body);
        transcript.run(&format!("summary {name}"));
    }
    transcript.run("unknown-free.wat -q");
    transcript.run("CLICOLOR_FORCE=1 unknown-free.wat");
    transcript.run("summary unknown-free.wat --format markdown");
    transcript.run("summary unknown-free.wat --format json");
    transcript.run("export unknown-free.wat --format folded");
    transcript.run("leaks unknown-free.wat");
    transcript.run("leaks double-free.wat");
    transcript.assert_matches("diagnostics_heap");
}

#[test]
fn an_allocator_that_is_not_wholly_seen() {
    let mut transcript = Transcript::new();
    let exported = r#"(func (export "malloc") (param i32) (result i32) (i32.const 8))"#;
    write_module(
        &transcript,
        "exported.wat",
        exported,
        "(drop (call 0 (i32.const 3)))",
    );
    transcript.run("summary exported.wat");
    transcript.run("instrument exported.wat -o exported.wasm");

    let bump = "(i32.store (i32.const 2048) (i32.add (i32.load (i32.const 2048)) (i32.const 8)))";
    let malloc = format!(
        "(memory 1) (func $malloc (param i32) (result i32) {bump} (i32.load (i32.const 2048)))"
    );
    write_module(
        &transcript,
        "inlined.wat",
        &malloc,
        &format!("{ALLOCATE} {bump}"),
    );
    transcript.run("summary inlined.wat");

    let rust = format!("{ALLOCATOR} (func $alloc::alloc::handle_alloc_error)");
    write_module(&transcript, "rust-lto.wat", &rust, bump);
    transcript.run("summary rust-lto.wat");

    let tinygo = "(func $runtime.alloc (param i32 i32 i32) (result i32) (i32.const 64))";
    let call = "(drop (call 0 (i32.const 5) (i32.const 3) (i32.const 0)))";
    write_module(&transcript, "tinygo.wat", tinygo, call);
    transcript.run("summary tinygo.wat");
    transcript.run("inspect tinygo.wat");

    transcript
        .scratch
        .write("nameless.wat", r#"(module (func (export "_start")))"#);
    transcript.run("nameless.wat");
    transcript.run("summary @wat/own-allocator.wat --allocator malloc=pool_take");
    transcript.run("summary @wat/gc-try-table.wat");
    transcript.assert_matches("diagnostics_allocator");
}

#[test]
fn a_run_that_measures_less_than_was_asked() {
    let mut transcript = Transcript::new();
    write_guest(
        &transcript,
        "exits.wat",
        EXIT,
        &format!("{ALLOCATE} (call $exit (i32.const 3))"),
    );
    transcript.run("exits.wat --warmup 1");
    transcript.run("leaks exits.wat");
    transcript.run("export exits.wat --format folded");

    write_guest(
        &transcript,
        "traps.wat",
        "",
        &format!("{ALLOCATE} unreachable"),
    );
    transcript.run("summary traps.wat --fuel");
    transcript.run("leaks traps.wat");

    write_guest(
        &transcript,
        "throws.wat",
        "(tag $failure)",
        "(throw $failure)",
    );
    transcript.run("throws.wat -q");

    write_guest(
        &transcript,
        "draws.wat",
        r#"(import "env" "draw" (func $draw))"#,
        "(call $draw)",
    );
    transcript.run("draws.wat -q");

    let abort = r#"(import "env" "abort" (func $abort (param i32 i32 i32 i32)))"#;
    let call = "(call $abort (i32.const 0) (i32.const 0) (i32.const 3) (i32.const 4))";
    write_guest(&transcript, "aborts.wat", abort, call);
    transcript.run("aborts.wat -q");

    write_guest(&transcript, "spins.wat", "", "(loop (br 0))");
    transcript.run("spins.wat -q --timeout 100ms");

    let early_exit =
        r#"(func (export "_initialize") (call $exit (i32.const 0))) (func (export "step"))"#;
    transcript.scratch.guest(EXIT, early_exit);
    transcript.run("guest.wat -q --invoke step");
    transcript.assert_matches("diagnostics_endings");
}

#[test]
fn a_second_run_that_differs() {
    let mut transcript = Transcript::new();
    // The folder can be made only once, so the call fails in the second run.
    let imports = format!(
        r#"{EXIT} (import "wasi_snapshot_preview1" "path_create_directory"
             (func $make (param i32 i32 i32) (result i32)))
           (data (i32.const 0) "made")"#
    );
    let make = "(call $make (i32.const 3) (i32.const 0) (i32.const 4))";
    write_guest(
        &transcript,
        "fails.wat",
        &imports,
        &format!("(call $exit {make})"),
    );
    transcript.scratch.write("first/kept", "");
    transcript.run("summary fails.wat --fuel --dir first");

    let work = format!("(br_if 0 {make}) {}", ALLOCATE.repeat(100));
    write_guest(&transcript, "skips.wat", &imports, &work);
    transcript.scratch.write("second/kept", "");
    transcript.run("summary skips.wat --fuel --dir second");
    transcript.assert_matches("diagnostics_fuel");
}

#[test]
fn a_guest_that_runs_out_of_memory() {
    let mut transcript = Transcript::new();
    let limited = format!("(memory 1 100) {PAGE_ALLOCATOR}");
    let leak = "(loop (br_if 0 (call $malloc (i32.const 65536))))";
    write_module(&transcript, "leaks.wat", &limited, leak);
    transcript.run("leaks.wat");

    let double = "(local $size i32) (local.set $size (i32.const 32768))
        (loop
          (local.set $size (i32.shl (local.get $size) (i32.const 1)))
          (br_if 0 (call $malloc (local.get $size))))";
    write_module(&transcript, "doubles.wat", &limited, double);
    transcript.run("doubles.wat -q");

    write_module(
        &transcript,
        "reserves.wat",
        &limited,
        "(drop (memory.grow (i32.const 90)))",
    );
    transcript.run("reserves.wat -q");

    let fixed = ALLOCATOR.replace(r#""memory") 1)"#, r#""memory") 1 1)"#);
    write_module(
        &transcript,
        "fixed.wat",
        &fixed,
        "(drop (call $malloc (i32.const 60000)))",
    );
    transcript.run("fixed.wat -q");
    transcript.assert_matches("diagnostics_memory");
}

#[test]
fn a_guest_that_passes_the_limits_of_a_profile() {
    let mut transcript = Transcript::new();
    // Names 4,096 phases in turn, each by two characters.
    let marks = format!(
        "(local $i i32)
         (loop
           (i32.store8 (i32.const 0)
             (i32.add (i32.const 48) (i32.rem_u (local.get $i) (i32.const 64))))
           (i32.store8 (i32.const 1)
             (i32.add (i32.const 48) (i32.div_u (local.get $i) (i32.const 64))))
           (call $mark (i32.const 0) (i32.const 2))
           {ALLOCATE}
           (local.set $i (i32.add (local.get $i) (i32.const 1)))
           (br_if 0 (i32.lt_u (local.get $i) (i32.const 4096))))"
    );
    write_guest(&transcript, "marks.wat", MARK, &marks);
    transcript.run("summary marks.wat --top 2");

    let mut chain = format!("{ALLOCATOR} (func $f0 {ALLOCATE})");
    for depth in 1..=3000 {
        let callee = depth - 1;
        chain +=
            &format!("(func $f{depth} (call $f{callee}) (if (i32.const 0) (then (call $main))))");
    }
    write_module(&transcript, "deep.wat", &chain, "(call $f3000)");
    transcript.run("summary deep.wat");

    write_guest(&transcript, "memories.wat", "(memory 1)", ALLOCATE);
    transcript.run("leaks memories.wat");
    transcript.assert_matches("diagnostics_limits");
}

#[test]
fn debug_information_that_cannot_be_used() {
    let mut transcript = Transcript::new();
    let module = "native/c-crash-O2.wasm";
    for (name, section) in [("dwarf.wasm", ".debug_abbrev"), ("names.wasm", "name")] {
        let damaged = with_sections(module, |each, data| {
            Some(if each == section {
                vec![0xff; 99]
            } else {
                data.to_vec()
            })
        });
        transcript.scratch.write(name, damaged);
        transcript.run(&format!("summary {name} --top 1"));
    }
    let stale = with_sections("native/c-exact-O2.wasm", |name, data| {
        if name == "name" {
            Some(data.to_vec())
        } else {
            custom_section("native/c-words.wasm", name)
        }
    });
    transcript.scratch.write("stale.wasm", stale);
    transcript.run("summary stale.wasm --top 1");

    let pointer = b"\0\x1d\x13external_debug_info\x08app.dwrf";
    transcript
        .scratch
        .write("split.wasm", [&stripped(module)[..], pointer].concat());
    transcript.run("summary split.wasm --top 1");

    let read = |name| fs::read(fixture(name)).unwrap();
    transcript
        .scratch
        .write("leak.wasm", read("moonbit/leak.wasm"));
    transcript.run("summary leak.wasm --top 1");
    transcript
        .scratch
        .write("leak.wasm.map", r#"{"version": 3, "#);
    transcript.run("summary leak.wasm --top 1");
    transcript
        .scratch
        .write("leak.wasm.map", read("moonbit/hostio.wasm.map"));
    transcript.run("summary leak.wasm --top 1");
    transcript.assert_matches("diagnostics_symbols");
}
