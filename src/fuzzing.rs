//! Feeds bytes to each parser that we wrote, and what it accepts to the code behind it. Nothing may panic.
//!
//! `fuzz/run.sh` drives these with libFuzzer. The test here runs its findings, and a few seeded mutations.

use std::path::Path;
use std::sync::LazyLock;

use wasm_encoder::{
    CodeSection, ConstExpr, CustomSection, DataSection, Function, FunctionSection, TypeSection,
};

use crate::analysis::attribution::{Attribution, Rules};
use crate::analysis::budget::Budget;
use crate::analysis::diff::Diff;
use crate::analysis::leaks::Report;
use crate::analysis::summary::{Grouping, Summary, ViewSettings};
use crate::hosts::{Numbering, Prepared, Replay};
use crate::instrument::{Host, NamedAllocator, Options};
use crate::module::go::GoTables;
use crate::module::{Layout, Wasm, embed};
use crate::profile::{self, Function as Named, Profile};
use crate::render::page::{self, Page};
use crate::render::{self, markdown, terminal};
use crate::runtime::{self, Code, GuestSettings, Mode};
use crate::symbols::{Sources, demangle};

type Target = fn(&[u8]);

const TARGETS: [(&str, Target); 6] = [
    ("names", names),
    ("recording", recording),
    ("go", go),
    ("profile", profile),
    ("typed", typed),
    ("module", module),
];

fn names(bytes: &[u8]) {
    let symbol = String::from_utf8_lossy(bytes).into_owned();
    let mut profile = Profile::new(vec![profile::SampleType::new("alloc_space", "bytes")], 0);
    profile.functions.push(Named {
        name: demangle(&symbol).into_owned(),
        symbol,
        file: String::new(),
    });
    profile.locations.push(profile::Location {
        address: 0,
        lines: vec![profile::Line {
            function: 0,
            line: 0,
        }],
    });
    let stack = profile.push_stack(profile::EMPTY_STACK, 0);
    (profile.samples, profile.values) = (vec![profile::Sample { stack, labels: 0 }], vec![1]);
    let summary = Summary::new(&profile, &ViewSettings::default()).unwrap();
    terminal::write(
        &render::summary::document(&summary, 1),
        terminal::Page {
            width: Some(30),
            shows_warnings: true,
        },
    );
    Diff::new(&profile, &profile, &ViewSettings::default()).unwrap();
}

/// The bytes follow the start of a recording of a small guest.
fn recording(bytes: &[u8]) {
    const GUEST: &str = r#"(module (memory 1) (func $malloc (param i32) (result i32) (i32.const 8)) (func $free (param i32))
      (func $inner (drop (call $malloc (i32.const 1)))) (func $outer (export "outer") (call $inner) (call $inner) (call $outer)))"#;
    static PREPARED: LazyLock<Prepared> = LazyLock::new(|| {
        let wasm = Wasm::new(Path::new("guest.wat"), GUEST.into()).unwrap();
        Prepared::new(wasm, Host::Page, &Options::default(), &[])
            .unwrap()
            .0
    });
    let wasm = Wasm::new(Path::new("guest.wasm"), PREPARED.wasm.bytes.clone()).unwrap();
    let mut replay = Replay::default();
    replay.add_module(Prepared {
        wasm,
        manifest: PREPARED.manifest.clone(),
        id: [0; 32],
    });
    let start = [&b"INST\0\0\0\0\x20\0\0\0"[..], &[0; 32], bytes].concat();
    if let Ok(profile) = replay
        .read(&mut &start[..], &mut Numbering::default())
        .and_then(|_| replay.profile(true))
    {
        let mut stored = Vec::new();
        profile::encode(&profile, &mut stored).unwrap();
        show(&profile::decode(&stored[..]).unwrap());
    }
    // A description is read only if its hash is right.
    let described = [blake3::hash(bytes).as_bytes(), bytes].concat();
    let record = [
        &b"INST\0\0\0\0"[..],
        &(described.len() as u32).to_le_bytes(),
        &described,
    ]
    .concat();
    _ = Replay::default().read(&mut &record[..], &mut Numbering::default());
}

/// The bytes are the data of a Go module with two functions.
fn go(bytes: &[u8]) {
    let (mut types, mut functions, mut code, mut data) = (
        TypeSection::new(),
        FunctionSection::new(),
        CodeSection::new(),
        DataSection::new(),
    );
    types.ty().function([], []);
    for _ in 0..2 {
        functions.function(0);
        code.function(Function::new([]).raw([0x0b]));
    }
    data.active(0, &ConstExpr::i32_const(0), bytes.iter().copied());
    let mut module = wasm_encoder::Module::new();
    module
        .section(&types)
        .section(&functions)
        .section(&code)
        .section(&data);
    module.section(&CustomSection {
        name: "go:buildid".into(),
        data: Default::default(),
    });
    let Ok(Some(tables)) = GoTables::find(&Layout::read(module.as_slice()).unwrap()) else {
        return;
    };
    for function in 0..2 {
        tables.function(function);
        (0..4).for_each(|block| _ = tables.frames(function, block));
    }
}

fn profile(bytes: &[u8]) {
    if let Ok(profile) = profile::decode(bytes) {
        show(&profile);
        profile
            .marks()
            .first()
            .and_then(|(title, _)| profile.at_mark(title).ok())
            .inspect(show);
    }
}

