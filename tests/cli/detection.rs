//! How the allocator is found and proved, and how the user adds to it.

use serde_json::{Value, json};

use crate::support::{Scratch, assert_has};

const ARENA: &str = "@detection/arena.wasm --allocator auto \
                     --allocator 'malloc=arena_take(arena, size)'";
const POOL: &str = "@detection/arena.wasm --invoke pooled --allocator auto \
                    --allocator malloc=pool_take --allocator realloc=pool_grow";

/// The count and the bytes that were allocated, and then those that are live.
fn figures(summary: &Value) -> [i64; 4] {
    [
        "alloc_objects",
        "alloc_space",
        "inuse_objects",
        "inuse_space",
    ]
    .map(|sample_type| summary["totals"][sample_type].as_i64().unwrap())
}

#[track_caller]
fn exact(scratch: &Scratch, input: &str) -> Value {
    let summary = scratch.json("summary", input);
    assert_eq!(summary["run"]["warnings"], json!([]), "{input}");
    summary
}

#[track_caller]
fn only_warning(summary: &Value) -> &str {
    let warnings = summary["run"]["warnings"].as_array().unwrap();
    assert_eq!(warnings.len(), 1, "{warnings:?}");
    warnings[0].as_str().unwrap()
}

#[test]
fn a_wrapper_of_malloc_that_another_hook_calls_too_is_no_part_of_the_allocator() {
    let summary = exact(&Scratch::new(), "@detection/aligned.wasm");
    assert_eq!(summary["totals"]["alloc_objects"], 12);
    assert_eq!(summary["totals"]["alloc_space"], 1004);
}

#[test]
fn a_function_with_realloc_inlined_is_no_allocator_and_is_flagged_only_if_that_part_runs() {
    let scratch = Scratch::new();
    for (build, function) in [("stripped", "wasm-function["), ("named", "stack_push")] {
        let module = format!("@detection/stack-{build}.wasm");
        assert_eq!(figures(&exact(&scratch, &module)), [1, 12, 0, 0]);

        // Of 1,000 pushes, 10 reallocate.
        let summary = scratch.json("summary", &format!("{module} -- x"));
        assert!(figures(&summary)[0] <= 11, "{summary}");
        let inlined = format!("is inlined into {function}");
        assert_has(only_warning(&summary), &[&inlined, "For exact figures, "]);
    }
}

#[test]
fn an_inlined_count_of_bytes_is_no_copy_and_an_aligned_realloc_is_one_call() {
    let summary = exact(&Scratch::new(), "@detection/counted.wasm --invoke run");
    assert_eq!(figures(&summary), [106, 2400 + 4032, 1, 2048]);
    assert_eq!(summary["totals"]["peak_space"], 2048);
    assert_eq!(summary["totals"]["temp_objects"], 105);
}

#[test]
fn assemblyscript_without_names_has_the_figures_of_its_debug_build() {
    let scratch = Scratch::new();
    let named = exact(&scratch, "@native/as-exact.wasm");
    for build in [
        "detection/as-plain",
        "detection/as-small",
        "native/as-exact-release",
    ] {
        let stripped = exact(&scratch, &format!("@{build}.wasm"));
        assert_eq!(stripped["totals"], named["totals"], "{build}");
    }
    // This runtime frees no object. The figures are those of the same build with names.
    let stub = exact(&scratch, "@detection/as-stub.wasm");
    assert_eq!(figures(&stub), [344, 211_608, 320, 204_040]);
}

#[test]
fn a_rust_allocator_that_never_frees_has_no_live_figures_and_without_names_is_flagged() {
    let scratch = Scratch::new();
    let named = exact(&scratch, "@detection/bump-named.wasm --invoke run");
    assert_eq!(
        named["totals"],
        json!({"alloc_objects": 100, "alloc_space": 2400})
    );
    assert_has(
        &named["run"]["notes"].to_string(),
        &["never takes a block back"],
    );

    let stripped = scratch.json("summary", "@detection/bump-stripped.wasm --invoke run");
    assert_has(only_warning(&stripped), &["RUSTFLAGS="]);
}

#[test]
fn a_minified_export_can_be_named_as_its_glue_calls_it() {
    let inspection = Scratch::new().run("inspect @names/shop.wasm --allocator malloc=shop_alloc");
    assert_has(&inspection.stdout, &["found by --allocator"]);
}

