//! Other viewers' formats, the trace, and the page as a file. tests/js/report.test.js opens the page.

use serde_json::{Value, json};

use crate::support::{Scratch, assert_has};

fn exported(scratch: &Scratch, rest: &str) -> Value {
    serde_json::from_str(&scratch.run(&format!("export {rest}")).stdout).unwrap()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

#[test]
fn folded_stacks_have_one_line_each_and_keep_the_total() {
    let scratch = Scratch::new();
    let functions = r#"
      (func $"fill<[u8; 4]>\n" (drop (call $malloc (i32.const 5))) (call $free (call $malloc (i32.const 6))))
      (func $main (export "_start") (call $"fill<[u8; 4]>\n") (drop (call $malloc (i32.const 100))))"#;
    scratch.guest("", functions);
    assert_eq!(
        scratch.run("export guest.wat --format folded").stdout,
        "main 100\nmain;fill<[u8, 4]>\\n 11\n"
    );
    assert_eq!(
        scratch
            .run("export guest.wat --format folded --metric live --focus fill")
            .stdout,
        "main;fill<[u8, 4]>\\n 5\n"
    );
    scratch.refuses(
        "export guest.wat --format folded --metric size",
        &["guest.wat", "bytes"],
    );
    let phases = scratch
        .run("export @native/c-phases.wasm --format folded --at parse --phase load")
        .stdout;
    assert!(
        phases.starts_with("load;") && phases.ends_with("main;load;new_row 1000000\n"),
        "{phases}"
    );
}

#[test]
fn speedscope_gets_a_profile_for_each_metric() {
    let scratch = Scratch::new();
    let file = exported(&scratch, "@native/c-exact-O2.wasm --format speedscope");
    let (first, frames) = (&file["profiles"][0], list(&file["shared"]["frames"]));
    assert_eq!(
        file["$schema"],
        "https://www.speedscope.app/file-format-schema.json"
    );
    assert_eq!(
        json!([
            first["type"],
            first["unit"],
            first["endValue"],
            list(&file["profiles"]).len()
        ]),
        json!(["sampled", "bytes", 1_100_134, 7])
    );
    let weights: Vec<_> = list(&first["weights"])
        .iter()
        .map(|weight| weight.as_i64().unwrap())
        .collect();
    assert_eq!(
        (weights.iter().sum::<i64>(), weights.len()),
        (1_100_134, list(&first["samples"]).len())
    );
    let largest = list(
        &first["samples"][weights
            .iter()
            .position(|&weight| weight == 1 << 20)
            .unwrap()],
    );
    assert_eq!(
        frames[largest.last().unwrap().as_u64().unwrap() as usize]["name"],
        "make_peak"
    );
    let one = exported(
        &scratch,
        "@native/c-exact-O2.wasm --format speedscope --metric count",
    );
    assert_eq!(
        json!([list(&one["profiles"]).len(), one["profiles"][0]["unit"]]),
        json!([1, "none"])
    );
}

#[test]
fn dhat_has_its_mandatory_fields_and_leaves_out_what_is_not_seen() {
    let scratch = Scratch::new();
    let file = exported(&scratch, "@native/c-exact-O2.wasm --format dhat");
    for key in [
        "dhatFileVersion",
        "mode",
        "verb",
        "bklt",
        "bkacc",
        "tu",
        "Mtu",
        "tuth",
        "cmd",
        "pid",
        "te",
        "tg",
    ] {
        assert!(!file[key].is_null(), "{key}");
    }
    let sum = |key: &str| {
        list(&file["pps"])
            .iter()
            .map(|point| point[key].as_i64().unwrap())
            .sum::<i64>()
    };
    assert_eq!(
        ["tb", "gb", "eb", "ebk"].map(sum),
        [1_100_134, 1_048_664, 2648, 6]
    );
    let peak = list(&file["pps"])
        .iter()
        .find(|point| point["mb"] == 1 << 20)
        .unwrap();
    assert_has(
        file["ftbl"][peak["fs"][0].as_u64().unwrap() as usize]
            .as_str()
            .unwrap(),
        &[": make_peak (", "exact.c:"],
    );

    let collected = exported(&scratch, "@moonbit/hostio.gc.wasm --format dhat");
    assert_eq!(
        json!([
            collected["bklt"],
            collected["tg"],
            collected["pps"][0]["eb"]
        ]),
        json!([false, null, null])
    );
}

#[test]
fn the_trace_has_the_phases_and_the_exact_peak_in_a_bounded_size() {
    let scratch = Scratch::new();
    let events = |module: &str| {
        let peak = scratch.json("summary", &format!("{module} --trace-out t.json"))["totals"]["peak_space"].clone();
        let trace: Value = serde_json::from_str(&scratch.read("t.json")).unwrap();
        let events = list(&trace["traceEvents"]).to_vec();
        let highest = events
            .iter()
            .filter(|event| event["name"] == "highest live")
            .map(|event| event["args"]["bytes"].as_u64());
        assert_eq!(highest.max().unwrap(), peak.as_u64());
        events
    };
    let spans: Vec<_> = events("@native/c-phases.wasm")
        .into_iter()
        .filter(|event| event["ph"] == "X")
        .collect();
    assert_eq!(
        spans[1..]
            .iter()
            .map(|span| span["name"].clone())
            .collect::<Value>(),
        json!(["load", "parse", "layout"])
    );
    assert_eq!(
        spans[1]["ts"].as_u64().unwrap() + spans[1]["dur"].as_u64().unwrap(),
        spans[2]["ts"]
    );
    assert!((100..3100).contains(&events("@moonbit/markup_after.wasm").len()));
}

#[test]
fn the_page_holds_source_lines_only_from_source_files() {
    let scratch = Scratch::new();
    scratch.run("report @native/c-phases.wasm");
    assert_has(
        &scratch.read("c-phases.html"),
        &[
            "return calloc(size, 1);",
            "[0,0],[0,0],[0,0],[2,14],[0,0],[0,0],[20000,960000]",
        ],
    );
    scratch.run("report @native/c-phases.wasm --no-source");
    assert!(!scratch.read("c-phases.html").contains("calloc(size"));

    let renamed = std::fs::read(crate::fixtures::fixture("native/c-phases.wasm")).unwrap();
    scratch.write(
        "guest.wasm",
        regex::bytes::Regex::new("phases.c")
            .unwrap()
            .replace_all(&renamed, b"secret.x"),
    );
    scratch.write("src/secret.x", "password\n".repeat(50));
    scratch.run("report guest.wasm -o page.html");
    assert!(
        scratch.read("page.html").contains("secret.x")
            && !scratch.read("page.html").contains("password")
    );
}
