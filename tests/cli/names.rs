//! Which function a block is charged to, and what that function is called.

use std::fs;

use serde_json::Value;

use crate::fixtures::fixture;
use crate::support::{Scratch, assert_has};
use crate::symbols::{stripped, with_sections};

/// Each site as `function file:line xCOUNT`, sorted.
fn sites(summary: &Value) -> Vec<String> {
    let mut sites = Vec::new();
    for site in summary["sites"].as_array().unwrap() {
        let file = site["file"].as_str().unwrap().rsplit('/').next().unwrap();
        let function = site["function"].as_str().unwrap();
        let count = &site["values"]["alloc_objects"];
        sites.push(format!("{function} {file}:{} x{count}", site["line"]));
    }
    sites.sort();
    sites
}

fn notes(summary: &Value) -> String {
    summary["run"]["notes"].to_string()
}

/// Copies files of fixtures/names/ to the same paths in the scratch folder.
fn copy(scratch: &Scratch, names: &[&str]) {
    for name in names {
        scratch.write(name, fs::read(fixture(&format!("names/{name}"))).unwrap());
    }
}

#[test]
fn a_derived_method_and_a_vendored_crate_are_passed_over_and_a_written_method_is_not() {
    let scratch = Scratch::new();
    for module in ["derives-debug", "derives-lines", "derives-release"] {
        let summary = scratch.json("summary", &format!("@names/{module}.wasm --invoke run"));
        let mut lines: Vec<_> = sites(&summary)
            .iter()
            .map(|site| site.rsplit_once(" derives.rs:").unwrap().1.to_owned())
            .collect();
        lines.sort();
        let expected = [
            "22 x1", "23 x1", "32 x1", "38 x2", "39 x2", "42 x2", "44 x1", "45 x1", "47 x1",
        ];
        assert_eq!(lines, expected, "{module}");
    }
}

#[test]
fn the_helpers_of_operator_new_are_passed_over_by_name() {
    let scratch = Scratch::new();
    scratch.guest(
        "",
        r#"(func $_ZL17operator_new_implm (param i32) (result i32) (call $malloc (local.get 0)))
           (func $_Znwm (param i32) (result i32) (call $_ZL17operator_new_implm (local.get 0)))
           (func $main (export "_start") (drop (call $_Znwm (i32.const 8))))"#,
    );
    assert_eq!(sites(&scratch.json("summary", "guest.wat")), ["main :0 x1"]);
}

#[test]
fn a_block_that_the_host_asks_for_belongs_to_the_export_that_it_called() {
    let scratch = Scratch::new();
    scratch.guest(
        "",
        r#"(func $alloc::alloc::alloc (param i32) (result i32) (call $malloc (local.get 0)))
           (func (export "__wbindgen_malloc") (param i32) (result i32)
             (call $alloc::alloc::alloc (local.get 0)))
           (func (export "cabi_realloc") (param i32) (result i32) (call 5 (local.get 0)))
           (func (param i32) (result i32) (call $malloc (i32.add (local.get 0) (i32.const 8))))
           (export "allocate" (func $malloc))"#,
    );
    for export in ["__wbindgen_malloc", "cabi_realloc", "allocate"] {
        let summary = scratch.json("summary", &format!("guest.wat --invoke {export}(8)"));
        assert_eq!(sites(&summary), [format!("{export} :0 x1")]);
    }
}

#[test]
fn an_export_that_is_named_as_an_allocator_is_passed_over_with_its_nameless_layers() {
    let scratch = Scratch::new();
    scratch.guest(
        "",
        r#"(func (param i32) (result i32) (call $malloc (i32.add (local.get 0) (i32.const 8))))
           (func (export "App_Malloc") (param i32) (result i32) (call 2 (local.get 0)))
           (func (export "load") (drop (call 3 (i32.const 8))))"#,
    );
    let summary = scratch.json("summary", "guest.wat --invoke load");
    assert_eq!(sites(&summary), ["load :0 x1"]);
    assert_eq!(summary["sites"][0]["via"], "App_Malloc");
}

#[test]
fn a_function_with_no_name_takes_its_exports() {
    let scratch = Scratch::new();
    scratch.write("app.wasm", stripped("names/twins-rust.wasm"));
    let stacks = scratch.stacks("app.wasm --invoke run");
    assert!(!stacks.all.is_empty());
    for (frames, _) in &stacks.all {
        assert_eq!(frames.last().unwrap().function, "run");
    }
}

