//! Counts instructions, which a busy machine does not change. Cachegrind does that without the
//! hardware counters that a virtual machine lacks.

use std::fs;
use std::process::{Command, Stdio};

use crate::fixtures::fixture;
use crate::measure::Bench;

/// A guest, and arguments that keep it short enough for a simulated processor.
const GUESTS: &[(&str, &[&str])] = &[
    ("moonbit/markup_before", &[]),
    ("rust/json-release", &["50"]),
    ("native/c-churn", &["5000000"]),
];
/// A first run cannot be counted whole, since a try on Winch goes by the clock.
const REWRITTEN: [&str; 2] = ["native/go-exact", "rust/json-debug"];

pub fn count(bench: &Bench) {
    if !bench.has("valgrind", &["--version"]) {
        return;
    }
    println!(
        "\n| Instructions, in millions | Plain | Profiled | Ratio |\n| :-- | --: | --: | --: |"
    );
    for &(name, arguments) in GUESTS {
        let [plain, profiled] = [&["--no-profile"][..], &[]].map(|flags| {
            let mut command = counted(bench);
            command.arg(fixture(&format!("{name}.wasm"))).arg("-q");
            command.args(flags).arg("--").args(arguments);
            // Valgrind's processor has features of its own, so only a run under it can fill the cache.
            bench.once(&mut command);
            total_of(bench, &mut command)
        });
        println!(
            "| {name} | {:.0} | {:.0} | {:.2} |",
            plain / 1e6,
            profiled / 1e6,
            profiled / plain
        );
    }
    println!("\n| Rewriting alone | Instructions, in millions |\n| :-- | --: |");
    for name in REWRITTEN {
        let mut command = counted(bench);
        command.args(["instrument", "--no-cache", "-o", "rewritten.wasm"]);
        command.arg(fixture(&format!("{name}.wasm")));
        let total = total_of(bench, command.stderr(Stdio::null()));
        println!("| {name} | {:.0} |", total / 1e6);
    }
}

/// memprofile under Cachegrind, with no arguments yet.
fn counted(bench: &Bench) -> Command {
    let mut command = bench.program("valgrind");
    command.args([
        "--log-file=valgrind.log",
        "--tool=cachegrind",
        "--cache-sim=no",
        "--cachegrind-out-file=counts",
    ]);
    command.arg(bench.memprofile().get_program());
    command
}

fn total_of(bench: &Bench, command: &mut Command) -> f64 {
    bench.once(command);
    let counts = fs::read_to_string(bench.path("counts")).expect("the counts");
    let total = counts
        .lines()
        .find_map(|line| line.strip_prefix("summary: "));
    total.and_then(|it| it.parse().ok()).expect("a total")
}
