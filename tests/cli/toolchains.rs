//! What each toolchain needs beyond the figures in `fixtures/answers.json`.

use std::collections::BTreeSet;
use std::fs;

use serde_json::{Value, json};

use crate::fixtures::fixture;
use crate::support::{ALLOCATOR, Scratch, assert_has, finish};
use crate::symbols::{stripped, with_sections};

fn warnings(summary: &Value) -> String {
    summary["run"]["warnings"].to_string()
}

#[test]
fn a_stripped_build_gives_the_totals_of_the_one_with_names_and_says_what_was_inferred() {
    let scratch = Scratch::new();
    for (module, flags) in [
        ("native/c-exact-O2.wasm", ""),
        ("native/cpp-exact-O0.wasm", ""),
        ("native/emscripten-exact-dlmalloc.wasm", ""),
        ("rust/exact-bare.wasm", "--invoke 'main(0, 0)'"),
        ("moonbit/leak.wasm", ""),
    ] {
        scratch.write("app.wasm", stripped(module));
        let [named, bare] = [format!("@{module}"), "app.wasm".to_owned()]
            .map(|input| scratch.json("summary", &format!("{input} {flags}")));
        for figure in ["alloc_objects", "alloc_space", "inuse_space", "peak_space"] {
            assert_eq!(
                bare["totals"][figure], named["totals"][figure],
                "{module} {figure}"
            );
        }
        assert_has(&bare["run"]["notes"].to_string(), &["inferred"]);
        assert_eq!(warnings(&bare), "[]");
    }
}

#[test]
fn a_debug_file_gives_a_stripped_build_its_lines_unless_it_is_anothers() {
    let scratch = Scratch::new();
    let module = "native/c-exact-O2.wasm";
    scratch.write("app.wasm", stripped(module));
    assert_has(
        &scratch
            .run(&format!("app.wasm --debug-file @{module}"))
            .stderr,
        &["make_peak", "exact.c:157"],
    );
    scratch.refuses(
        "app.wasm --debug-file @native/c-words.wasm",
        &["c-words.wasm", "another build"],
    );

    let pointer = b"\0\x1d\x13external_debug_info\x08app.dwrf";
    scratch.write("app.wasm", [&stripped(module)[..], pointer].concat());
    assert_has(
        &scratch.run("app.wasm").stderr,
        &["app.dwrf", "--debug-file"],
    );
    scratch.write("app.dwrf", fs::read(fixture(module)).unwrap());
    assert_has(&scratch.run("app.wasm").stderr, &["exact.c:157"]);
}

#[test]
fn an_exports_name_alone_is_not_trusted_and_passes_no_budget() {
    let scratch = Scratch::new();
    let functions = r#"(func (export "malloc") (param i32) (result i32) (i32.const 8)) (func (export "_start") (drop (call 0 (i32.const 3))))"#;
    scratch.write("app.wat", format!("(module {functions})"));
    assert_has(
        &scratch.run("app.wat -q").stderr,
        &["warning: the functions that were taken for the allocator did not act as one"],
    );
    scratch.write("memprofile.toml", "[total]\nbytes = 3");
    scratch.refuses("check app.wat", &["incomplete", "--accept-incomplete"]);
    scratch.run("check app.wat --accept-incomplete");
}

