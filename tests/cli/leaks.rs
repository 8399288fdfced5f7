//! What is lost, who holds the rest, and what each call leaves behind.

use serde_json::{Value, json};

use crate::support::{Scratch, assert_has};
use crate::symbols::stripped;

const CLASSES: [&str; 4] = [
    "definitely_lost",
    "indirectly_lost",
    "possibly_lost",
    "still_reachable",
];

fn bytes_by_class(leaks: &Value) -> [i64; 4] {
    CLASSES.map(|class| leaks["classes"][class]["bytes"].as_i64().unwrap())
}

fn entry<'a>(list: &'a Value, key: &str, wanted: &str) -> &'a Value {
    list.as_array()
        .unwrap()
        .iter()
        .find(|entry| entry[key] == wanted)
        .unwrap_or_else(|| panic!("no {wanted} in {list:#}"))
}

#[test]
fn the_classes_are_valgrinds_with_or_without_names_and_from_a_saved_profile() {
    let scratch = Scratch::new();
    scratch.write("bare.wasm", stripped("native/c-leaks-O0.wasm"));
    assert_has(
        &scratch
            .run("@native/c-leaks-O0.wasm --leaks -o p.pb.gz")
            .stderr,
        &["Definitely lost: 224 B", "memprofile leaks p.pb.gz"],
    );
    for input in ["p.pb.gz", "bare.wasm", "@formats/profile-v1-leaks.pb.gz"] {
        assert_eq!(
            bytes_by_class(&scratch.json("leaks", input)),
            [224, 256, 400, 736],
            "{input}"
        );
    }
    assert_has(&scratch.run("leaks bare.wasm").stdout, &["static at 0x"]);
    scratch.refuses("leaks @formats/profile-v1.pb.gz", &["--leaks"]);
    scratch.refuses(
        "leaks @wat/gc-try-table.wat",
        &["leaks cannot be found", "collector"],
    );
}

#[test]
fn every_holder_is_named_and_what_two_hold_is_retained_by_neither() {
    let leaks = Scratch::new().json("leaks", "@native/c-leaks-O0.wasm");
    assert_eq!(
        entry(&leaks["sites"], "function", "keep_shared")["held_by"],
        json!(["owner_a", "owner_b"])
    );
    let root = |name| entry(&leaks["roots"], "name", name);
    assert_eq!(
        [
            &root("owner_a")["retained"]["bytes"],
            &root("owner_a")["reached"]["bytes"],
            &root("chain_root")["retained"]["bytes"]
        ],
        [0, 256, 480]
    );
    let free = &leaks["invalid_free_stacks"][0];
    assert_eq!(
        (
            &free["kind"],
            &free["stack"][0]["line"],
            &free["stack"][1]["function"]
        ),
        (&json!("double"), &json!(68), &json!("main"))
    );
}

#[test]
fn a_rust_static_holds_a_folded_chain_and_each_call_leaves_the_same() {
    let scratch = Scratch::new();
    let leaks = scratch.json("leaks", "@rust/cache.wasm --invoke step --iterations 10");
    assert_eq!(
        (bytes_by_class(&leaks), &leaks["growth_per_iteration"]),
        ([560, 560, 0, 10520], &json!({"objects": 4, "bytes": 1164}))
    );
    let path = entry(&leaks["roots"], "name", "cache::NEWEST")["path"]
        .as_array()
        .unwrap()
        .iter();
    let path: Vec<_> = path
        .map(|step| json!([step["depth"], step["function"], step["objects"]]))
        .collect();
    assert_eq!(
        path,
        [
            json!([0, "cache::remember", 10]),
            json!([1, "cache::make_payload", 10])
        ]
    );
    let text = scratch
        .run("leaks @rust/cache.wasm --invoke step --warmup 2 --format markdown")
        .stdout;
    assert_has(
        &text,
        &[
            "**Live bytes climb:** each call leaves 1.1 KiB in 4 blocks",
            "`cache::NEWEST`",
        ],
    );
}

#[test]
fn other_toolchains_heaps_are_scanned() {
    let scratch = Scratch::new();
    for (module, expected) in [
        ("moonbit/leak.wasm", [0, 0, 0, 692_388]),
        ("native/as-exact.wasm", [88, 0, 0, 468]),
        ("native/zig-exact-Debug.wasm", [72, 0, 0, 2560]),
        ("rust/exact-release.wasm", [7000, 0, 0, 0]),
        ("wat/memory64.wat", [40, 0, 0, 0]),
    ] {
        assert_eq!(
            bytes_by_class(&scratch.json("leaks", &format!("@{module}"))),
            expected,
            "{module}"
        );
    }
    let component = scratch.json("leaks", "@rust/exact-component.wasm");
    assert_eq!(
        entry(&component["sites"], "function", "exact::leaked")["class"],
        "definitely_lost"
    );
    assert_has(
        &scratch.run("leaks @native/as-exact.wasm").stderr,
        &["warning: the heap is garbage-collected"],
    );
}

