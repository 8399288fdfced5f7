//! Stacks that go on into the JavaScript that has called the guest.

use std::fs;

use serde_json::{Value, json};

use crate::exec::program;
use crate::fixtures::fixture;
use crate::support::{Scratch, assert_has};

/// Copies one of the packages in fixtures/js/ to a folder of the scratch folder.
pub fn copy_package(scratch: &Scratch, package: &str, to: &str) {
    for entry in fs::read_dir(fixture(&format!("js/{package}"))).unwrap() {
        let entry = entry.unwrap();
        let name = entry.file_name().into_string().unwrap();
        scratch.write(&format!("{to}/{name}"), fs::read(entry.path()).unwrap());
    }
}

/// A scratch folder with the stripped wasm-bindgen package in `pkg/`, and a script that uses it.
/// A `Board` takes 28 bytes and the square of its side, and a `Row` 24 bytes and the side.
pub fn board_app(script: &str) -> Scratch {
    let scratch = Scratch::new();
    copy_package(&scratch, "board-nodejs", "pkg");
    let start = r#"const { Board, lose, start_drawing } = require("./pkg/board.js");"#;
    scratch.write("app.cjs", format!("{start}\n{script}"));
    scratch
}

/// As [`board_app`], for the minified embind package, which the script has as `m`.
pub fn scene_app(script: &str) -> Scratch {
    let scratch = Scratch::new();
    copy_package(&scratch, "scene", "pkg");
    let start = r#"require("./pkg/scene.cjs")().then(async (m) => {"#;
    scratch.write("app.cjs", format!("{start}\n{script}\n}});"));
    scratch
}

/// The last part of a row's file, with its line.
pub fn place(row: &Value) -> String {
    let file = row["file"].as_str().unwrap().rsplit('/').next().unwrap();
    format!("{file}:{}", row["line"])
}

/// The place and the allocated bytes of each row.
fn bytes_by_place(summary: &Value) -> Value {
    let rows = summary["sites"].as_array().unwrap().iter();
    rows.map(|row| json!([place(row), row["values"]["alloc_space"]]))
        .collect()
}

#[test]
#[ignore = "needs node"]
fn javascript_and_wasm_take_turns_on_a_stack_through_callbacks_traps_and_tables() {
    let scratch = program(
        r#"const guest = load();
        function inner() { guest.work(700); }
        function middle() { host = inner; guest.calls_host(); }
        function outer() { host = middle; guest.calls_host(); }
        function trapping() { try { guest.traps(); } catch {} }
        function throughTable() { guest.table.get(0)(); }
        outer(); trapping(); throughTable();"#,
    );
    scratch.run("exec -- node app.cjs");
    let stacks = scratch.stacks("app.pb.gz").folded("alloc_space");
    let shortened: Vec<_> = stacks
        .iter()
        .map(|(stack, bytes)| {
            (
                stack
                    .replace("[anonymous];", "")
                    .replace("host;host", "host"),
                *bytes,
            )
        })
        .collect();
    let once = "outer;calls_host";
    let twice = format!("{once};asks;host;middle;calls_host");
    let expected = [
        (format!("{once};asks"), 20),
        (format!("{twice};asks"), 20),
        (format!("{twice};asks;host;inner;work"), 700),
        (format!("{twice};work"), 10),
        (format!("{once};work"), 10),
        ("throughTable;in_table;work".to_owned(), 7),
        ("trapping;traps;fails".to_owned(), 500),
        ("trapping;traps;work".to_owned(), 0),
    ];
    assert_eq!(shortened, expected);
}

