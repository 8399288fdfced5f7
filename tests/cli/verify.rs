//! `--verify`: the check of every store against the live blocks.

use std::fs;

use serde_json::{Value, json};

use crate::fixtures::fixture;
use crate::support::{Scratch, assert_has, finish};

/// One program, with its stack after its static data, and before it in two ways.
const STRAYS: [&str; 3] = [
    "@verify/strays.wasm",
    "@verify/strays-stack-first.wasm",
    "@verify/strays-emscripten.wasm",
];

/// Each way to write to memory, with how many bytes it writes at `$at` plus 4.
#[rustfmt::skip]
const WRITES: [(&str, u32); 25] = [
    ("(i32.store8 offset=4 $at (i32.const 1))", 1),
    ("(i32.store16 offset=4 $at (i32.const 1))", 2),
    ("(i32.store offset=4 $at (i32.const 1))", 4),
    ("(i64.store8 offset=4 $at (i64.const 1))", 1),
    ("(i64.store16 offset=4 $at (i64.const 1))", 2),
    ("(i64.store32 offset=4 $at (i64.const 1))", 4),
    ("(i64.store offset=4 $at (i64.const 1))", 8),
    ("(f32.store offset=4 $at (f32.const 1))", 4),
    ("(f64.store offset=4 $at (f64.const 1))", 8),
    ("(v128.store offset=4 $at (v128.const i64x2 1 1))", 16),
    ("(v128.store8_lane offset=4 1 $at (v128.const i64x2 1 1))", 1),
    ("(v128.store16_lane offset=4 1 $at (v128.const i64x2 1 1))", 2),
    ("(v128.store32_lane offset=4 1 $at (v128.const i64x2 1 1))", 4),
    ("(v128.store64_lane offset=4 1 $at (v128.const i64x2 1 1))", 8),
    ("(i32.atomic.store offset=4 $at (i32.const 1))", 4),
    ("(i64.atomic.store16 offset=4 $at (i64.const 1))", 2),
    ("(drop (i32.atomic.rmw8.add_u offset=4 $at (i32.const 1)))", 1),
    ("(drop (i64.atomic.rmw.xchg offset=4 $at (i64.const 1)))", 8),
    ("(drop (i64.atomic.rmw32.or_u offset=4 $at (i64.const 1)))", 4),
    ("(drop (i32.atomic.rmw16.cmpxchg_u offset=4 $at (i32.const 0) (i32.const 1)))", 2),
    ("(drop (i64.atomic.rmw.cmpxchg offset=4 $at (i64.const 0) (i64.const 1)))", 8),
    ("(memory.fill (PTR.add $at (PTR.const 4)) (i32.const 1) (PTR.const 30))", 30),
    ("(memory.copy (PTR.add $at (PTR.const 4)) (PTR.const 0) (PTR.const 30))", 30),
    ("(memory.copy 0 1 (PTR.add $at (PTR.const 4)) (i32.const 0) (i32.const 30))", 30),
    ("(memory.init $text (PTR.add $at (PTR.const 4)) (i32.const 0) (i32.const 3))", 3),
];

/// The `run` object of a summary with `--verify`.
#[track_caller]
fn verify(scratch: &Scratch, rest: &str) -> Value {
    scratch.json("summary --verify", rest)["run"].clone()
}

#[track_caller]
fn assert_verified(run: &Value) {
    assert_eq!(run["verified"], true, "{run}");
    assert_eq!(run["warnings"], json!([]));
}

#[track_caller]
fn assert_strays(run: &Value, parts: &[&str]) {
    assert_eq!(run["verified"], false, "{run}");
    assert_has(&run["warnings"].to_string(), parts);
}