#[test]
fn a_buffer_on_zigs_stack_is_no_heap() {
    let summary = exact(&Scratch::new(), "@detection/scratch.wasm --invoke run");
    assert_eq!(figures(&summary), [2, 96, 2, 96]);
}

#[test]
fn an_inlined_rust_allocator_is_told_the_flags_with_its_own_symbols() {
    let summary = Scratch::new().json("summary", "@matrix/rust-pool-release.wasm --invoke run");
    let module = std::fs::read(crate::fixtures::fixture("matrix/rust-pool-debug.wasm")).unwrap();
    let flag = regex::Regex::new(r"-force-attribute=(\w+):noinline").unwrap();
    let flags: Vec<_> = flag.captures_iter(only_warning(&summary)).collect();
    assert!(flags.len() >= 4);
    let in_module = flags.iter().filter(|flag| {
        let symbol = flag[1].as_bytes();
        module.windows(symbol.len()).any(|bytes| bytes == symbol)
    });
    assert!(in_module.count() >= 4);
}

#[test]
fn an_arena_shows_its_blocks_in_place_of_its_chunks_beside_the_rest_of_the_heap() {
    let scratch = Scratch::new();
    let chunks = exact(&scratch, "@detection/arena.wasm --invoke parse");
    assert_eq!(figures(&chunks), [5, 50 + 4 * 4104, 2, 50 + 4104]);

    let input = format!("{ARENA} --invoke parse");
    let blocks = exact(&scratch, &format!("{input} --verify"));
    assert_eq!(figures(&blocks), [104, 10_350, 4, 350]);
    assert_eq!(blocks["totals"]["peak_space"], 10_050);
    assert_eq!(blocks["run"]["verified"], true);
    let stacks = scratch.stacks(&input);
    stacks.assert_bytes(&[("parse", 50), ("parse;fill", 10_300)]);
}

#[test]
fn named_functions_without_auto_are_all_that_is_recorded() {
    let input = "@detection/arena.wasm --invoke parse --allocator 'malloc=arena_take(_, size)'";
    let totals = &exact(&Scratch::new(), input)["totals"];
    assert_eq!(
        totals,
        &json!({"alloc_objects": 103, "alloc_space": 10_300})
    );
}

#[test]
fn an_unseen_reset_is_flagged_and_a_named_one_frees_its_own_arena_alone() {
    let scratch = Scratch::new();
    let input = format!("{ARENA} --invoke frames");
    let unseen = scratch.json("summary", &input);
    assert_has(
        only_warning(&unseen),
        &["180 blocks", "'reset=FUNCTION(arena)'"],
    );

    let reset = "--allocator 'reset=arena_clear(arena)'";
    for input in [input.clone(), input.replace("--allocator auto", "")] {
        let summary = exact(&scratch, &format!("{input} {reset}"));
        assert_eq!(figures(&summary), [202, 20_200, 2, 200]);
        assert_eq!(summary["totals"]["peak_space"], 2200);
    }
    scratch.refuses(
        &format!("{input} --allocator 'reset=arena_clear(_)'"),
        &["only one says which arena"],
    );
}

#[test]
fn a_pool_may_be_given_its_memory_and_pass_large_blocks_on() {
    let scratch = Scratch::new();
    let input = format!("{POOL} --allocator free=pool_give");
    let summary = exact(&scratch, &format!("{input} --verify"));
    assert_eq!(figures(&summary), [7, 4816, 1, 500]);
    assert_eq!(summary["totals"]["peak_space"], 3030);
    assert_has(
        only_warning(&scratch.json("summary", POOL)),
        &["'free=FUNCTION"],
    );
}

#[test]
fn auto_alone_changes_nothing_and_cannot_add_to_go() {
    let scratch = Scratch::new();
    let plain = "@detection/arena.wasm --invoke parse";
    let with_auto = exact(&scratch, &format!("{plain} --allocator auto"));
    assert_eq!(with_auto["totals"], exact(&scratch, plain)["totals"]);
    scratch.refuses(
        "@native/go-exact.wasm --allocator auto --allocator malloc=9",
        &["cannot add functions to Go's allocator"],
    );
}