#[test]
#[ignore = "needs Node"]
fn minified_exports_take_their_names_from_this_builds_glue_alone() {
    let scratch = Scratch::new();
    copy(&scratch, &["shop.cjs", "shop.wasm"]);
    let calls = "(shop) => { shop._add_items(3); shop._open_door(); shop._malloc(9); }";
    scratch.write("app.cjs", format!("require('./shop.cjs')().then({calls});"));
    let wasm_frames = |flags: &str| {
        scratch.run(&format!("exec -o app.pb.gz {flags} -- node app.cjs"));
        let stacks = scratch.stacks("app.pb.gz");
        let frames = stacks.all.iter().flat_map(|(frames, _)| frames);
        let mut names: Vec<_> = frames
            .filter(|frame| frame.file.is_empty())
            .map(|frame| frame.function.clone())
            .collect();
        names.sort();
        names
    };
    let named = ["add_items", "malloc", "open_door|open_till", "shop_alloc"];
    assert_eq!(wasm_frames(""), named);
    let summary = scratch.json("summary", "app.pb.gz");
    assert!(sites(&summary).contains(&"add_items :0 x3".to_owned()));
    assert_has(&notes(&summary), &["open_door = open_till"]);

    // The glue moves away from the module, and that of a build with one more export takes its place.
    let glue = scratch.read("shop.cjs");
    let moved = glue.replace("__dirname", "process.cwd()");
    scratch.write("lib/shop.cjs", moved);
    scratch.write(
        "app.cjs",
        format!("require('./lib/shop.cjs')().then({calls});"),
    );
    let other =
        format!("{glue};Module[\"_more\"]=wasmExports[\"z\"]").replace("_add_items", "_wrong");
    scratch.write("shop.cjs", other);
    assert_eq!(wasm_frames(""), named);

    // Glue that is evaluated from a string leaves no path on the stack.
    let load = "eval(require('fs').readFileSync('lib/shop.cjs', 'utf8'))";
    scratch.write(
        "app.cjs",
        format!("{load}; module.exports().then({calls});"),
    );
    assert!(
        !wasm_frames("")
            .iter()
            .any(|name| name == "wrong" || name == "add_items")
    );
    assert_eq!(wasm_frames("--debug-file lib/shop.cjs"), named);
}

#[test]
fn one_letter_exports_without_glue_are_no_names() {
    let scratch = Scratch::new();
    scratch.write(
        "guest.wat",
        r#"(module (memory (export "a") 1)
             (func $malloc (param i32) (result i32) (i32.const 1024))
             (func (export "b") (drop (call $malloc (i32.const 8)))))"#,
    );
    let stacks = scratch.stacks("guest.wat --invoke b");
    stacks.assert_bytes(&[("wasm-function[1]", 8)]);
}

#[test]
fn a_merged_function_gets_its_own_blocks_where_the_source_tells() {
    let scratch = Scratch::new();
    copy(&scratch, &["twins-rust.wasm", "src/twins.rs"]);
    let summary = scratch.json("summary", "twins-rust.wasm --invoke run");
    let expected = [
        "Dog::adopt twins.rs:32 x2",
        "make_pear twins.rs:11 x100",
        "twins::Cat::adopt twins.rs:25 x1",
        "twins::make_apple twins.rs:6 x1",
        "twins::make_plum twins.rs:16 x1",
    ];
    assert_eq!(sites(&summary), expected);
    assert_has(
        &notes(&summary),
        &["merged", "make_pear = twins::make_apple"],
    );

    let edited = "\n".repeat(4) + &scratch.read("src/twins.rs");
    scratch.write("src/twins.rs", edited);
    let summary = scratch.json("summary", "twins-rust.wasm --invoke run");
    assert_eq!(notes(&summary), "[]");

    copy(
        &scratch,
        &["twins-c.wasm", "twins-c.wasm.map", "src/twins.c"],
    );
    let summary = scratch.json("summary", "twins-c.wasm");
    let expected = ["make_apple twins.c:7 x1", "make_pear twins.c:11 x100"];
    assert_eq!(sites(&summary)[1..], expected);
    assert_has(&notes(&summary), &["(make_pear = make_apple)"]);
}