/// A module that makes each of [`WRITES`] at the start of a block, which is `missing` bytes too
/// short for it. `pointer` is the type of an address.
fn module_of_every_write(pointer: &str, missing: u32) -> String {
    let mut body = String::new();
    for (write, bytes) in WRITES {
        let block = format!("(call $malloc (PTR.const {}))", bytes - missing);
        body += &write.replace("$at", &format!("(PTR.sub {block} (PTR.const 4))"));
    }
    let module = format!(
        r#"(module (memory PTR 1) (memory 1) (data $text "abc")
          (global $top (mut PTR) (PTR.const 1024))
          (func $malloc (param PTR) (result PTR)
            (global.get $top)
            (global.set $top (PTR.add (global.get $top) (PTR.const 64))))
          (func $free (param PTR))
          (func (export "_start") {body}))"#
    );
    module.replace("PTR", pointer)
}

#[test]
fn every_kind_of_store_is_checked_to_its_last_byte() {
    let scratch = Scratch::new();
    for pointer in ["i32", "i64"] {
        scratch.write("fits.wat", module_of_every_write(pointer, 0));
        assert_has(
            &scratch.run("summary --verify fits.wat").stdout,
            &["Verified: yes, all 25 stores to the heap were in live blocks"],
        );
        scratch.write("straddles.wat", module_of_every_write(pointer, 1));
        assert_strays(&verify(&scratch, "straddles.wat"), &["found 25 stores"]);
    }
}

#[test]
fn what_writes_nothing_to_the_heap_is_no_stray() {
    let scratch = Scratch::new();
    scratch.guest(
        "",
        r#"(memory $other 1)
        (func $main (export "_start")
          (memory.copy (i32.const 5000) (i32.const 0) (i32.const 0))
          (i32.store $other (i32.const 5000) (i32.const 1))
          (i32.store (i32.const 1020) (i32.const 1))
          (i32.store (i32.const 70000) (i32.const 1)))"#,
    );
    let run = verify(&scratch, "guest.wat");
    assert_verified(&run);
    assert_eq!(run["trap_stack"][0]["function"], "main");
}

#[test]
fn a_store_may_not_run_from_one_block_into_the_next() {
    let scratch = Scratch::new();
    scratch.guest(
        "",
        r#"(func $main (export "_start")
          (i64.store (call $malloc (i32.const 4)) (i64.extend_i32_u (call $malloc (i32.const 4)))))"#,
    );
    assert_strays(&verify(&scratch, "guest.wat"), &["1 in main"]);
}

#[test]
fn memory_that_was_grown_is_heap_in_a_module_that_tells_nothing_of_its_layout() {
    let scratch = Scratch::new();
    scratch.write(
        "guest.wat",
        r#"(module (memory 1)
          (func $malloc (param i32) (result i32) (i32.const 0))
          (func $free (param i32))
          (func $main (export "_start")
            (i32.store (i32.const 65532) (memory.grow (i32.const 1)))
            (i32.store (i32.const 65536) (i32.const 1))))"#,
    );
    assert_strays(&verify(&scratch, "guest.wat"), &["found 1 store "]);
}

#[test]
fn a_stack_in_a_block_and_the_blocks_of_warm_up_are_live() {
    let scratch = Scratch::new();
    scratch.guest(
        "",
        r#"(global $__stack_pointer (mut i32) (i32.const 1024))
        (func (export "_initialize")
          (global.set $__stack_pointer (i32.add (call $malloc (i32.const 64)) (i32.const 64))))
        (func (export "step")
          (i32.store (i32.sub (global.get $__stack_pointer) (i32.const 16)) (i32.const 1)))"#,
    );
    let output = scratch.run("summary --verify guest.wat --invoke step --warmup 2");
    assert_has(&output.stdout, &["Verified: yes, all 3 stores"]);
}