#[test]
fn what_the_allocators_functions_do_not_show_is_flagged() {
    let scratch = Scratch::new();
    for (body, warning) in [
        ("(call $free (i32.const 4000))", "not seen to be allocated"),
        (
            "(drop (memory.grow (i32.const 1)))",
            "memory grew by 64.0 KiB outside",
        ),
        (
            "(drop (call $malloc (i32.const 8))) (global.set $top (i32.const 1024)) (drop (call $malloc (i32.const 8)))",
            "handed out again",
        ),
    ] {
        scratch.guest("", &format!(r#"(func (export "_start") {body})"#));
        assert_has(&warnings(&scratch.json("summary", "guest.wat")), &[warning]);
    }
}

#[test]
fn a_module_with_no_allocator_is_offered_its_growth() {
    let scratch = Scratch::new();
    let grow = |pages| format!("(drop (memory.grow (i32.const {pages})))");
    let (some, none, too_many) = (grow(3), grow(0), grow(99));
    scratch.write(
        "app.wat",
        format!(
            r#"(module (memory 1 9) (func $more {some} {none} {too_many}) (func $main (export "_start") (call $more)))"#
        ),
    );
    scratch.refuses("app.wat", &["--memory-grow"]);
    let stacks = scratch.stacks("app.wat --memory-grow");
    stacks.assert_bytes(&[("main;more", 3 << 16)]);
    assert_eq!(
        stacks.summary["totals"],
        json!({"alloc_objects": 1, "alloc_space": 3 << 16})
    );
}

#[test]
fn every_kind_of_gc_object_is_counted_by_its_type() {
    let scratch = Scratch::new();
    let module = r#"(module
      (type $empty (struct)) (type $same (struct)) (type $pair (struct (field i8) (field f64)))
      (type $shorts (array i16)) (type $callbacks (array funcref))
      (global (ref $pair) (struct.new_default $pair))
      (data $text "abcdefgh") (elem $some func $main $main)
      (func $main (export "_start")
        (drop (struct.new $empty)) (drop (struct.new $same))
        (if (i32.const 0) (then) (else (loop (drop (struct.new_default $pair)))))
        (drop (array.new $shorts (i32.const 7) (i32.const 100))) (drop (array.new_default $shorts (i32.const 0)))
        (drop (array.new_fixed $shorts 1 (i32.const 7))) (drop (array.new_data $shorts $text (i32.const 0) (i32.const 4)))
        (drop (array.new_elem $callbacks $some (i32.const 0) (i32.const 2)))))"#;
    scratch.write("app.wat", module);
    let stacks = scratch.stacks("app.wat");
    stacks.assert_bytes(&[
        ("main;new empty", 0),
        ("main;new same", 0),
        ("main;new pair", 9),
        ("main;new shorts", 210),
        ("main;new callbacks", 8),
    ]);
    assert_has(
        &stacks.summary["run"]["notes"].to_string(),
        &["estimates", "left out"],
    );
}

#[test]
fn go_has_inlined_frames_and_whole_stacks_with_no_name_section() {
    let scratch = Scratch::new();
    scratch.write(
        "app.wasm",
        with_sections("native/go-exact.wasm", |_, _| None),
    );
    let stacks = scratch
        .stacks("app.wasm --focus main.helper")
        .folded("alloc_objects");
    assert_eq!(
        stacks,
        [(
            "runtime.goexit;runtime.main;main.main;main.callsInlined;main.helper;runtime.newobject"
                .to_owned(),
            17
        )]
    );
}

#[test]
fn tinygos_allocations_are_counted_once_and_its_live_figures_left_out() {
    let scratch = Scratch::new();
    let module = r#"(module (memory 1)
      (func $runtime.alloc (param i32 i32 i32) (result i32) (i32.const 64))
      (func $malloc (export "malloc") (param i32) (result i32) (call $runtime.alloc (local.get 0) (i32.const 0) (i32.const 0)))
      (func $free (export "free") (param i32))
      (func (export "_start") (drop (call $runtime.alloc (i32.const 5) (i32.const 3) (i32.const 0))) (drop (call $malloc (i32.const 7)))))"#;
    scratch.write("app.wat", module);
    let summary = scratch.json("summary", "app.wat");
    assert_eq!(
        (&summary["totals"], warnings(&summary)),
        (
            &json!({"alloc_objects": 2, "alloc_space": 12}),
            "[]".to_owned()
        )
    );
}

#[test]
fn assemblyscripts_imports_work() {
    let scratch = Scratch::new();
    scratch.guest(
        r#"(import "env" "abort" (func $abort (param i32 i32 i32 i32))) (import "env" "seed" (func $seed (result f64)))
           (import "env" "trace" (func $trace (param i32 i32 f64 f64 f64 f64 f64)))"#,
        r#"(data (i32.const 12) "\04\00\00\00o\00h\00")
           (func (export "_start")
             (call $trace (i32.const 16) (i32.const 2) (f64.const 1.5) (f64.ceil (call $seed)) (f64.const 0) (f64.const 0) (f64.const 0))
             (call $abort (i32.const 16) (i32.const 16) (i32.const 3) (i32.const 4)))"#,
    );
    assert_has(
        &scratch.ends_with(134, "guest.wat").stderr,
        &["trace: oh 1.5, 1\n", "aborted at oh:3:4: oh"],
    );
}

