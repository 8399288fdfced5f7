//! Names and lines from whatever a module has, and a note where that is missing or wrong.

use std::fs;

use serde_json::Value;
use wasm_encoder::{CustomSection, RawSection};

use crate::fixtures::fixture;
use crate::support::{Scratch, assert_has};

/// The fixture with each custom section replaced by what `edit` makes of it.
pub fn with_sections(name: &str, edit: impl Fn(&str, &[u8]) -> Option<Vec<u8>>) -> Vec<u8> {
    let bytes = fs::read(fixture(name)).unwrap();
    let mut module = wasm_encoder::Module::new();
    for payload in wasmparser::Parser::new(0)
        .parse_all(&bytes)
        .map(Result::unwrap)
    {
        if let wasmparser::Payload::CustomSection(section) = &payload {
            if let Some(data) = edit(section.name(), section.data()) {
                module.section(&CustomSection {
                    name: section.name().into(),
                    data: data.into(),
                });
            }
        } else if let Some((id, range)) = payload.as_section() {
            module.section(&RawSection {
                id,
                data: &bytes[range],
            });
        }
    }
    module.finish()
}

pub fn stripped(name: &str) -> Vec<u8> {
    with_sections(name, |_, _| None)
}

fn without_dwarf(name: &str) -> Vec<u8> {
    with_sections(name, |name, data| {
        (!name.starts_with(".debug")).then(|| data.to_vec())
    })
}

fn top_site(summary: &Value) -> String {
    let site = &summary["sites"][0];
    format!(
        "{} {}:{}",
        site["function"],
        site["file"].as_str().unwrap().rsplit('/').next().unwrap(),
        site["line"]
    )
    .replace('"', "")
}

#[test]
fn the_site_is_the_users_line() {
    let scratch = Scratch::new();
    for (arguments, site) in [
        (
            "@rust/exact-debug.wasm --sort count",
            "exact::boxes exact.rs:15",
        ),
        (
            "@rust/exact-release.wasm --sort live",
            "exact::leaked exact.rs:86",
        ),
        (
            "@rust/json-release.wasm --sort count -- 1",
            "json::parse json.rs:27",
        ),
        (
            "@native/cpp-exact-O0.wasm --sort count",
            "demo::new_delete() exact.cpp:30",
        ),
        (
            "@moonbit/leak.wasm --sort live",
            "demo/alloc-lab/leak::remember main.mbt:13",
        ),
    ] {
        assert_eq!(top_site(&scratch.json("summary", arguments)), site);
    }
}

#[test]
fn with_names_alone_the_site_is_still_the_users_function() {
    let scratch = Scratch::new();
    for (module, arguments, site) in [
        ("rust/json-release.wasm", "-- 1", "json::parse :0"),
        ("rust/exact-debug.wasm", "", "exact::boxes :0"),
        (
            "native/cpp-exact-O0.wasm",
            "--focus vector",
            "demo::vector_growth() :0",
        ),
    ] {
        scratch.write("app.wasm", without_dwarf(module));
        assert_eq!(
            top_site(&scratch.json("summary", &format!("app.wasm --sort count {arguments}"))),
            site
        );
    }
    assert_has(
        &scratch.run("app.wasm").stderr,
        &["Build with debug information"],
    );
}

#[test]
fn a_function_with_no_name_is_known_by_its_original_index() {
    let scratch = Scratch::new();
    scratch.guest(
        r#"(import "a" "b" (func))"#,
        r#"(func (drop (call $malloc (i32.const 1)))) (func (export "_start") (call 3))"#,
    );
    scratch
        .stacks("guest.wat")
        .assert_bytes(&[("_start;wasm-function[3]", 1)]);
}

