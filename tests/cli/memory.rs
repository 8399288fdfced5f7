//! Where linear memory goes, requests that are refused, and the stack in memory.

use memprofile::wasmtime::{Engine, Linker, Module, Store};
use memprofile::{Options, Profiler};
use serde_json::{Value, json};

use crate::fixtures::fixture;
use crate::support::{ALLOCATOR, Scratch, assert_has};

/// `descend` takes 64 bytes for each level. `forget` keeps 48.
const STACK_FUNCTIONS: &str = r#"
  (global $__stack_pointer (mut i32) (i32.const 1024))
  (func $take (param i32)
    (global.set $__stack_pointer (i32.sub (global.get $__stack_pointer) (local.get 0))))
  (func $descend (export "descend") (param $levels i32) (local $frame i32)
    (global.set $__stack_pointer (local.tee $frame (i32.sub (global.get $__stack_pointer) (i32.const 64))))
    (if (i32.gt_u (local.get $levels) (i32.const 1))
      (then (call $descend (i32.sub (local.get $levels) (i32.const 1)))))
    (global.set $__stack_pointer (i32.add (local.get $frame) (i32.const 64))))
  (func $render (export "render") (drop (call $malloc (i32.const 8))) (call $descend (i32.const 5)))
  (func $forget (export "forget") (call $take (i32.const 48)))"#;

/// A scratch folder with a script that has `fixtures/why/src/limits.c` as `m`.
fn limits_app(script: &str) -> Scratch {
    let scratch = Scratch::new();
    let glue = json!(fixture("why/limits.cjs"));
    scratch.write(
        "app.cjs",
        format!("require({glue})().then((m) => {{\n{script}\n}});"),
    );
    scratch
}

fn functions(stack: &Value) -> Vec<&str> {
    let frames = stack.as_array().unwrap().iter();
    frames
        .map(|frame| frame["function"].as_str().unwrap())
        .collect()
}

fn sum_of_parts(summary: &Value) -> u64 {
    let parts = summary["memory"]["parts"].as_object().unwrap();
    parts.values().map(|bytes| bytes.as_u64().unwrap()).sum()
}

#[test]
fn the_parts_add_up_to_linear_memory() {
    let scratch = Scratch::new();
    for input in [
        "@native/c-exact-O2.wasm",
        "@native/as-exact.wasm",
        "@rust/exact-stripped.wasm",
        "@moonbit/leak.wasm",
        "@why/zig-Debug.wasm --invoke run(0)",
    ] {
        let summary = scratch.json("summary", input);
        assert_eq!(
            summary["run"]["linear_memory"],
            sum_of_parts(&summary),
            "{input}"
        );
        assert_eq!(
            summary["memory"]["parts"]["live"], summary["totals"]["inuse_space"],
            "{input}"
        );
        assert_eq!(
            summary["run"]["heap"]["asked"], summary["totals"]["peak_space"],
            "{input}"
        );
    }
    let rust = scratch.json("summary", "@why/rust-release.wasm --invoke run(0)");
    assert_eq!(rust["memory"]["parts"]["stack"], 1 << 20);
    scratch.refuses("summary @why/go.wasm --memory", &["frees are all seen"]);
}