#[test]
fn exact_profiles_are_verified_and_keep_their_figures() {
    let scratch = Scratch::new();
    for module in [
        "@native/c-exact-O2.wasm",
        "@native/emscripten-exact-emmalloc.wasm",
        "@native/zig-exact-Debug.wasm",
        "@native/as-exact.wasm",
        "@native/as-exact-O3.wasm",
        "@moonbit/kinds.wasm",
        "@rust/exact-stripped.wasm",
        "@rust/exact-talc.wasm",
        "@rust/exact-component.wasm",
    ] {
        let plain = scratch.stacks(module).summary;
        let checked = scratch.stacks(&format!("{module} --verify")).summary;
        assert_verified(&checked["run"]);
        assert_eq!(plain["run"]["verified"], Value::Null);
        assert_eq!(checked["sites"], plain["sites"], "{module}");
    }
}

#[test]
fn the_heap_is_told_from_the_stack_and_static_data_in_each_layout() {
    let scratch = Scratch::new();
    for module in STRAYS {
        assert_verified(&verify(&scratch, &format!("{module} -- sound")));
        let overflow = verify(&scratch, &format!("{module} -- overflow"));
        assert_strays(&overflow, &["found 1 store ", "1 in mark"]);

        let idle = "--allocator malloc=idle_malloc";
        let missed = verify(&scratch, &format!("{module} {idle} -- sound"));
        assert_strays(&missed, &["2 in mark"]);
    }
}

#[test]
fn the_warning_names_the_users_line_and_not_the_librarys() {
    let run = verify(&Scratch::new(), "@verify/strays.wasm -- after-free");
    assert_strays(
        &run,
        &["9 in after_free (strays.c:34) from main (strays.c:44)."],
    );
}

#[test]
fn a_static_pool_is_heap_and_its_neighbours_are_not() {
    let scratch = Scratch::new();
    for module in ["@verify/pool.wasm", "@verify/pool-stack-first.wasm"] {
        let named = format!("{module} --allocator malloc=take --allocator free=give");
        assert_verified(&verify(&scratch, &format!("{named} --invoke called")));
        let inlined = verify(&scratch, &format!("{named} --invoke inlined"));
        assert_strays(&inlined, &["found 1 store "]);
    }
}

#[test]
fn an_allocator_that_gives_its_pages_back_at_exit_is_not_blamed() {
    let named = "--allocator malloc=mi_malloc --allocator calloc=mi_calloc \
                 --allocator realloc=mi_realloc --allocator free=mi_free";
    let module = "@matrix/c-mimalloc-release.wasm";
    // The workload's aligned blocks come from functions that are not named.
    let run = verify(&Scratch::new(), &format!("{module} {named}"));
    assert_strays(&run, &["found 13 stores", "13 in _start."]);
}

#[test]
fn the_answer_is_saved_and_strays_fail_a_check() {
    let scratch = Scratch::new();
    scratch.write("memprofile.toml", "[total]\ncount = 1000");
    scratch.run("@verify/strays.wasm --verify -o sound.pb.gz -- sound");
    assert_verified(&scratch.json("summary", "sound.pb.gz")["run"]);
    scratch.run("check sound.pb.gz");

    let output = scratch.run("@verify/strays.wasm --verify -o bad.pb.gz -- overflow");
    assert_has(&output.stderr, &["Verified: no", "warning: --verify found"]);
    assert_strays(
        &scratch.json("summary", "bad.pb.gz")["run"],
        &["mark (strays.c:11)"],
    );
    scratch.ends_with(2, "check bad.pb.gz");
    scratch.run("check bad.pb.gz --accept-incomplete");
    assert_has(
        &scratch.run("summary sound.pb.gz --verify").stderr,
        &["nothing is run"],
    );
}