#[test]
fn the_stack_in_use_is_a_root_and_dead_stack_is_not_even_when_the_guest_is_stopped() {
    let scratch = Scratch::new();
    let module = r#"(module (memory 1)
      (global $__stack_pointer (mut i32) (i32.const 4096)) (global $top (mut i32) (i32.const 8192))
      (func $malloc (param i32) (result i32) (global.get $top) (global.set $top (i32.add (global.get $top) (i32.const 1024))))
      (func $push (param i32)
        (global.set $__stack_pointer (i32.sub (global.get $__stack_pointer) (i32.const 16)))
        (i32.store (global.get $__stack_pointer) (call $malloc (local.get 0))))
      (func (export "_start")
        (call $push (i32.const 10)) (call $push (i32.const 200))
        (global.set $__stack_pointer (i32.const 4080))
        (loop (br 0))))"#;
    scratch.write("app.wat", module);
    let leaks = scratch.json("leaks", "app.wat --timeout 500ms");
    assert_eq!(
        (bytes_by_class(&leaks), &leaks["roots"][0]["name"]),
        ([200, 0, 0, 10], &json!("the stack"))
    );
    assert_has(&leaks["caveats"].to_string(), &["wasm locals"]);
}

#[test]
fn a_cache_that_levels_off_a_spike_and_an_allocator_that_does_not_reuse_are_told_apart() {
    let scratch = Scratch::new();
    scratch.guest(
        "",
        r#"(global $calls (mut i32) (i32.const 0))
           (func (export "cache") (local $slot i32)
             (local.set $slot (i32.shl (i32.and (global.get $calls) (i32.const 7)) (i32.const 2)))
             (global.set $calls (i32.add (global.get $calls) (i32.const 1)))
             (call $free (i32.load (local.get $slot)))
             (i32.store (local.get $slot) (call $malloc (i32.const 16))))
           (func (export "scratch") (param i32) (call $free (call $malloc (local.get 0))))"#,
    );
    let diagnosis =
        |flags| scratch.json("leaks", &format!("guest.wat --invoke {flags}"))["diagnosis"].clone();
    assert_eq!(diagnosis("cache --iterations 4"), json!(["growth"]));
    assert_eq!(diagnosis("cache --iterations 12"), json!([]));
    assert_eq!(diagnosis("cache --warmup 8 --iterations 4"), json!([]));
    assert_eq!(diagnosis("scratch(1000000)"), json!(["spike"]));
    assert_eq!(
        diagnosis("scratch(1000) --iterations 500"),
        json!(["no_reuse"])
    );
    assert_has(
        &scratch
            .run("leaks guest.wat --invoke cache --iterations 40")
            .stdout,
        &["Live bytes level off: they rose by 128 B", "levels off"],
    );
}

#[test]
fn budgets_limit_what_is_lost_and_growth_and_known_sites_can_be_suppressed() {
    let scratch = Scratch::new();
    for (status, budget) in [
        (0, "[total]\nlost = 1120\ngrowth = 1164"),
        (1, "[total]\nlost = 1119"),
        (1, "[total]\ngrowth = 1163"),
        (1, "[[site]]\nmatch = 'remember'\ngrowth = 27"),
        (
            0,
            "[total]\nlost = 0\ngrowth = 1052\n[[suppress]]\nmatch = 'lose_cycle'",
        ),
        (
            2,
            "[total]\nlost = 0\n[[suppress]]\nmatch = 'lose_cycle'\nlost = 5",
        ),
    ] {
        scratch.write("memprofile.toml", budget);
        scratch.ends_with(
            status,
            "check @rust/cache.wasm --invoke step --iterations 10",
        );
    }
    scratch.write("memprofile.toml", "[total]\ngrowth = 0");
    scratch.refuses("check @rust/cache.wasm --invoke step", &["--iterations"]);
}

#[test]
fn what_the_runtime_keeps_is_not_lost() {
    let scratch = Scratch::new();
    for (input, holder) in [
        ("@native/c-deep.wasm", "the C library's argv"),
        ("@rust/concat-component.wasm", "[WASI preview 1 adapter]"),
    ] {
        let leaks = scratch.json("leaks", &format!("{input} -- 10"));
        assert_eq!(
            (&bytes_by_class(&leaks)[..3], &leaks["roots"][0]["name"]),
            (&[0; 3][..], &json!(holder))
        );
    }
}