#[test]
#[ignore = "needs node"]
fn a_stripped_package_is_charged_to_the_users_lines_and_not_to_its_glue() {
    let scratch = board_app(
        "const board = new Board(10);
        board.each_row({ visit(index) { board.row(index).free(); } });",
    );
    let summary = scratch.json("summary", "--save app.pb.gz -- node app.cjs");
    let expected = json!([["app.cjs:3", 340], ["app.cjs:2", 128]]);
    assert_eq!(bytes_by_place(&summary), expected);
    assert_eq!(summary["sites"][0]["function"], "visit");
    assert_eq!(summary["sites"][1]["via"], "new Board");

    let callers = scratch.json("summary", "app.pb.gz --by caller");
    assert_eq!(callers["sites"][0]["function"], "app.cjs:3");
    let without = scratch.json("summary", "--no-js-stacks --by caller -- node app.cjs");
    assert_eq!(without["sites"][0]["function"], "[none]");
    assert_eq!(without["totals"], summary["totals"]);
}

#[test]
#[ignore = "needs node"]
fn a_module_with_names_is_the_users_code_unless_it_comes_from_a_package() {
    let scratch = program("require('library').run();");
    let library = "const bytes = require('node:fs').readFileSync(`${__dirname}/guest.wasm`);
        const { work } = new WebAssembly.Instance(new WebAssembly.Module(bytes), { env: { host() {} } }).exports;
        exports.run = () => work(9);";
    let guest = fs::read(scratch.path("guest.wasm")).unwrap();
    for folder in ["node_modules/library", "own"] {
        scratch.write(&format!("{folder}/index.js"), library);
        scratch.write(&format!("{folder}/guest.wasm"), &guest);
    }
    let packaged = scratch.json("summary", "-- node app.cjs");
    assert_eq!(bytes_by_place(&packaged), json!([["app.cjs:7", 9]]));

    scratch.write("own.cjs", "require('./own').run();");
    let own = scratch.json("summary", "--save own.pb.gz -- node own.cjs");
    assert_eq!(own["sites"][0]["function"], "work");
    let callers = scratch.json("summary", "own.pb.gz --by caller");
    assert_eq!(callers["sites"][0]["function"], "own/index.js:3");
}

#[test]
#[ignore = "needs node"]
fn calls_through_embinds_table_and_its_exception_glue_have_their_lines() {
    let scratch = scene_app(
        "const scene = new m.Scene();
        scene.add(30000);
        scene.each(3, function visit() {
          new m.Texture().delete();
        });",
    );
    let summary = scratch.json("summary", "-- node app.cjs");
    let live_at = |line: &str| {
        let mut rows = summary["sites"].as_array().unwrap().iter();
        rows.find(|row| place(row) == line).unwrap().clone()
    };
    // Each of the 30,000 calls inside goes through the glue, and none is taken for a new caller.
    assert_eq!(live_at("app.cjs:3")["values"]["inuse_space"], 2_000_000);
    assert!(!summary.to_string().contains("not captured"));
    assert_eq!(live_at("app.cjs:5")["via"], "new Texture");
}

#[test]
#[ignore = "needs node"]
fn a_line_that_awaits_a_package_is_on_the_stack() {
    let scratch = program("const guest = load();\nawait require('library').later(guest);");
    scratch.write(
        "node_modules/library/index.js",
        "exports.later = async (guest) => { await null; guest.work(9); };",
    );
    let callers = scratch.json("summary", "--by caller -- node app.cjs");
    assert_eq!(bytes_by_place(&callers), json!([["app.cjs:8", 9]]));
}

