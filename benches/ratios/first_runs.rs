//! Runs of a module that memprofile has not seen, as each run is for someone who keeps rebuilding.

use std::ffi::OsString;
use std::fs;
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
const ROUNDS: u8 = 3;

pub fn programs(bench: &Bench) {
    print_head("First runs");
    for &(name, arguments) in PROGRAMS {
        let module = fs::read(fixture(&format!("{name}.wasm"))).expect("the guest");
        let run = |flags: &[&str]| {
            let mut command = bench.memprofile();
            command.args(["edited.wasm", "-q"]).args(flags);
            bench.once(command.arg("--").args(arguments))
        };
        let (mut plain, mut first, mut edited) = (Vec::new(), Vec::new(), Vec::new());
        for round in 0..ROUNDS {
            fs::write(bench.path("edited.wasm"), with_edit(&module, round)).expect("a copy");
            plain.push(run(&["--no-profile", "--no-cache"]));
            bench.empty_cache();
            first.push(run(&[]));
            fs::write(
                bench.path("edited.wasm"),
                with_edit(&module, round + ROUNDS),
            )
            .expect("a copy");
            edited.push(run(&[]));
        }
        let title = format!("{name} {}", arguments.join(" "));
        print_row(&title, &plain, &first);
        print_row("the same, after an edit", &plain, &edited);
    }
}

/// The cache goes by a module's content, so one more custom section is as new to it as any edit.
fn with_edit(module: &[u8], edit: u8) -> Vec<u8> {
    let section = [0, 3, 1, b'x', edit];
    [module, &section].concat()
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

fn print_head(title: &str) {
    println!(
        "\n| {title} | Plain | Profiled | Ratio | Ratio of CPU time |\n| :-- | --: | --: | --: | --: |"
    );
}

fn print_row(title: &str, plain: &[Timing], profiled: &[Timing]) {
    let [plain, profiled] = [plain, profiled].map(Timing::fastest);
    println!(
        "| {title} | {:.2} s | {:.2} s | {:.2} | {:.2} |",
        plain.seconds,
        profiled.seconds,
        profiled.seconds / plain.seconds,
        profiled.cpu_seconds / plain.cpu_seconds
    );
}
