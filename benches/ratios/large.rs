//! Inputs that are large in one way each, to show that time and memory follow the job.

use std::process::{Command, Stdio};

use crate::fixtures::fixture;
use crate::measure::{Bench, mebibytes};

pub fn measure(bench: &Bench) {
    println!("\n| Large inputs | Time | Memory |\n| :-- | --: | --: |");
    let row = |title: &str, command: &mut Command| {
        let timing = bench.once(command.stderr(Stdio::null()));
        let memory = mebibytes(timing.peak_bytes);
        println!("| {title} | {:.1} s | {memory} |", timing.seconds);
    };
    let run = |module: &str, call: &str, profile: &str| {
        let mut command = bench.memprofile();
        command.arg(fixture(&format!("wat/{module}.wat")));
        command.args(["-q", "--invoke", call, "-o", profile]);
        command
    };
    let view = |line: &str| {
        let mut command = bench.memprofile();
        command.args(line.split(' '));
        command
    };

    // The first run fills the cache.
    bench.once(&mut run("sparse-blocks", "hold(1)", "sparse.pb.gz"));
    row(
        "One block",
        &mut run("sparse-blocks", "hold(1)", "sparse.pb.gz"),
    );
    row(
        "500,000 blocks, 4 KiB apart",
        &mut run("sparse-blocks", "hold(500000)", "sparse.pb.gz"),
    );

    bench.once(&mut run("many-stacks", "choose(6)", "some.pb.gz"));
    bench.once(&mut run("many-stacks", "choose(7)", "most.pb.gz"));
    row(
        "`diff --by stack`, 262,144 stacks on each side",
        &mut view("diff some.pb.gz some.pb.gz --by stack"),
    );
    row("`report`, 610,000 stacks", &mut view("report most.pb.gz"));
    row(
        "`export --format speedscope`, the same",
        &mut view("export most.pb.gz --format speedscope"),
    );

    if bench.has("node", &["--version"]) {
        for count in ["500", "5000"] {
            let mut command = view("exec -q -- node");
            command.args([
                fixture("js/instances.mjs"),
                fixture("native/c-exact-O2.wasm"),
            ]);
            row(
                &format!("`exec`, {count} instances in turn"),
                command.arg(count),
            );
        }
    }
}