#[test]
fn damaged_or_stale_dwarf_costs_lines_and_never_names_a_wrong_one() {
    let other = fs::read(fixture("native/c-words.wasm")).unwrap();
    let others_section = |wanted: &str| {
        wasmparser::Parser::new(0)
            .parse_all(&other)
            .find_map(|payload| match payload.unwrap() {
                wasmparser::Payload::CustomSection(section) if section.name() == wanted => {
                    Some(section.data().to_vec())
                }
                _ => None,
            })
    };
    let module = "native/c-exact-O2.wasm";
    let damaged = with_sections(module, |name, data| {
        Some(if name == ".debug_abbrev" {
            vec![0xff; 99]
        } else {
            data.to_vec()
        })
    });
    let stale = with_sections(module, |name, data| {
        if name == "name" {
            Some(data.to_vec())
        } else {
            others_section(name)
        }
    });
    for (bytes, note) in [
        (damaged, "DWARF is damaged"),
        (stale, "does not match its code"),
    ] {
        let scratch = Scratch::new();
        scratch.write("app.wasm", bytes);
        let summary = scratch.json("summary", "app.wasm");
        assert_eq!(
            (top_site(&summary), &summary["totals"]["alloc_objects"]),
            ("make_peak :0".to_owned(), &234.into())
        );
        assert_has(&summary["run"]["notes"].to_string(), &[note]);
    }
}

#[test]
fn inspect_notes_damage_that_only_the_allocators_dwarf_has() {
    let module = with_sections("native/c-exact-O2.wasm", |name, data| {
        let mut data = data.to_vec();
        if name == ".debug_line" {
            // A unit starts with its length and its version. Those of the start-up code and of the
            // user's file come before the allocator's.
            let mut start = 0;
            for _ in 0..2 {
                start += 4 + u32::from_le_bytes(*data[start..].first_chunk().unwrap()) as usize;
            }
            data[start + 4..start + 6].fill(0xff);
        }
        Some(data)
    });
    let scratch = Scratch::new();
    scratch.write("app.wasm", module);
    let inspection = scratch.json("inspect", "app.wasm");
    assert_eq!(inspection["has_lines"], true);
    assert_has(&inspection["notes"].to_string(), &["DWARF is damaged"]);
}

#[test]
fn a_source_map_that_is_missing_damaged_or_anothers_costs_lines() {
    let scratch = Scratch::new();
    scratch.write("app.wasm", fs::read(fixture("moonbit/leak.wasm")).unwrap());
    let expect = |site: &str, note: &str| {
        let summary = scratch.json("summary", "app.wasm");
        assert_eq!(
            top_site(&summary),
            format!("demo/alloc-lab/leak::render {site}")
        );
        assert_has(&summary["run"]["notes"].to_string(), &[note]);
    };
    expect(":0", "leak.wasm.map was not found");
    scratch.write("leak.wasm.map", "{\"version\": 3, ");
    expect(":0", "it is damaged");
    scratch.write(
        "leak.wasm.map",
        fs::read(fixture("moonbit/hostio.wasm.map")).unwrap(),
    );
    expect(":0", "another build");
    scratch.write(
        "app.wasm.map",
        [
            b"\xef\xbb\xbf".to_vec(),
            fs::read(fixture("moonbit/leak.wasm.map")).unwrap(),
        ]
        .concat(),
    );
    expect("main.mbt:21", "[]");
}

#[test]
fn every_moonbit_name_is_demangled_unless_told_not_to() {
    let scratch = Scratch::new();
    let names = |flags| {
        scratch
            .stacks(&format!("@moonbit/kinds.wasm {flags}"))
            .summary["sites"]
            .to_string()
    };
    assert!(!names("").contains("_M0") && !names("").contains('#'));
    assert_has(
        &names("--no-demangle"),
        &["_M0FP34demo11alloc_2dlab5kinds11make__adder"],
    );
}

#[test]
fn a_debug_file_that_cannot_serve_is_not_passed_over_in_silence() {
    let scratch = Scratch::new();
    scratch.run("@native/c-exact-O2.wasm -o kept.pb.gz");
    let kept = fs::read(scratch.path("kept.pb.gz")).unwrap();

    let viewed = scratch.run("summary kept.pb.gz --debug-file @native/c-exact-O2.wasm");
    assert_has(&viewed.stderr, &["warning: --debug-file has no effect"]);

    let line = "exec -o kept.pb.gz --debug-file missing.wasm -- node app.mjs";
    scratch.refuses(line, &["--debug-file missing.wasm"]);
    assert!(fs::read(scratch.path("kept.pb.gz")).unwrap() == kept);
}
