//! Counts instructions, which a busy machine does not change. Cachegrind does that without the
//! hardware counters that a virtual machine lacks.

use std::fs;

use crate::fixtures::fixture;
use crate::measure::Bench;

/// A guest, and arguments that keep it short enough for a simulated processor.
const GUESTS: &[(&str, &[&str])] = &[
    ("moonbit/markup_before", &[]),
    ("rust/json-release", &["50"]),
    ("native/c-churn", &["5000000"]),
];

pub fn count(bench: &Bench) {
    if !bench.has("valgrind", &["--version"]) {
        return;
    }
    println!(
        "\n| Instructions, in millions | Plain | Profiled | Ratio |\n| :-- | --: | --: | --: |"
    );
    for &(name, arguments) in GUESTS {
        let [plain, profiled] = [&["--no-profile"][..], &[]].map(|flags| {
            let mut command = bench.program("valgrind");
            command.args([
                "--log-file=valgrind.log",
                "--tool=cachegrind",
                "--cache-sim=no",
                "--cachegrind-out-file=counts",
            ]);
            command.arg(bench.memprofile().get_program());
            command.arg(fixture(&format!("{name}.wasm"))).arg("-q");
            command.args(flags).arg("--").args(arguments);
            // Valgrind's processor has features of its own, so only a run under it can fill the cache.
            bench.once(&mut command);
            bench.once(&mut command);
            total_in(&fs::read_to_string(bench.path("counts")).expect("the counts"))
        });
        println!(
            "| {name} | {:.0} | {:.0} | {:.2} |",
            plain / 1e6,
            profiled / 1e6,
            profiled / plain
        );
    }
}

fn total_in(counts: &str) -> f64 {
    let total = counts
        .lines()
        .find_map(|line| line.strip_prefix("summary: "));
    total.and_then(|it| it.parse().ok()).expect("a total")
}
