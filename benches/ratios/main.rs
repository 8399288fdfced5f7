//! Times whole processes in alternation, and prints ratios and peak memory as Markdown tables.
//!
//! `cargo bench` runs every part that it can. `cargo bench -- WORD...` runs the parts that are named.

mod edits;
mod first_runs;
#[path = "../../tests/cli/fixtures.rs"]
mod fixtures;
mod instructions;
mod javascript;
mod large;
mod measure;
mod page;
mod yosys;

use std::process::Command;

use fixtures::fixture;
use measure::{Bench, Timing, geometric_mean, mebibytes};

const REALISTIC: &[&str] = &[
    "moonbit/markup_before",
    "moonbit/json",
    "rust/json-debug",
    "rust/json-release",
    "native/c-words",
];
const WORST_CASES: &[&str] = &[
    "native/c-churn",
    "native/c-deep",
    "native/c-trees",
    "native/c-hold",
    "native/c-calls",
];

type Part = fn(&Bench);

const PARTS: &[(&str, Part)] = &[
    ("realistic", realistic),
    ("worst", worst_cases),
    ("one-core", one_core),
    ("instructions", instructions::count),
    ("first", first_runs::programs),
    ("edits", edits::measure),
    ("loading", first_runs::packages),
    ("memory", own_memory),
    ("extremes", extremes),
    ("large", large::measure),
    ("page", page::measure),
    ("node", javascript::programs),
    ("calls", javascript::tiny_calls),
    ("threads", javascript::threads),
    ("packages", javascript::packages),
    ("peer", peer),
    ("yosys", yosys::measure),
];

fn main() {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    // `cargo test --all-targets` runs this too, without the flag and without optimisation.
    if !arguments.iter().any(|argument| argument == "--bench") {
        return;
    }
    let wanted: Vec<_> = arguments
        .iter()
        .filter(|argument| !argument.starts_with('-'))
        .collect();
    let bench = Bench::new();
    for (_, part) in PARTS
        .iter()
        .filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|word| word == name))
    {
        part(&bench);
    }
}

fn guest(bench: &Bench, name: &str, flags: &[&str]) -> Command {
    let mut command = bench.memprofile();
    command
        .arg(fixture(&format!("{name}.wasm")))
        .arg("-q")
        .args(flags);
    command
}

fn ratio_table(title: &str, guests: &[&str], time: impl Fn(&str) -> [Timing; 2]) -> Vec<f64> {
    println!(
        "\n| {title} | Plain | Profiled | Ratio | Plain memory | Profiled memory |\n| :-- | --: | --: | --: | --: | --: |"
    );
    let row = |name: &&str| {
        let [plain, profiled] = time(name);
        let ratio = profiled.seconds / plain.seconds;
        let memory = [plain.peak_bytes, profiled.peak_bytes]
            .map(mebibytes)
            .join(" | ");
        println!(
            "| {name} | {:.3} s | {:.3} s | {ratio:.2} | {memory} |",
            plain.seconds, profiled.seconds
        );
        ratio
    };
    guests.iter().map(row).collect()
}

fn plain_and_profiled(bench: &Bench, name: &str) -> [Timing; 2] {
    bench.alternate([
        guest(bench, name, &["--no-profile"]),
        guest(bench, name, &[]),
    ])
}

fn realistic(bench: &Bench) {
    let ratios = ratio_table("Realistic guests", REALISTIC, |name| {
        plain_and_profiled(bench, name)
    });
    println!(
        "| geometric mean | | | {:.2} | | |",
        geometric_mean(&ratios)
    );
}

fn worst_cases(bench: &Bench) {
    ratio_table("Worst cases", WORST_CASES, |name| {
        plain_and_profiled(bench, name)
    });
}

fn one_core(bench: &Bench) {
    if !bench.has("taskset", &["--version"]) {
        return;
    }
    let pinned = |name: &str, flags: &[&str]| {
        let (inner, mut command) = (guest(bench, name, flags), bench.program("taskset"));
        command
            .args(["--cpu-list", "0"])
            .arg(inner.get_program())
            .args(inner.get_args());
        command
    };
    let ratios = ratio_table("On one core", REALISTIC, |name| {
        bench.alternate([pinned(name, &["--no-profile"]), pinned(name, &[])])
    });
    println!(
        "| geometric mean | | | {:.2} | | |",
        geometric_mean(&ratios)
    );
}

fn own_memory(bench: &Bench) {
    println!("\n| Our own memory | Plain | Profiled | Difference |\n| :-- | --: | --: | --: |");
    for (name, size) in [
        ("native/c-hold", "10"),
        ("native/c-churn", "20000000"),
        ("native/c-churn", "200000000"),
    ] {
        let [plain, profiled] = [&["--no-profile", "--"][..], &["--"]].map(|flags| {
            bench.once(guest(bench, name, flags).arg("1"));
            bench.once(guest(bench, name, flags).arg(size)).peak_bytes
        });
        println!(
            "| {name} {size} | {} |",
            [plain, profiled, profiled.saturating_sub(plain)]
                .map(mebibytes)
                .join(" | ")
        );
    }
}

fn extremes(bench: &Bench) {
    println!("\n| Extremes | Time | Memory |\n| :-- | --: | --: |");
    for (title, module, flags) in [
        (
            "One list of 10 million blocks",
            "long-list",
            &["--invoke", "build(10000000)"][..],
        ),
        (
            "The same with a leak scan",
            "long-list",
            &["--invoke", "build(10000000)", "--leaks"],
        ),
        (
            "2 million distinct stacks",
            "many-stacks",
            &["--invoke", "choose(7)"],
        ),
        (
            "17 million distinct stacks",
            "many-stacks",
            &["--invoke", "choose(8)"],
        ),
    ] {
        let timing = bench.once(
            bench
                .memprofile()
                .arg(fixture(&format!("wat/{module}.wat")))
                .arg("-q")
                .args(flags),
        );
        println!(
            "| {title} | {:.1} s | {} |",
            timing.seconds,
            mebibytes(timing.peak_bytes)
        );
    }
}

fn peer(bench: &Bench) {
    if !bench.has("moon-pprof", &["--help"]) {
        return;
    }
    println!(
        "\n| Against moon-pprof | moon-pprof | memprofile | Times faster |\n| :-- | --: | --: | --: |"
    );
    let ratios = ["moonbit/markup_before", "moonbit/json", "moonbit/trees"].map(|name| {
        let [ours] = bench.alternate([guest(bench, name, &[])]);
        let mut command = bench.program("moon-pprof");
        command
            .arg("memprofile")
            .arg(fixture(&format!("{name}.wasm")))
            .args(["--out", "peer.pb.gz"]);
        // One run is enough: it takes so long that noise hardly shows.
        let theirs = bench.once(command.stderr(std::process::Stdio::null()));
        println!(
            "| {name} | {:.1} s | {:.3} s | {:.0} |",
            theirs.seconds,
            ours.seconds,
            theirs.seconds / ours.seconds
        );
        theirs.seconds / ours.seconds
    });
    println!("| geometric mean | | | {:.0} |", geometric_mean(&ratios));
}
