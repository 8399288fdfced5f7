//! Each guest in `fixtures/why/` can run with its advice applied, which must save what was promised.

use serde_json::{Value, json};

use crate::support::Scratch;

/// The count and the bytes that the guest's own file allocates.
fn own_figures(summary: &Value) -> [i64; 2] {
    let sites = summary["sites"].as_array().unwrap().iter();
    let own = sites.filter(|site| site["file"].as_str().unwrap().contains("shop."));
    ["alloc_objects", "alloc_space"].map(|key| {
        own.clone()
            .map(|it| it["values"][key].as_i64().unwrap())
            .sum()
    })
}

fn advice_of(summary: &Value) -> &[Value] {
    summary["advice"].as_array().unwrap()
}

/// The kind and the line of each piece of advice.
fn kinds(summary: &Value) -> Value {
    let advice = advice_of(summary).iter();
    advice.map(|it| json!([it["kind"], it["line"]])).collect()
}

struct Outcome {
    kinds: Value,
    promised: [i64; 2],
    saved: [i64; 2],
}

#[track_caller]
fn apply(as_it_is: &str, advised: &str) -> Outcome {
    let scratch = Scratch::new();
    let [before, after] = [as_it_is, advised].map(|input| scratch.json("summary", input));
    assert_eq!(kinds(&after), json!([]), "{advised}");
    let savings = advice_of(&before).iter().map(|advice| &advice["saves"]);
    let (old, new) = (own_figures(&before), own_figures(&after));
    Outcome {
        kinds: kinds(&before),
        promised: ["objects", "bytes"]
            .map(|key| savings.clone().map(|it| it[key].as_i64().unwrap()).sum()),
        saved: [old[0] - new[0], old[1] - new[1]],
    }
}

#[test]
fn rust_saves_what_was_promised_for_a_chain_of_reallocs_and_for_a_loop() {
    for build in ["debug", "release"] {
        let run = |is_advised| format!("@why/rust-{build}.wasm --invoke run({is_advised})");
        let outcome = apply(&run(0), &run(1));
        assert_eq!(outcome.kinds, json!([["reuse", 44], ["reserve", 24]]));
        assert_eq!(outcome.saved, outcome.promised, "{build}");
    }
}

/// `shuffle` also replaces one block with another, and gets no advice.
#[test]
fn cpp_saves_what_was_promised_for_a_vector_that_is_copied() {
    for module in ["@why/cpp-O0.wasm", "@why/cpp-O2.wasm"] {
        let outcome = apply(module, &format!("{module} -- advised"));
        assert_eq!(outcome.kinds, json!([["reserve", 21]]));
        assert_eq!(outcome.saved, outcome.promised, "{module}");
    }
}

/// `serve` also makes `append` allocate, and gets no advice.
#[test]
fn go_saves_what_was_promised_though_its_frees_are_not_seen() {
    let outcome = apply("@why/go.wasm", "@why/go.wasm -- advised");
    assert_eq!(outcome.kinds, json!([["reserve", 21]]));
    assert_eq!(outcome.saved, outcome.promised);
}

/// The guest reserves a little less than the list had grown to.
#[test]
fn zig_saves_at_least_what_was_promised() {
    let run = |is_advised| format!("@why/zig-Debug.wasm --invoke run({is_advised})");
    let outcome = apply(&run(0), &run(1));
    assert_eq!(outcome.kinds, json!([["reserve", 11]]));
    assert_eq!(outcome.saved[0], outcome.promised[0]);
    assert!((0..256).contains(&(outcome.saved[1] - outcome.promised[1])));
}

#[test]
fn advice_keeps_to_the_filters_and_to_three_lines() {
    let scratch = Scratch::new();
    let focused = "@why/rust-release.wasm --invoke run(0) --focus load_orders";
    assert_eq!(
        kinds(&scratch.json("summary", focused)),
        json!([["reserve", 24]])
    );

    let many = "@native/c-exact-O0.wasm";
    assert!(advice_of(&scratch.json("summary", many)).len() > 3);
    let text = scratch.run(&format!("summary {many}")).stdout;
    assert_eq!(text.matches("Advice: ").count(), 3, "{text}");
}
