//! `--by type` and `--by package`. The guests' sources are in `fixtures/why/src/`.

use std::collections::BTreeMap;
use std::fs;

use crate::fixtures::fixture;
use crate::js_stacks::copy_package;
use crate::support::{Scratch, assert_has};

/// The count and the bytes of each row, by its name.
type Rows = BTreeMap<String, [i64; 2]>;

#[track_caller]
fn rows(scratch: &Scratch, by: &str, input: &str) -> Rows {
    let summary = scratch.json(&format!("summary --by {by}"), input);
    let mut rows = Rows::new();
    for row in summary["sites"].as_array().unwrap() {
        let figures = ["alloc_objects", "alloc_space"].map(|key| row["values"][key].as_i64());
        let name = row["function"].as_str().unwrap();
        rows.insert(name.to_owned(), figures.map(Option::unwrap));
    }
    rows
}

fn types(input: &str) -> Rows {
    rows(&Scratch::new(), "type", input)
}

fn expected(rows: &[(&str, i64, i64)]) -> Rows {
    let row = |&(name, count, bytes): &(&str, i64, i64)| (name.to_owned(), [count, bytes]);
    rows.iter().map(row).collect()
}

#[track_caller]
fn assert_among(rows: &Rows, wanted: &[(&str, i64, i64)]) {
    for (name, figures) in expected(wanted) {
        assert_eq!(rows.get(&name), Some(&figures), "{name} in {rows:#?}");
    }
}

/// `Order` and `Refund` have one size, so a guess from the size would mix them up.
#[test]
fn rust_has_the_same_types_in_every_build_with_debug_information() {
    for build in ["debug", "release", "lines"] {
        assert_eq!(
            types(&format!("@why/rust-{build}.wasm --invoke run(0)")),
            expected(&[
                ("[u32]", 1, 4 << 16),
                ("[u8]", 32, 32 * 4096),
                ("[Order]", 9, 16 * (2048 - 4)),
                ("String", 200, 200 * 48),
                ("HashMap<u32, Order>", 1, 108),
                ("[Refund]", 1, 4 * 16),
                ("Rc<Refund>", 1, 24),
                ("[u16]", 1, 20),
                ("Arc<[u8]>", 1, 16),
                ("Order", 1, 16),
            ]),
            "{build}"
        );
    }
}

#[test]
fn without_debug_information_a_type_comes_from_a_symbol_or_is_unknown() {
    assert_among(
        &types("@why/rust-v0.wasm --invoke run(0)"),
        &[("[Order]", 9, 32_704), ("[Refund]", 1, 64)],
    );
    assert_eq!(
        types("@why/rust-stripped.wasm --invoke run(0)"),
        expected(&[("[unknown]", 248, 435_768)])
    );
}

#[test]
fn cpp_has_the_types_of_containers_and_with_its_source_those_of_new() {
    for build in ["cpp-O0.wasm", "cpp-O2.wasm"] {
        let scratch = Scratch::new();
        scratch.write(build, fs::read(fixture(&format!("why/{build}"))).unwrap());
        let without_source = rows(&scratch, "type", build);
        assert_among(
            &without_source,
            &[
                ("Order[]", 11, 16 * 2047),
                ("std::string", 1, 104),
                ("tree node of std::pair<int, Order>", 1, 40),
                ("std::shared_ptr<Order>", 1, 32),
                ("Slot<short>", 1, 2),
            ],
        );
        assert_eq!(without_source["[unknown]"][0], 101, "{build}");

        scratch.write(
            "src/shop.cpp",
            include_str!("../../fixtures/why/src/shop.cpp"),
        );
        let with_source = rows(&scratch, "type", build);
        assert_among(
            &with_source,
            &[("Order", 1, 16), ("Slot<Order *>[]", 1, 12)],
        );
        assert_eq!(with_source["char[]"][0], 99, "{build}");
        assert_eq!(with_source.get("[unknown]"), None, "{build}");
    }
}

#[test]
fn zig_go_assemblyscript_and_moonbit_have_types() {
    let zig = types("@why/zig-Debug.wasm --invoke run(0)");
    assert_among(&zig, &[("shop.Order", 1, 16), ("[]u16", 1, 20)]);
    assert_eq!(zig["[]shop.Order"][0], 12);
    assert_among(
        &types("@why/go.wasm"),
        &[("main.Order", 1, 16), ("[]*main.Order", 20, 320)],
    );
    assert_among(
        &types("@native/as-exact.wasm"),
        &[
            ("Item", 107, 107 * 24),
            ("String", 9, 540),
            ("Array<i32>", 1, 16),
        ],
    );
    // A stripped build still tells its classes apart.
    assert_among(
        &types("@native/as-exact-release.wasm"),
        &[("class 4", 107, 107 * 24), ("String", 9, 540)],
    );
    assert_among(
        &types("@moonbit/kinds.wasm"),
        &[("FixedArray[Double]", 1, 32), ("Bytes", 2, 52)],
    );
    assert_eq!(
        types("@moonbit/markup_before.gc.wasm")["(Char, Int)"][0],
        933_970
    );
}

#[test]
fn one_type_is_followed_to_its_lines_and_through_a_diff() {
    let scratch = Scratch::new();
    scratch.run("@why/rust-release.wasm --invoke run(0) -o before.pb.gz");
    scratch.run("@why/rust-release.wasm --invoke run(1) -o after.pb.gz");
    let orders = scratch.json("summary", "before.pb.gz --type [Order]");
    assert_eq!(orders["sites"][0]["line"], 24);
    assert_eq!(orders["totals"]["alloc_objects"], 9);
    scratch.refuses("summary before.pb.gz --type Ordre", &["Ordre", "[Order]"]);

    let diff = scratch.run("diff before.pb.gz after.pb.gz --by type --format markdown");
    assert_has(
        &diff.stdout,
        &["| type |", "9 → 1", "`[Order]`", "200 → 1", "`String`"],
    );
}

#[test]
fn a_package_is_that_of_the_innermost_frame_outside_the_standard_library() {
    for build in ["debug", "release"] {
        let packages = rows(
            &Scratch::new(),
            "package",
            &format!("@rust/json-{build}.wasm -- 1"),
        );
        let names: Vec<_> = packages.keys().collect();
        assert_eq!(names, ["json", "serde_core", "serde_json"], "{build}");
        assert!(packages["serde_json"][1] > packages["json"][1], "{build}");
    }
    let go = rows(&Scratch::new(), "package", "@why/go.wasm");
    assert_eq!(go["main"][0], 12 + 20 + 2);
    assert!(go.contains_key("[standard library]"), "{go:?}");
}

#[test]
#[ignore = "needs node"]
fn a_stripped_module_belongs_to_the_npm_package_that_it_came_in() {
    let scratch = Scratch::new();
    copy_package(&scratch, "board-nodejs", "node_modules/@games/board");
    scratch.write(
        "app.cjs",
        r#"const { Board } = require("@games/board/board.js"); new Board(10).free();"#,
    );
    scratch.run("exec -o p.pb.gz -- node app.cjs");
    let packages = rows(&scratch, "package", "p.pb.gz");
    assert_eq!(Vec::from_iter(packages.keys()), ["@games/board"]);
}