/// Puts a profile through every view.
fn show(profile: &Profile) {
    let mut documents = Vec::new();
    for by in [Grouping::Line, Grouping::Stack, Grouping::Phase] {
        let settings = ViewSettings {
            by,
            ..ViewSettings::default()
        };
        let (summary, diff) = (
            Summary::new(profile, &settings).unwrap(),
            Diff::new(profile, profile, &settings).unwrap(),
        );
        documents.extend([
            render::summary::document(&summary, 5),
            render::diff::document(&diff, 5, true),
        ]);
        render::summary::json(&summary, None);
    }
    if let Ok(report) = Report::new(profile, &Rules::default()) {
        documents.push(render::leaks::document(&report, 5));
        render::leaks::json(&report, None);
    }
    for document in &documents {
        terminal::write(
            document,
            terminal::Page {
                width: Some(40),
                shows_warnings: true,
            },
        );
        markdown::write(document);
    }
    page::write(&Page {
        profile,
        before: Some(profile),
        settings: &ViewSettings::default(),
        sources: &Sources::default(),
    })
    .unwrap();
    let attribution = Attribution::new(profile, &Rules::default());
    render::export::folded(&attribution, 0);
    _ = (
        render::export::speedscope(&attribution, &[0]),
        render::export::dhat(&attribution),
        render::trace::chrome(profile),
    );
}

/// What users type: `--invoke`, `--allocator`, quantities and budgets.
fn typed(bytes: &[u8]) {
    const GUESTS: [&str; 2] = [
        r#"(module (func (export "f") (param i32 i64 f32 f64 externref)))"#,
        r#"(component (core module $m (memory (export "m") 1) (func (export "f") (param i32 i32 i32 i32 i32 i32))
             (func (export "r") (param i32 i32 i32 i32) (result i32) (i32.const 0)))
           (core instance $i (instantiate $m))
           (func (export "f") (param "a" (list (tuple u8 string))) (param "b" (option char)) (param "c" (result f32 (error bool)))
             (canon lift (core func $i "f") (memory (core memory $i "m")) (realloc (core func $i "r")))))"#,
    ];
    static CODE: LazyLock<[Code; 2]> = LazyLock::new(|| {
        let engine = runtime::engine(Mode::Plain, None).unwrap();
        GUESTS.map(|text| {
            Code::compile(
                &engine,
                embed::Embedded {
                    bytes: wat::parse_str(text).unwrap(),
                    core: 0..0,
                },
            )
            .unwrap()
        })
    });
    let text = String::from_utf8_lossy(bytes);
    if let Ok(invocation) = text.parse() {
        let settings = GuestSettings {
            invocation: Some(invocation),
            ..GuestSettings::default()
        };
        CODE.iter()
            .for_each(|code| _ = runtime::prepare_call(code, &settings, None));
    }
    _ = (
        text.parse::<NamedAllocator>(),
        Budget::parse(bytes),
        crate::quantity::parse_size(&text),
        crate::quantity::parse_duration(&text),
    );
}

fn module(bytes: &[u8]) {
    let prepared = Wasm::new(Path::new("guest.wasm"), bytes.to_vec())
        .and_then(|wasm| Prepared::new(wasm, Host::Page, &Options::default(), &[]));
    if let Ok((prepared, rewritten)) = prepared {
        wasmparser::Validator::new_with_features(wasmparser::WasmFeatures::all())
            .validate_all(&rewritten)
            .unwrap();
        let original = prepared.original().unwrap();
        let symbolizer = original.symbolizer();
        prepared
            .manifest
            .sites
            .iter()
            .for_each(|site| _ = symbolizer.frames(site.offset));
    }
}

/// libFuzzer's entry point. `MEMPROFILE_FUZZ_TARGET` chooses the target.
///
/// # Safety
///
/// `data` points to `length` bytes, as libFuzzer promises.
#[cfg(fuzzing)]
#[unsafe(export_name = "LLVMFuzzerTestOneInput")]
unsafe extern "C" fn fuzz_one(data: *const u8, length: usize) -> i32 {
    static CHOSEN: LazyLock<Target> = LazyLock::new(|| {
        let wanted = std::env::var("MEMPROFILE_FUZZ_TARGET").unwrap_or_default();
        TARGETS
            .iter()
            .find(|target| target.0 == wanted)
            .expect("the name of a target")
            .1
    });
    // SAFETY: as above. A panic cannot leave this function, so it aborts, which libFuzzer reports.
    CHOSEN(unsafe { std::slice::from_raw_parts(data, length) });
    0
}

#[test]
fn no_parser_panics_on_earlier_findings_or_on_mutations_of_them() {
    use rand::{RngExt, SeedableRng};
    let mut random = rand::rngs::StdRng::seed_from_u64(1);
    for (name, target) in TARGETS {
        let folder = std::fs::read_dir(
            Path::new(env!("CARGO_MANIFEST_DIR"))
                .join("fuzz/inputs")
                .join(name),
        )
        .unwrap();
        let inputs: std::collections::BTreeSet<_> = folder
            .map(|file| std::fs::read(file.unwrap().path()).unwrap())
            .collect();
        assert!(!inputs.is_empty(), "{name} has no inputs");
        for input in inputs {
            target(&input);
            for _ in 0..20 {
                let mut mutated = input.clone();
                mutated[random.random_range(0..input.len())] = random.random();
                target(&mutated);
            }
        }
    }
}