const AS_IMPORTS: &str = "@native/as-imports.wasm";

#[test]
fn assemblyscripts_console_prints_to_the_streams_that_node_does() {
    let output = Scratch::new().run(&format!("{AS_IMPORTS} --invoke 'print()'"));
    let long = "long".repeat(20_000);
    assert_eq!(output.stdout, format!("log\ndebug\ninfo\n{long}\n"));
    let errors = "warn\nerror\nAssertion failed: fails\n\n";
    assert!(output.stderr.starts_with(errors), "{}", output.stderr);
}

#[test]
fn assemblyscripts_timers_and_exit_work() {
    let scratch = Scratch::new();
    let output = scratch.run(&format!("{AS_IMPORTS} --invoke 'time()'"));
    let without_digits = output.stdout.replace(|c: char| c.is_ascii_digit(), "");
    assert_eq!(without_digits, "work: .ms\nwork: .ms\n");
    assert_has(
        &output.stderr,
        &["'work' is running already", "there is no timer 'work'"],
    );
    scratch.ends_with(7, &format!("{AS_IMPORTS} --invoke 'exit()'"));
}

#[test]
fn assemblyscripts_random_numbers_follow_the_seed() {
    let scratch = Scratch::new();
    let numbers = |seed: u32| -> Vec<String> {
        let output = scratch.run(&format!("{AS_IMPORTS} --invoke 'random()' --seed {seed}"));
        output.stdout.lines().map(str::to_owned).collect()
    };
    let (first, other) = (numbers(1), numbers(2));
    assert_eq!(first, numbers(1));
    assert_ne!(first[0], other[0]);
    assert_ne!(first[1], other[1]);
}

#[test]
fn assemblyscripts_random_bytes_follow_the_seed_and_are_charged_to_the_caller() {
    let scratch = Scratch::new();
    let run = format!("{AS_IMPORTS} --invoke 'randomBytes()'");
    let bytes = |flags: &str| scratch.run(&format!("{run} {flags}")).stdout;
    assert_eq!(bytes("--seed 1"), bytes("--seed 1 --no-profile"));
    assert_ne!(bytes("--seed 1"), bytes("--seed 2"));

    // Each of 1,000 calls makes a buffer of 12 bytes and an array of 12.
    let stacks = scratch.stacks(&format!("{run} --focus imports/fill"));
    let stack = "src/imports/randomBytes;src/imports/fill;~lib/crypto/crypto.getRandomValues;\
                 ~lib/bindings/dom/crypto.getRandomValues;__new";
    stacks.assert_bytes(&[(stack, 24_000)]);
}

#[test]
#[ignore = "needs node"]
fn assemblyscripts_math_imports_agree_with_javascripts() {
    let scratch = Scratch::new();
    scratch.write(
        "app.cjs",
        r#"const module_ = new WebAssembly.Module(require("node:fs").readFileSync(process.argv[2]));
           const env = {};
           for (const { name } of WebAssembly.Module.imports(module_)) {
             env[name] = name.startsWith("Math.") ? Math[name.slice(5)] : () => {};
           }
           env["console.log"] = (address) => {
             const memory = Buffer.from(guest.memory.buffer);
             console.log(memory.toString("utf16le", address, address + memory.readUInt32LE(address - 4)));
           };
           const guest = new WebAssembly.Instance(module_, { env }).exports;
           guest.math();"#,
    );
    let mut node = scratch.program("node");
    node.arg("app.cjs").arg(fixture("native/as-imports.wasm"));
    let expected = finish(&mut node, 0).stdout;
    assert_eq!(expected.lines().count(), 11);
    let output = scratch.run(&format!("{AS_IMPORTS} --invoke 'math()'"));
    assert_eq!(output.stdout, expected);
}

