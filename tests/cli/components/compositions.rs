//! Components with several heaps.

use serde_json::json;

use super::{class, on_line};
use crate::fixtures::fixture;
use crate::support::{ALLOCATOR, Scratch, assert_has};

const COMPOSED: &str = "@components/composed.wasm";
const GREET: &str = r#"--invoke 'greet("ab", 5)' --iterations 20"#;

/// A module that allocates `bytes` when its `run` is called, after calling its import `before`.
fn allocating(name: &str, bytes: u32) -> String {
    format!(
        r#"(core module ${name} (import "earlier" "run" (func $before)) {ALLOCATOR}
             (func $run (export "run") (call $before) (drop (call $malloc (i32.const {bytes})))))"#
    )
}

/// Instantiates the modules in the order of `instances`, each calling the one before.
fn chain(modules: &str, instances: &[&str]) -> String {
    let mut text = format!(
        r#"(component {modules} (core module $end (func (export "run"))) (core instance (instantiate $end))"#
    );
    for (earlier, name) in instances.iter().enumerate() {
        text += &format!(
            r#"(core instance (instantiate ${name} (with "earlier" (instance {earlier}))))"#
        );
    }
    text + &format!(
        r#"(func (export "run") (canon lift (core func {} "run"))))"#,
        instances.len()
    )
}

#[test]
fn each_part_is_profiled_under_its_name_and_a_stripped_build_gives_the_same() {
    let scratch = Scratch::new();
    let output = scratch.run(&format!("{COMPOSED} {GREET}"));
    assert_has(&output.stderr, &["front.wasm", "back.wasm", "of 20 calls"]);
    assert!(!output.stderr.contains("warning"), "{}", output.stderr);
    let summary = scratch.json("summary", "composed.pb.gz");
    assert_eq!(on_line(&summary, "back.rs", 11, "inuse_space"), 4000);
    assert_eq!(on_line(&summary, "front.rs", 19, "inuse_space"), 1280);
    // The string that an import returns goes to the line that calls it, and not to the bindings.
    assert_eq!(on_line(&summary, "front.rs", 20, "alloc_space"), 200);
    // Each call also passes "ab" twice, and makes the result once.
    assert_eq!(
        summary["totals"]["alloc_space"],
        20 * (200 + 64 + 10 + 10 + 2 + 2)
    );

    let stripped = scratch.json(
        "summary",
        &format!("@components/composed-stripped.wasm {GREET}"),
    );
    assert_eq!(stripped["totals"], summary["totals"]);
}

#[test]
fn each_heap_is_scanned_in_its_own_memory_and_their_growth_adds_up() {
    let scratch = Scratch::new();
    let leaks = scratch.json("leaks", &format!("{COMPOSED} {GREET} --warmup 3"));
    assert_eq!(class(&leaks, "definitely_lost"), (20, 4000));
    assert_eq!(class(&leaks, "still_reachable"), (20, 1280));
    assert_eq!(leaks["growth_per_iteration"]["bytes"], 264.0);

    let imported = scratch.json("leaks", "@components/imported-memory.wat --invoke run");
    assert_eq!(class(&imported, "definitely_lost"), (2, 1100));
    assert_eq!(class(&imported, "still_reachable"), (5, 3200));
    assert_eq!(imported["caveats"], json!([]));
}

#[test]
fn an_unstripped_component_gives_a_stripped_one_its_lines() {
    let scratch = Scratch::new();
    let mut stripped = std::fs::read(fixture("components/composed.wasm")).unwrap();
    // A section that has another name is as good as gone.
    for start in memchr::memmem::find_iter(&stripped.clone(), b".debug_") {
        stripped[start] = b'x';
    }
    scratch.write("app.wasm", stripped);
    let line_11 = |flags| {
        on_line(
            &scratch.json("summary", &format!("app.wasm {GREET} {flags}")),
            "back.rs",
            11,
            "inuse_space",
        )
    };
    assert_eq!(line_11(String::new()), 0);
    assert_eq!(line_11(format!("--debug-file {COMPOSED}")), 4000);
    scratch.refuses(
        &format!("app.wasm {GREET} --debug-file @components/shop.wasm"),
        &["another build"],
    );
}