#[test]
#[ignore = "needs node"]
fn a_source_map_leads_to_typescript_and_tells_the_glue_in_a_bundle_apart() {
    let scratch = program("");
    let bundle = "const bytes = require('node:fs').readFileSync('guest.wasm');
        const { work } = new WebAssembly.Instance(new WebAssembly.Module(bytes), { env: { host() {} } }).exports;
        function glue() { work(9); } // __wbindgen_ __destroy_into_raw
        glue();";
    scratch.write("dist/bare.cjs", bundle);
    let bare = scratch.json("summary", "--by caller -- node dist/bare.cjs");
    assert_eq!(bare["sites"][0]["function"], "[none]");

    // The third line is the glue's first, and the fourth is line 42 of the user's file.
    let map = json!({
        "version": 3,
        "sources": ["../pkg/glue.js", "../src/main.ts"],
        "sourcesContent": ["__wbindgen_ __destroy_into_raw", ""],
        "names": [],
        "mappings": ";;AAAA;ACyCA",
    });
    scratch.write("dist/app.map", map.to_string());
    scratch.write(
        "dist/app.cjs",
        format!("{bundle}\n//# sourceMappingURL=app.map"),
    );
    let mapped = scratch.json("summary", "--by caller -- node dist/app.cjs");
    assert_eq!(mapped["sites"][0]["function"], "src/main.ts:42");

    scratch.write("dist/app.map", "{");
    let damaged = scratch.json("summary", "-- node dist/app.cjs");
    assert_has(
        &damaged["run"]["notes"].to_string(),
        &["app.cjs cannot be used"],
    );
}

#[test]
#[ignore = "needs node"]
fn lines_that_a_loader_has_moved_are_doubted() {
    let scratch = program("");
    scratch.write(
        "loader.mjs",
        r#"import { registerHooks } from "node:module";
        registerHooks({ load(url, context, next) {
          const loaded = next(url, context);
          return url.endsWith("app.mjs") ? { ...loaded, source: `\n\n\n${loaded.source}` } : loaded;
        } });"#,
    );
    scratch.write(
        "app.mjs",
        r#"import { readFileSync } from "node:fs";
        const { instance } = await WebAssembly.instantiate(readFileSync("guest.wasm"), { env: { host() {} } });
        instance.exports.work(9);"#,
    );
    let notes = |flags: &str| {
        scratch.json("summary", &format!("-- node {flags} app.mjs"))["run"]["notes"].to_string()
    };
    assert_has(&notes("--import ./loader.mjs"), &["a loader has changed"]);
    assert!(!notes("").contains("loader"));
}

#[test]
#[ignore = "needs node"]
fn a_tight_loop_is_sampled_with_exact_totals_and_hides_no_other_call() {
    let scratch = program(
        "const guest = load();
        function hot() { guest.work(1); }
        for (let i = 0; i < 60000; i++) { hot(); if (i % 1000 === 0) guest.table.get(0)(); }",
    );
    let sampled = scratch.json("summary", "--by caller --save app.pb.gz -- node app.cjs");
    assert_eq!(sampled["totals"]["alloc_space"], 60_420);
    assert_eq!(sampled["sites"][0]["function"], "[JavaScript not captured]");
    assert_has(
        &bytes_by_place(&sampled).to_string(),
        &[r#"["app.cjs:9",420]"#],
    );
    assert_has(&sampled["run"]["notes"].to_string(), &["--all-js-stacks"]);
    scratch.write(
        "memprofile.toml",
        "[[site]]\nmatch = '^hot$'\nbytes = 50000",
    );
    scratch.refuses("check app.pb.gz", &["cannot be vouched for"]);

    let whole = scratch.json("summary", "--by caller --all-js-stacks -- node app.cjs");
    let expected = json!([["app.cjs:8", 60_000], ["app.cjs:9", 420]]);
    assert_eq!(bytes_by_place(&whole), expected);
}

#[test]
#[ignore = "needs node"]
fn a_guest_that_allocates_with_the_stack_nearly_used_up_is_counted() {
    let scratch = program(
        "const guest = load();
        let calls = 0;
        function dive() { try { dive(); } catch {} if (calls < 300) { guest.work(5); calls++; } }
        dive();
        console.log(calls);",
    );
    let output = scratch.run("exec -q -- node app.cjs");
    assert_eq!((&*output.stdout, &*output.stderr), ("300\n", ""));
    let total = scratch.stacks("app.pb.gz").total("alloc_space");
    // A call that overflows after its first allocation is made again.
    assert!(total >= 1500 && total % 5 == 0, "{total}");
}