#[test]
fn a_source_map_with_files_removed_from_its_list_gives_the_right_lines_or_none() {
    let scratch = Scratch::new();
    let lines = |module: &str| {
        let stacks = scratch.stacks(module);
        let frames = stacks.all.into_iter().flat_map(|(frames, _)| frames);
        let places = frames.filter(|frame| frame.line > 0);
        places
            .map(|frame| (frame.function, frame.file, frame.line))
            .collect::<BTreeSet<_>>()
    };
    let mut expected = lines("@native/as-exact.wasm");
    expected.retain(|(_, file, _)| file.ends_with("src/exact.ts"));
    assert!(expected.len() > 10);

    let read = |name| fs::read_to_string(fixture(name)).unwrap();
    let source = read("native/src/exact.ts");
    let mut map: Value = serde_json::from_str(&read("native/as-exact.wasm.map")).unwrap();
    // The program's file is the fifth, and those before and after it are the library's.
    map["sources"] = json!(["~lib/rt/common.ts", "src/exact.ts"]);
    let module = fs::read(fixture("native/as-exact.wasm")).unwrap();
    scratch.write("app.wasm", module);
    scratch.write("app.wasm.map", map.to_string());
    assert_eq!(lines("app.wasm"), BTreeSet::new());
    let note = "it refers to more source files than it lists";
    assert_has(&scratch.run("inspect app.wasm").stdout, &[note]);

    scratch.write("as-exact/src/exact.ts", &source);
    assert_eq!(lines("app.wasm"), expected);

    scratch.write(
        "as-exact/src/exact.ts",
        format!("// Edited since.\n{source}"),
    );
    assert_eq!(lines("app.wasm"), BTreeSet::new());

    map["sourcesContent"] = json!([null, source]);
    scratch.write("app.wasm.map", map.to_string());
    assert_eq!(lines("app.wasm"), expected);
}

#[test]
fn an_empty_source_map_is_no_debug_information() {
    let scratch = Scratch::new();
    scratch.write("app.wasm", stripped("native/as-exact.wasm"));
    let map = json!({"version": 3, "sources": [], "names": [], "mappings": ""});
    scratch.write("app.wasm.map", map.to_string());
    let inspection = scratch.run("inspect app.wasm").stdout;
    assert_has(&inspection, &["Debug information: none"]);
}

#[test]
fn an_imported_memory_table_and_global_are_provided_and_wasi_finds_the_memory() {
    let scratch = Scratch::new();
    let module = format!(
        r#"(module (import "env" "memory" (memory 1)) (import "env" "table" (table 1 funcref)) (import "env" "__stack_pointer" (global $sp (mut i32)))
           (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
           {} (data (i32.const 0) "\08\00\00\00\02\00\00\00hi")
           (func $last unreachable)
           (func (export "_start")
             (drop (call $malloc (global.get $sp))) (drop (call $write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 16))) (call $last)))"#,
        ALLOCATOR.replace(r#"(memory (export "memory") 1)"#, "")
    );
    scratch.write("app.wat", module);
    for flags in ["--no-profile", ""] {
        let output = scratch.ends_with(134, &format!("app.wat {flags}"));
        assert_eq!(output.stdout, "hi");
        assert_has(&output.stderr, &["innermost first\nlast\n"]);
    }
    assert_eq!(scratch.stacks("app.pb.gz").total("alloc_space"), 65536);
}

#[test]
fn a_components_adapter_has_its_own_site_and_a_trap_has_lines() {
    let scratch = Scratch::new();
    let summary = scratch.json("summary", "@rust/exact-component.wasm --sort live");
    assert_eq!(
        (
            &summary["sites"][0]["function"],
            &summary["sites"][0]["values"]["inuse_space"]
        ),
        (&json!("[WASI preview 1 adapter]"), &json!(131_072))
    );
    for flags in ["", "--no-profile"] {
        let output = scratch
            .command(&format!("@rust/concat-component.wasm {flags} -- x"))
            .output()
            .unwrap();
        assert_has(
            &String::from_utf8_lossy(&output.stderr),
            &["trapped", "concat::main", "/guests/src/concat.rs:45\n"],
        );
    }
}

