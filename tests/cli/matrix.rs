//! One workload in many builds. Each is exact, with `--verify` as a second judge, or else flagged.

use std::collections::BTreeMap;
use std::fs;

use rayon::prelude::*;
use serde::Deserialize;

use crate::fixtures::fixture;
use crate::support::{Scratch, Values};

/// The manual's columns, by the name of the build.
const BUILDS: [&str; 8] = [
    "debug",
    "release",
    "release_stripped",
    "release_wasm_opt",
    "lto",
    "lto_stripped",
    "lto_wasm_opt",
    "noinline",
];

/// The manual's rows: a language, an allocator and what the row is called.
const ROWS: [(&str, &str, &str); 21] = [
    ("c", "dlmalloc", "Emscripten, dlmalloc"),
    ("c", "emmalloc", "Emscripten, emmalloc"),
    ("c", "mimalloc", "Emscripten, mimalloc"),
    ("c", "wasi_libc", "clang, wasi-libc"),
    ("c", "zig_cc", "`zig cc`"),
    ("c_tiny", "dlmalloc", "Emscripten, dlmalloc, tiny"),
    ("c_tiny", "emmalloc", "Emscripten, emmalloc, tiny"),
    ("c_tiny", "mimalloc", "Emscripten, mimalloc, tiny"),
    ("c_tiny", "wasi_libc", "clang, wasi-libc, tiny"),
    ("c_tiny", "zig_cc", "`zig cc`, tiny"),
    ("rust", "default", "Rust, default"),
    ("rust", "dlmalloc", "Rust, dlmalloc crate"),
    ("rust", "talc4", "Rust, talc 4"),
    ("rust", "talc5", "Rust, talc 5"),
    ("rust", "rlsf", "Rust, rlsf"),
    ("rust", "lol_alloc", "Rust, lol_alloc"),
    ("rust", "wee_alloc", "Rust, wee_alloc"),
    ("rust", "pool", "Rust, own pool"),
    ("rust_wasi", "default", "Rust on WASI, default"),
    ("rust_wasi", "pool", "Rust on WASI, own pool"),
    ("zig", "wasm_allocator", "Zig, `wasm_allocator`"),
];

#[derive(Deserialize)]
struct Matrix {
    programs: BTreeMap<String, Values>,
    modules: Vec<Cell>,
}

#[derive(Deserialize)]
struct Cell {
    module: String,
    program: String,
    language: String,
    allocator: String,
    build: String,
    flags: Vec<String>,
}

impl Cell {
    /// With mimalloc and LTO, libc copies the environment before `main`. It is empty, so that makes
    /// one block for the null pointer that ends the list, and an empty one for the text.
    fn totals(&self, matrix: &Matrix) -> Values {
        let mut totals = matrix.programs[&self.program].clone();
        if self.allocator == "mimalloc" && self.build.starts_with("lto") {
            for (sample_type, total) in &mut totals {
                *total += if sample_type.ends_with("objects") {
                    2
                } else {
                    4
                };
            }
        }
        totals
    }

    /// Panics if the figures are wrong and no warning says so.
    fn verdict(&self, matrix: &Matrix) -> &'static str {
        let scratch = Scratch::new();
        let input = format!("@matrix/{} {}", self.module, self.flags.join(" "));
        let summary = scratch.json("summary --save cell.pb.gz", &input);
        let warnings = summary["run"]["warnings"].as_array().unwrap();
        if let [warning] = &warnings[..] {
            let warning = warning.as_str().unwrap();
            assert!(warning.contains(". For exact figures, "), "{input}");
            scratch.write("memprofile.toml", "[total]\ncount = 1000000\n");
            scratch.refuses("check cell.pb.gz", &["the figures are incomplete"]);
            return "flagged";
        }
        assert_eq!(warnings.len(), 0, "{input}");
        for (sample_type, total) in self.totals(matrix) {
            assert_eq!(summary["totals"][&sample_type], total, "{input}");
        }
        let verified = scratch.json("summary --verify", &input);
        assert_eq!(verified["run"]["verified"], true, "{input}");
        assert_eq!(verified["totals"], summary["totals"], "{input}");
        "exact"
    }
}

#[test]
#[ignore = "takes minutes"]
fn every_build_is_exact_or_flagged_as_the_manual_says() {
    let cells = fs::read(fixture("matrix/cells.json")).unwrap();
    let matrix: Matrix = serde_json::from_slice(&cells).unwrap();
    let judge = |cell| (cell, Cell::verdict(cell, &matrix));
    let verdicts: Vec<_> = matrix.modules.par_iter().map(judge).collect();

    let mut table = String::new();
    let mut cells_shown = 0;
    for (language, allocator, title) in ROWS {
        table += &format!("| {title} |");
        for build in BUILDS {
            let mut found: Vec<_> = verdicts
                .iter()
                .filter(|(cell, _)| cell.language == language && cell.allocator == allocator)
                .filter(|(cell, _)| cell.build.ends_with(build))
                .map(|&(_, verdict)| verdict)
                .collect();
            cells_shown += found.len();
            found.dedup();
            table += &match found[..] {
                [] => " |".to_owned(),
                _ => format!(" {} |", found.join(", ")),
            };
        }
        table += "\n";
    }
    assert_eq!(cells_shown, matrix.modules.len());
    let manual = include_str!("../../docs/toolchains.md");
    assert!(manual.contains(&table), "the table should be:\n{table}");
}