#[test]
fn a_trap_has_the_lines_of_both_parts() {
    let scratch = Scratch::new();
    for flags in ["", "--no-profile"] {
        let line = format!(r#"{COMPOSED} {flags} --invoke 'greet("ab", 0)'"#);
        let output = scratch.command(&line).output().unwrap();
        assert_has(
            &String::from_utf8_lossy(&output.stderr),
            &["guests/src/back.rs:10\n", "guests/src/front.rs:20\n"],
        );
    }
}

#[test]
fn budgets_and_inspect_know_the_functions_of_every_part() {
    let scratch = Scratch::new();
    for pattern in ["^greet$", "^_export_expand"] {
        scratch.write(
            "memprofile.toml",
            format!("[[site]]\nmatch = '{pattern}'\ncount = 1\n"),
        );
        scratch.ends_with(1, &format!("check {COMPOSED} {GREET}"));
    }
    let inspection = scratch.json("inspect", COMPOSED);
    assert_eq!(inspection["core_module"], "back.wasm");
    assert_eq!(inspection["other_modules"][0]["core_module"], "front.wasm");
}

#[test]
fn a_module_that_is_instantiated_twice_has_two_heaps() {
    let scratch = Scratch::new();
    let modules = allocating("twice", 10) + &allocating("once", 300);
    scratch.write("app.wat", chain(&modules, &["twice", "once", "twice"]));
    let output = scratch.run("summary app.wat --invoke run --save app.pb.gz");
    assert_has(&output.stdout, &["twice#1", "twice#2", "once#1"]);
    assert_eq!(scratch.stacks("app.pb.gz").total("inuse_space"), 320);
}

#[test]
fn a_heap_that_cannot_be_profiled_is_warned_of_unless_it_is_left_out() {
    let scratch = Scratch::new();
    let unknown = r#"(core module $odd (import "earlier" "run" (func $before)) (memory 1)
        (func (export "run") (call $before) (i32.store (i32.const 8) (i32.add (i32.load (i32.const 8)) (i32.const 1)))))"#;
    scratch.write(
        "app.wat",
        chain(&(allocating("known", 8) + unknown), &["known", "odd"]),
    );
    scratch.write("memprofile.toml", "[total]\ncount = 1\n");
    let flag = "--only '(^|/)(known)$'";
    let refused = scratch.ends_with(2, "check app.wat --invoke run");
    assert_has(&refused.stderr, &["odd runs untouched", flag]);
    assert_eq!(
        scratch
            .run(&format!("check app.wat --invoke run {flag}"))
            .stderr,
        ""
    );
    scratch.refuses(
        "app.wat --invoke run --only other",
        &["choose from", "known", "odd"],
    );
}

#[test]
fn a_malloc_that_only_calls_another_modules_is_not_counted_again() {
    let scratch = Scratch::new();
    let component = format!(
        r#"(component
             (core module $libc {ALLOCATOR} (export "take" (func $malloc)))
             (core module $front (import "libc" "take" (func $take (param i32) (result i32)))
               (import "libc" "memory" (memory 1))
               (func $malloc (export "malloc") (param i32) (result i32) (call $take (local.get 0)))
               (func (export "run") (drop (call $malloc (i32.const 50)))))
             (core instance $libc (instantiate $libc))
             (core instance $front (instantiate $front (with "libc" (instance $libc))))
             (func (export "run") (canon lift (core func $front "run"))))"#
    );
    scratch.write("app.wat", component);
    assert_eq!(scratch.run("app.wat -q --invoke run").stderr, "");
    assert_eq!(scratch.stacks("app.pb.gz").total("alloc_space"), 50);
}

#[test]
fn the_memory_limit_holds_for_each_heap_and_not_for_the_logs() {
    let scratch = Scratch::new();
    scratch.run(&format!("{COMPOSED} {GREET} --max-memory 2MiB"));
    let line = format!(r#"{COMPOSED} --invoke 'greet("ab", 1000000)' --max-memory 2MiB"#);
    scratch.ends_with(134, &line);
    let run = &scratch.json("summary", "composed.pb.gz")["run"];
    assert_eq!(run["failed_allocations"][0]["bytes"], 2_000_000);
}

#[test]
fn cpu_samples_are_named_in_every_part() {
    let scratch = Scratch::new();
    let spinning = |name| {
        format!(
            r#"(core module ${name} (import "earlier" "run" (func $before)) {ALLOCATOR}
                 (func $spin_in_{name} (export "run") (local $left i32) (call $before)
                   (local.set $left (i32.const 300_000_000))
                   (loop (br_if 0 (local.tee $left (i32.sub (local.get $left) (i32.const 1)))))))"#
        )
    };
    scratch.write(
        "app.wat",
        chain(&(spinning("a") + &spinning("b")), &["a", "b"]),
    );
    scratch.run("cpu app.wat --invoke run");
    let folded = scratch.run("export app.cpu.pb.gz --format folded").stdout;
    assert_has(&folded, &["spin_in_b;spin_in_a ", "spin_in_b "]);
}