#[test]
fn a_components_export_can_be_invoked_and_the_hosts_allocations_count() {
    let scratch = Scratch::new();
    let component = format!(
        r#"(component
             (import "demo:app/missing" (instance (export "draw" (func))))
             (core module $main {}
               (func $cabi_realloc (export "cabi_realloc") (param i32 i32 i32 i32) (result i32) (call $malloc (i32.and (i32.add (local.get 3) (i32.const 3)) (i32.const -4))))
               (func (export "count") (param i32 i32) (result i32) (local.get 1)))
             (core instance $core (instantiate $main))
             (func (export "count") (param "words" (list string)) (result u32)
               (canon lift (core func $core "count") (memory $core "memory") (realloc (func $core "cabi_realloc")))))"#,
        ALLOCATOR.replace("\"memory\") 1", "\"memory\") 9")
    );
    scratch.write("app.wat", component);
    // Enough strings to fill the log while the host is passing them in.
    let words = vec!["\"four\""; 17_000].join(",");
    assert_has(
        &scratch
            .run(&format!("app.wat --invoke 'count([{words}])'"))
            .stderr,
        &["Returned: 17000"],
    );
    scratch
        .stacks("app.pb.gz")
        .assert_bytes(&[("cabi_realloc", 17_000 * 12)]);
    scratch.refuses("app.wat", &["--invoke", "count"]);
    scratch.refuses(
        "app.wat --invoke 'count(3)'",
        &["words is of the type list<string>"],
    );
    assert_eq!(
        scratch.json("inspect", "app.wat")["missing_imports"],
        json!(["demo:app/missing"])
    );
}

#[test]
fn inspect_says_what_was_recognised_and_what_to_change_without_running() {
    let scratch = Scratch::new();
    let output = scratch.run("inspect @native/c-exact-O2.wasm");
    assert_has(
        &output.stdout,
        &["C or C++", "DWARF", "posix_memalign", "_start"],
    );
    assert!(!output.stdout.contains("Advice") && output.stderr.is_empty());
    let library = scratch.run("inspect @rust/bindgen.wasm").stdout;
    assert_has(
        &library,
        &[
            "Rust",
            "wbg.__wbindgen_init_externref_table",
            "debug = true",
            "--invoke",
        ],
    );
    assert_has(
        &scratch.run("inspect @wat/own-allocator.wat").stdout,
        &["Problem: no allocator found"],
    );
}

#[test]
fn a_rust_allocator_that_was_inlined_is_flagged_though_no_memory_grows_and_no_free_is_odd() {
    let scratch = Scratch::new();
    let bump = "(i32.store (i32.const 2048) (i32.add (i32.load (i32.const 2048)) (i32.const 8)))";
    let shim = format!(
        "(func $__rust_alloc (param i32 i32) (result i32) {bump} (i32.load (i32.const 2048)))"
    );
    let start = |body: &str| {
        format!(
            r#"(func $alloc::alloc::handle_alloc_error) (func $app::main (export "_start") {body})"#
        )
    };
    let through_shim = "(drop (call $__rust_alloc (i32.const 8) (i32.const 8)))";
    for (functions, warning) in [
        (shim.clone() + &start(through_shim), "[]"),
        (
            shim + &start(&format!("{through_shim} {bump}")),
            "is inlined into app::main",
        ),
        (start(bump), "inlined wherever it is used"),
        (start("(drop (call $malloc (i32.const 8)))"), "[]"),
    ] {
        scratch.guest("", &functions);
        assert_has(&warnings(&scratch.json("summary", "guest.wat")), &[warning]);
    }
}

#[test]
fn a_programs_own_malloc_that_was_inlined_is_flagged_and_errno_is_no_sign() {
    let scratch = Scratch::new();
    let bump = "(i32.store (i32.const 2048) (i32.add (i32.load (i32.const 2048)) (i32.const 8)))";
    let errno = "(i32.store (i32.const 2052) (i32.const 48))";
    for (body, warning) in [(bump, "is inlined into"), (errno, "[]")] {
        let malloc = format!(
            "(func $malloc (param i32) (result i32) {bump} {errno} (i32.load (i32.const 2048)))"
        );
        scratch.write(
            "app.wat",
            format!(
                r#"(module (memory 1) {malloc} (func (export "_start") (drop (call $malloc (i32.const 8))) {body}))"#
            ),
        );
        assert_has(&warnings(&scratch.json("summary", "app.wat")), &[warning]);
    }
}
