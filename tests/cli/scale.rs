//! How sites grow with the input.

use serde_json::json;

use crate::support::{Scratch, assert_has};

const CONCAT: &str = "@rust/concat.wasm --sizes 1k,250,500";

#[test]
fn each_line_gets_its_exponent_and_the_quadratic_one_its_forecast() {
    let scratch = Scratch::new();
    let scale = scratch.json("scale", &format!("{CONCAT} -- {{n}}"));
    let site = |line| {
        scale["sites"]
            .as_array()
            .unwrap()
            .iter()
            .find(|site| site["line"] == line)
            .unwrap()
    };
    assert_eq!(
        [15, 25, 34].map(|line| site(line)["exponents"]["alloc_space"]
            .as_f64()
            .unwrap()
            .round()),
        [2.0, 1.0, 0.0]
    );
    assert_eq!(
        (
            &scale["sizes"],
            &site(25)["fits"]["alloc_space"]["projected"]
        ),
        (&json!([250, 500, 1000]), &json!(160_000.0))
    );
    let forecast = |figures: &serde_json::Value| {
        figures["fits"]["alloc_space"]["projected"]
            .as_f64()
            .unwrap()
    };
    let sites = scale["sites"].as_array().unwrap();
    assert!(
        (forecast(&scale["total"]) - sites.iter().map(forecast).sum::<f64>()).abs()
            <= sites.len() as f64
    );
    let text = scratch
        .run(&format!("scale {CONCAT} --format markdown -- {{n}}"))
        .stdout;
    assert_has(
        &text,
        &[
            "**1 site grows faster than the input**",
            "concat.rs:15",
            "to about 2.2 GiB at n = 10000",
        ],
    );
}

#[test]
fn the_gate_fails_on_a_site_or_on_the_instructions() {
    let scratch = Scratch::new();
    scratch.ends_with(1, &format!("scale {CONCAT} --max-exponent 1.5 -- {{n}}"));
    scratch.run(&format!("scale {CONCAT} --max-exponent 2 -- {{n}}"));
    scratch.guest(
        "",
        r#"(func (export "work") (param $n i32)
             (drop (call $malloc (local.get $n)))
             (local.set $n (i32.mul (local.get $n) (local.get $n)))
             (loop (br_if 0 (local.tee $n (i32.sub (local.get $n) (i32.const 1))))))"#,
    );
    let text = scratch
        .ends_with(
            1,
            "scale guest.wat --sizes 100,200,400 --invoke 'work({n})' --max-exponent 1",
        )
        .stdout;
    assert_has(
        &text,
        &["The instructions grow faster", "instructions as n^2.00"],
    );
}

#[test]
fn too_few_sizes_a_missing_placeholder_or_a_failed_run_is_refused() {
    let scratch = Scratch::new();
    scratch.refuses(
        "scale @rust/concat.wasm --sizes 10,20,20 -- {n}",
        &["3 different sizes"],
    );
    scratch.refuses(
        "scale @rust/concat.wasm --sizes 10,11,12 -- {n}",
        &["too close"],
    );
    scratch.refuses(&format!("scale {CONCAT} -- 5"), &["{n}"]);
    scratch.refuses(
        "scale @native/c-crash-O2.wasm --sizes 1,2,4 -- trap {n}",
        &["at size 1", "c-crash-O2.wasm", "trapped"],
    );
}
