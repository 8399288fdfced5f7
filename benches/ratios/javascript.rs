//! `memprofile exec` against Node alone.

use std::ffi::OsString;

use crate::fixtures::fixture;
use crate::measure::{Bench, Timing};
use crate::ratio_table;

const PROGRAMS: &[&str] = &["rust/json-release", "native/c-words", "native/c-churn"];
const KINDS_OF_CALL: &[&str] = &["malloc", "wasm-bindgen", "embind"];
const ALLOCATORS: &[&str] = &["dlmalloc", "mimalloc"];
/// Enough for the start of Node to be a small part of the time.
const CALLS_OF_LONG_RUN: &str = "50000000";
const CALLS_OF_EACH_THREAD: &str = "5000000";
const PACKAGES: &[&str] = &[
    "sql.js",
    "quickjs",
    "canvaskit",
    "yoga",
    "tree-sitter",
    "rapier",
    "resvg",
    "loro",
    "pyodide",
    "vips",
];

pub fn programs(bench: &Bench) {
    if bench.has("node", &["--version"]) {
        ratio_table("Under Node", PROGRAMS, |name| {
            let module = fixture(&format!("{name}.wasm"));
            compare(bench, "js/wasi.mjs", &[module.into()])
        });
    }
}

pub fn tiny_calls(bench: &Bench) {
    if bench.has("node", &["--version"]) {
        ratio_table("A million tiny calls", KINDS_OF_CALL, |kind| {
            compare(bench, "js/calls.cjs", &[kind.into()])
        });
    }
}

pub fn threads(bench: &Bench) {
    if bench.has("node", &["--version"]) {
        ratio_table("Two threads that only allocate", ALLOCATORS, |build| {
            let arguments = ["churn", CALLS_OF_EACH_THREAD].map(OsString::from);
            compare(bench, &format!("threads/{build}.js"), &arguments)
        });
        ratio_table(
            "A shared counter, and no profiler",
            &["mimalloc"],
            |build| {
                bench.alternate(["churn", "counted"].map(|mode| {
                    let mut node = bench.program("node");
                    node.arg(fixture(&format!("threads/{build}.js")));
                    node.args([mode, CALLS_OF_LONG_RUN]);
                    node
                }))
            },
        );
    }
}

/// Says so when they are missing.
pub fn has_packages(bench: &Bench) -> bool {
    let are_installed = fixture("js/packages").join("node_modules").exists();
    if !are_installed {
        println!("\nSkipped the part that needs: npm install --prefix fixtures/js/packages");
    }
    are_installed && bench.has("node", &["--version"])
}

pub fn packages(bench: &Bench) {
    if has_packages(bench) {
        ratio_table("npm packages", PACKAGES, |name| {
            compare(bench, "js/packages/workloads.mjs", &[name.into()])
        });
    }
}

fn compare(bench: &Bench, script: &str, arguments: &[OsString]) -> [Timing; 2] {
    let mut commands = [bench.program("node"), bench.memprofile()];
    commands[1].args(["exec", "-q", "--", "node"]);
    for command in &mut commands {
        command.arg("--no-warnings").arg(fixture(script));
        command.args(arguments);
    }
    bench.alternate(commands)
}