#[test]
fn memory_without_any_block_is_not_taken_for_static_data() {
    let scratch = Scratch::new();
    scratch.guest("", r#"(func (export "_start"))"#);
    let parts = &scratch.json("summary", "guest.wat")["memory"]["parts"];
    assert_eq!(
        (&parts["static_data"], &parts["without_blocks"]),
        (&json!(0), &json!(65_536))
    );
}

#[test]
#[ignore = "needs node"]
fn the_small_blocks_that_pin_large_gaps_are_named() {
    let scratch = limits_app("m._fragment();");
    scratch.run("exec -o p.pb.gz -- node app.cjs");
    let summary = scratch.json("summary", "p.pb.gz");
    let pinning = &summary["memory"]["pinned_by"][0];
    assert_eq!(pinning["line"], 13);
    assert_eq!(pinning["live"], json!({"objects": 64, "bytes": 64 * 24}));
    assert_eq!(pinning["free_below"].as_u64().unwrap() >> 20, 64);
    assert_eq!(sum_of_parts(&summary), 128 << 20);
    let text = scratch.run("summary p.pb.gz --memory").stdout;
    assert_has(&text, &["64.0 MiB  50.0%  free", "limits.c:13"]);
}

#[test]
fn a_refused_request_has_its_size_and_stack_and_is_no_allocation() {
    let scratch = Scratch::new();
    scratch.ends_with(
        4,
        "@native/c-crash-O2.wasm --max-memory 8MiB -o p.pb.gz -- grow",
    );
    let summary = scratch.json("summary", "p.pb.gz");
    let failed = summary["run"]["failed_allocations"].as_array().unwrap();
    assert_eq!((failed.len(), &failed[0]["bytes"]), (1, &json!(1 << 20)));
    assert_eq!(functions(&failed[0]["stack"])[..2], ["do_grow", "main"]);
    assert!(summary["totals"]["alloc_space"].as_u64().unwrap() < 8 << 20);

    let whole = scratch.json("summary", "@why/rust-release.wasm --invoke run(0)");
    assert_eq!(whole["run"]["failed_allocations"], json!([]));
}

/// Emscripten's `malloc` does not return from such a request.
#[test]
#[ignore = "needs node"]
fn the_request_that_an_allocator_aborts_in_comes_first() {
    let scratch = limits_app("m._load_image(1 << 20);\nm._load_image(200 << 20);");
    scratch.ends_with(1, "exec -o p.pb.gz -- node app.cjs");
    let text = scratch.run("summary p.pb.gz").stdout;
    let first = "Failed allocations: 1, of 200.0 MiB in load_image at src/limits.c:21\n";
    assert!(text.starts_with(first), "{text}");
    assert_has(&text, &["app.cjs:3"]);
}

#[test]
fn the_stack_is_measured_on_request_and_limited_by_a_budget() {
    let scratch = Scratch::new();
    scratch.guest("", STACK_FUNCTIONS);
    let render = "guest.wat --invoke render";
    assert_eq!(scratch.json("summary", render)["run"]["stack"], Value::Null);
    let stack = &scratch.json("summary --stack", render)["run"]["stack"];
    assert_eq!(
        (&stack["deepest"], &stack["left"]),
        (&json!(5 * 64), &json!(0))
    );
    assert_eq!(functions(&stack["deepest_stack"]), ["descend", "render"]);

    scratch.write("memprofile.toml", "[total]\nstack = 320");
    scratch.run(&format!("check {render}"));
    scratch.ends_with(1, "check guest.wat --invoke descend(6)");
    scratch.run(&format!("{render} -o without.pb.gz"));
    scratch.refuses("check without.pb.gz", &["--stack"]);
}

#[test]
fn the_stack_of_a_rust_build_has_its_size_and_changes_no_other_figure() {
    let scratch = Scratch::new();
    for build in ["debug", "stripped"] {
        let input = format!("@why/rust-{build}.wasm --invoke run(0)");
        let watched = scratch.json("summary --stack", &input);
        assert_eq!(watched["run"]["stack"]["size"], 1 << 20);
        // `render_pages` has an array of 16 vectors.
        let deepest = watched["run"]["stack"]["deepest"].as_u64().unwrap();
        assert!((16 * 12..4096).contains(&deepest), "{build}: {deepest}");
        assert_eq!(watched["sites"], scratch.json("summary", &input)["sites"]);
    }
}

#[test]
fn the_library_sees_an_export_that_leaves_the_stack_lowered() {
    let text = format!("(module {ALLOCATOR} {STACK_FUNCTIONS})");
    let profiler = Profiler::new(text, &Options::default().stack()).unwrap();
    let engine = Engine::default();
    let (mut linker, mut store) = (Linker::new(&engine), Store::new(&engine, ()));
    profiler.add_to_linker(&mut linker).unwrap();
    let module = Module::new(&engine, profiler.wasm()).unwrap();
    let instance = linker.instantiate(&mut store, &module).unwrap();
    for export in ["forget", "render", "forget"] {
        let function = instance.get_typed_func::<(), ()>(&mut store, export);
        function.unwrap().call(&mut store, ()).unwrap();
    }
    let scratch = Scratch::new();
    let profile = profiler.profile(&mut store, instance).unwrap();
    profile.save(scratch.path("p.pb.gz")).unwrap();

    let stack = &scratch.json("summary", "p.pb.gz")["run"]["stack"];
    assert_eq!(
        (&stack["deepest"], &stack["left"]),
        (&json!(48 + 320), &json!(96))
    );
    assert_eq!(stack["left_by"][0]["calls"], 2);
    assert_eq!(functions(&stack["left_by"][0]["stack"]), ["forget"]);
}

#[test]
#[ignore = "needs node"]
fn stack_that_javascript_takes_is_left_only_if_it_is_not_put_back() {
    let scratch = limits_app(
        "for (let i = 0; i < 5; i++) m.stackAlloc(100);
         const saved = m.stackSave(); m.stackAlloc(1000); m.stackRestore(saved);
         m._descend(20);",
    );
    scratch.run("exec --stack -o p.pb.gz -- node app.cjs");
    let stack = &scratch.json("summary", "p.pb.gz")["run"]["stack"];
    // Each is rounded up to 16 bytes.
    assert_eq!(stack["left"], 5 * 112);
    assert_eq!(stack["deepest"], 5 * 112 + 20 * 512);
    let text = scratch.run("summary p.pb.gz").stdout;
    assert_has(
        &text,
        &["Left on the stack: 560 B", "app.cjs:2", "limits.c:25"],
    );
}

#[test]
fn a_bound_on_the_stacks_size_is_not_taken_for_room() {
    let scratch = Scratch::new();
    let functions = STACK_FUNCTIONS.replace("(i32.const 1024)", "(i32.const 400000)");
    scratch.guest("", &format!(r#"{functions} (data (i32.const 16) "text")"#));
    let stack_after = |levels: u32| {
        let line = format!("summary --stack guest.wat --invoke descend({levels})");
        scratch.run(&line).stdout
    };
    assert!(!stack_after(1024).contains("overflowed"));
    assert_has(
        &stack_after(1025),
        &["size is not known", "the usual 64.0 KiB"],
    );
}

#[test]
#[ignore = "needs node"]
fn each_call_that_an_exception_leaves_through_is_counted() {
    let scratch = Scratch::new();
    let guest = format!(
        r#"(module (import "env" "host" (func $host)) {ALLOCATOR} {STACK_FUNCTIONS}
           (func (export "visit") (call $take (i32.const 48)) (call $host)))"#
    );
    scratch.write("guest.wasm", wat::parse_str(guest).unwrap());
    scratch.write(
        "app.cjs",
        r#"const compiled = new WebAssembly.Module(require("fs").readFileSync("guest.wasm"));
        const { exports: guest } = new WebAssembly.Instance(compiled, { env: { host() { throw 1; } } });
        for (let call = 0; call < 3; call++) try { guest.visit(); } catch {}"#,
    );
    let stack = &scratch.json("summary --stack", "-- node app.cjs")["run"]["stack"];
    assert_eq!(stack["left_by"][0]["calls"], 3);
    assert_eq!(stack["left"], 3 * 48);
}

#[test]
#[ignore = "needs node"]
fn a_frame_counts_though_its_function_does_not_move_the_pointer() {
    let summary = limits_app("m._leaf(1);").json("summary --stack", "-- node app.cjs");
    assert_eq!(summary["run"]["stack"]["deepest"], 64);
}

#[test]
fn the_stored_profile_with_these_figures_opens_whole() {
    let summary = Scratch::new().json("summary", "@formats/profile-v1-holdings.pb.gz");
    assert_eq!(summary["sites"][0]["max_live"]["bytes"], 64 << 20);
    assert_eq!(
        summary["sites"][0]["lifetime"]["mean_bytes"],
        31.5 * 1_048_576.0 + 32.5 * 24.0
    );
    assert_eq!(summary["memory"]["pinned_by"][0]["line"], 13);
    assert_eq!(summary["run"]["failed_allocations"][0]["bytes"], 200 << 20);
    assert_eq!(summary["run"]["stack"]["left"], 560);
}