#[test]
fn nothing_is_claimed_where_the_check_cannot_tell() {
    let scratch = Scratch::new();
    scratch.guest(
        "",
        r#"(func $program (param i32) (result i32)
          (i32.store (call $malloc (i32.const 4)) (i32.const 1)) (i32.const 0))
        (func (export "_start") (drop (call $program (i32.const 0))))"#,
    );
    let emmalloc_without_free = "@matrix/c-emmalloc-debug.wasm \
        --allocator 'malloc=emmalloc_memalign(_, size)' --allocator realloc=emmalloc_realloc";
    for (input, reason) in [
        ("@native/go-exact.wasm", "manages the heap"),
        ("@moonbit/hostio.gc.wasm", "the engine's collector"),
        ("@verify/strays.wasm --memory-grow", "--memory-grow sees"),
        (
            "@verify/strays.wasm --allocator malloc=malloc --allocator calloc=calloc",
            "without frees",
        ),
        (emmalloc_without_free, "without frees"),
        (
            "guest.wat --allocator malloc=program --allocator free=free",
            "gave out no block",
        ),
    ] {
        let output = scratch.run(&format!("summary --verify --save out.pb.gz {input}"));
        let text = output.stdout + &output.stderr;
        assert_has(&text, &["the profile is not verified", reason]);
        assert!(!text.contains("Verified:"), "{text}");
        let saved = scratch.json("summary", "out.pb.gz");
        assert_eq!(saved["run"]["verified"], Value::Null);
    }
    scratch.refuses("cpu --verify guest.wat", &["a CPU profile has no blocks"]);
}

#[test]
#[ignore = "needs Node"]
fn a_module_that_a_loader_places_is_checked_in_each_instance() {
    let scratch = Scratch::new();
    let module = r#"(module
      (import "env" "memory" (memory 1))
      (import "env" "__memory_base" (global $base i32))
      (import "env" "__stack_pointer" (global $stack (mut i32)))
      (data (global.get $base) "abcd")
      (func $malloc (param i32) (result i32) (i32.const 9000))
      (func $free (param i32))
      (func $work (export "work") (param $index i32)
        (i32.store (global.get $base) (i32.const 1))
        (i32.store (i32.sub (global.get $stack) (i32.const 4)) (i32.const 1))
        (i32.store8 (i32.add (call $malloc (i32.const 8)) (local.get $index)) (i32.const 1))))"#;
    scratch.write("guest.wasm", wat::parse_str(module).unwrap());
    scratch.write(
        "app.cjs",
        r#"const module_ = new WebAssembly.Module(require("node:fs").readFileSync("guest.wasm"));
        for (const index of process.argv.slice(2)) {
          const env = {
            memory: new WebAssembly.Memory({ initial: 4 }),
            __memory_base: 1024,
            __stack_pointer: new WebAssembly.Global({ value: "i32", mutable: true }, 8192),
          };
          new WebAssembly.Instance(module_, { env }).exports.work(Number(index));
        }"#,
    );
    let output = scratch.run("exec --verify -- node app.cjs 0 7");
    assert_has(&output.stderr, &["Verified: yes, all 2 stores"]);
    scratch.run("exec --verify -- node app.cjs 0 8");
    assert_strays(&scratch.json("summary", "app.pb.gz")["run"], &["1 in work"]);
}

#[test]
#[ignore = "needs Node"]
fn a_recording_holds_the_stores() {
    let scratch = Scratch::new();
    scratch.run("instrument --verify @verify/strays.wasm -o page.wasm");
    scratch.write("package.json", r#"{"type": "module"}"#);
    let runner = fs::read_to_string(fixture("js/wasi.mjs")).unwrap();
    scratch.write(
        "record.js",
        format!(
            r#"import {{ writeFileSync }} from "node:fs";
            import {{ recording }} from "./page.memprofile.js";
            {runner}
            writeFileSync("page.recording", await recording().bytes());"#
        ),
    );
    let run_in_mode = |mode| {
        let mut node = scratch.program("node");
        finish(node.args(["record.js", "page.wasm", mode]), 0);
        scratch.run("import page.recording");
        scratch.json("summary", "page.pb.gz")["run"].clone()
    };
    assert_verified(&run_in_mode("sound"));
    assert_strays(&run_in_mode("overflow"), &["1 in mark (strays.c:11)"]);
}
