//! Runs of a module that memprofile has not seen, as each run is for someone who keeps rebuilding.

use std::ffi::OsString;
use std::process::Command;

use crate::fixtures::fixture;
use crate::measure::{Bench, Timing};

/// A guest, and its arguments.
const PROGRAMS: &[(&str, &[&str])] = &[
    ("native/go-exact", &[]),
    ("rust/json-debug", &["1"]),
    ("rust/json-debug", &["100"]),
];
/// Each is only loaded, and used once.
const LARGE_PACKAGES: &[&str] = &["pyodide", "canvaskit", "mupdf"];
pub const ROUNDS: u8 = 3;

pub fn programs(bench: &Bench) {
    print_head("First runs");
    for &(name, arguments) in PROGRAMS {
        let run = |flags: &[&str]| {
            let mut command = bench.memprofile();
            command.arg(fixture(&format!("{name}.wasm"))).arg("-q");
            bench.once(command.args(flags).arg("--").args(arguments))
        };
        let (mut plain, mut first) = (Vec::new(), Vec::new());
        for _ in 0..ROUNDS {
            plain.push(run(&["--no-profile", "--no-cache"]));
            bench.empty_cache();
            first.push(run(&[]));
        }
        print_row(&format!("{name} {}", arguments.join(" ")), &plain, &first);
    }
}

pub fn packages(bench: &Bench) {
    if !crate::javascript::has_packages(bench) {
        return;
    }
    print_head("Loading a large package");
    for &name in LARGE_PACKAGES {
        let arguments = [fixture("js/packages/load.mjs").into(), OsString::from(name)];
        let time = |mut command: Command| bench.once(command.args(&arguments));
        let exec = || {
            let mut command = bench.memprofile();
            command.args(["exec", "-q", "--", "node"]);
            command
        };
        let (mut plain, mut first, mut repeated) = (Vec::new(), Vec::new(), Vec::new());
        for _ in 0..ROUNDS {
            plain.push(time(bench.program("node")));
            bench.empty_cache();
            first.push(time(exec()));
            repeated.push(time(exec()));
        }
        print_row(&format!("{name}, first"), &plain, &first);
        print_row(&format!("{name}, repeated"), &plain, &repeated);
    }
}

pub fn print_head(title: &str) {
    println!(
        "\n| {title} | Plain | Profiled | Ratio | Ratio of CPU time |\n| :-- | --: | --: | --: | --: |"
    );
}

pub fn print_row(title: &str, plain: &[Timing], profiled: &[Timing]) {
    let [plain, profiled] = [plain, profiled].map(Timing::fastest);
    println!(
        "| {title} | {:.2} s | {:.2} s | {:.2} | {:.2} |",
        plain.seconds,
        profiled.seconds,
        profiled.seconds / plain.seconds,
        profiled.cpu_seconds / plain.cpu_seconds
    );
}