#[test]
fn split_dwarf_is_read_from_either_kind_of_file_or_said_to_be_missing() {
    for (version, other) in [(4, 5), (5, 4)] {
        let scratch = Scratch::new();
        let module = format!("split{version}.wasm");
        let object = format!("split{version}.dwo");
        let is_read = |flags: &str| {
            let summary = scratch.json("summary", &format!("{module} {flags}"));
            if notes(&summary) == "[]" {
                assert_eq!(sites(&summary), ["make_name split.c:7 x3"]);
                return true;
            }
            assert_eq!(sites(&summary), ["__original_main split.c:7 x3"]);
            assert_has(&notes(&summary), &[&object, "is missing"]);
            false
        };
        copy(&scratch, &[&module]);
        assert!(!is_read(""));
        assert!(is_read(&format!("--debug-file @names/packed{version}.dwp")));

        let read = |name: String| fs::read(fixture(&name)).unwrap();
        for content in [read(format!("names/split{other}.dwo")), b"\0asm".to_vec()] {
            scratch.write(&object, content);
            assert!(!is_read(""));
        }
        copy(&scratch, &[&object]);
        assert!(is_read(""));
        assert_eq!(
            scratch.json("leaks", &module)["sites"][0]["held_by"][0],
            "names"
        );

        fs::remove_file(scratch.path(&object)).unwrap();
        scratch.write(
            &format!("{module}.dwp"),
            read(format!("names/packed{version}.dwp")),
        );
        assert!(is_read(""));
    }
}

#[test]
fn no_line_of_stale_dwarf_is_believed() {
    let other = fs::read(fixture("native/c-words.wasm")).unwrap();
    let mut others_sections = std::collections::BTreeMap::new();
    for payload in wasmparser::Parser::new(0).parse_all(&other) {
        if let wasmparser::Payload::CustomSection(section) = payload.unwrap() {
            others_sections.insert(section.name(), section.data());
        }
    }
    let module = with_sections("native/c-crash-O2.wasm", |name, data| {
        if name.starts_with(".debug") {
            others_sections.get(name).map(|data| data.to_vec())
        } else {
            Some(data.to_vec())
        }
    });
    let scratch = Scratch::new();
    scratch.write("app.wasm", module);
    scratch.command("app.wasm -o app.pb.gz").output().unwrap();
    let stacks = scratch.stacks("app.pb.gz");
    assert!(stacks.total("alloc_objects") > 0);
    assert_has(&notes(&stacks.summary), &["does not match its code"]);
    assert!(
        !stacks.summary.to_string().contains(".c\""),
        "{}",
        stacks.summary
    );
}

#[test]
fn dwarf_that_wasm_opt_has_brought_up_to_date_is_believed() {
    let summary = Scratch::new().json("summary", "@names/updated.wasm");
    assert_eq!(sites(&summary), ["main split.c:7 x3"]);
    assert_eq!(notes(&summary), "[]");
}

#[test]
#[ignore = "needs Node"]
fn darts_sdk_is_passed_over_even_where_it_was_inlined() {
    let scratch = Scratch::new();
    copy(&scratch, &["rows.mjs", "rows.wasm", "rows.wasm.map"]);
    scratch.write(
        "app.mjs",
        r#"import { readFileSync } from "node:fs";
           import { compile } from "./rows.mjs";
           (await (await compile(readFileSync("rows.wasm"))).instantiate({})).invokeMain();"#,
    );
    scratch.run("exec -o app.pb.gz -- node app.mjs");
    let summary = scratch.json("summary", "app.pb.gz --by function --sort count");
    let sites = &summary["sites"].as_array().unwrap()[..3];
    let names: Vec<_> = sites.iter().map(|site| &site["function"]).collect();
    assert_eq!(names, ["_invokeMain", "makeRows", "index"]);
    assert!(sites.iter().all(|site| site["file"] == "src/rows.dart"));
}

#[test]
fn a_pointer_past_a_cookie_holds_its_array_and_a_lost_array_stays_lost() {
    let scratch = Scratch::new();
    scratch.write("stripped.wasm", stripped("names/arrays.wasm"));
    for module in ["@names/arrays.wasm", "stripped.wasm"] {
        let classes = &scratch.json("leaks", module)["classes"];
        let blocks = ["still_reachable", "possibly_lost", "definitely_lost"]
            .map(|class| classes[class]["objects"].as_u64().unwrap());
        assert_eq!(blocks, [10, 1, 3], "{module}");
    }
}
