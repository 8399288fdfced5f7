//! One file for each command, with its flags and an `execute` that returns the exit status.

mod cargo;
mod check;
mod completions;
mod cpu;
mod diff;
mod exec;
mod export;
mod import;
mod inspect;
mod instrument;
mod leaks;
mod relay;
mod report;
mod run;
mod runner;
mod scale;
mod summary;
mod top;

use anyhow::Result;
use clap::Subcommand;

use super::options::profiling::ProfilingOptions;
use crate::cargo::CALL_COMMAND;

/// The end of a command's help. Each line is what follows the program's name.
fn examples(lines: &[&str]) -> String {
    let mut text = "Examples:".to_owned();
    for line in lines {
        text += &format!("\n  memprofile {line}");
    }
    text
}

#[derive(Subcommand)]
pub enum Command {
    /// Run a module, write its profile and print a short summary (the default)
    #[command(alias = "memprofile")]
    #[command(after_help = examples(&[
        "app.wasm --dir data -- data/input.json",
        "lib.wasm --invoke 'step(100)' --warmup 3 --iterations 10",
    ]))]
    Run(ProfilingOptions),
    /// Show the totals and the top sites of a profile or a module
    #[command(after_help = examples(&[
        "summary app.pb.gz --sort live",
        "summary app.pb.gz --by stack --focus parse --top 5",
        "summary --by caller -- node app.mjs",
    ]))]
    Summary(summary::Arguments),
    /// Show what changed between two profiles or modules, site by site
    #[command(after_help = examples(&[
        "diff old.pb.gz new.pb.gz",
        "diff old.wasm new.wasm --format markdown -- input.txt",
    ]))]
    Diff(diff::Arguments),
    /// Hold a run against a budget file
    #[command(after_help = examples(&[
        "check app.wasm --init",
        "check app.wasm --baseline main.pb.gz",
    ]))]
    Check(check::Arguments),
    /// Show what is left when a run ends, whether it is lost, and who holds it
    #[command(after_help = examples(&[
        "leaks app.wasm",
        "leaks lib.wasm --invoke handle --warmup 3 --iterations 50",
        "leaks -- node app.mjs",
    ]))]
    Leaks(leaks::Arguments),
    /// Run a module at several input sizes, and show how each site grows
    // clap takes the placeholder for a line break, unless a style that does nothing splits it.
    #[command(after_help = examples(&[
        "scale app.wasm --sizes 250,500,1000,2000 -- --rows {\x1b[0mn}",
    ]))]
    Scale(scale::Arguments),
    /// Explore a running module or a profile in the terminal
    #[command(after_help = examples(&[
        "top app.wasm --save app.pb.gz",
        "top app.pb.gz --source src",
    ]))]
    Top(top::Arguments),
    /// Write one HTML page with a flame graph, a timeline and the sites
    #[command(after_help = examples(&[
        "report app.pb.gz -o app.html",
        "report --diff old.pb.gz new.pb.gz",
    ]))]
    Report(report::Arguments),
    /// Write folded stacks, or a file for Speedscope or DHAT
    #[command(after_help = examples(&[
        "export app.pb.gz --format folded --metric live",
        "export app.pb.gz --format dhat -o app.json",
    ]))]
    Export(export::Arguments),
    /// Profile the modules that a Node program loads
    #[command(after_help = examples(&[
        "exec -- node app.mjs",
        "exec -o tests.pb.gz --only parser -- npm test",
    ]))]
    Exec(exec::Arguments),
    /// Build a Cargo project and profile it. This is what `cargo memprofile` runs
    #[command(subcommand)]
    #[command(after_help = examples(&[
        "cargo run --release --dir data -- data/input.json",
        "cargo diff main test",
        "check --init -- cargo memprofile test",
    ]))]
    Cargo(cargo::Command),
    /// Stand in for Cargo's runner during `cargo memprofile`
    #[command(name = CALL_COMMAND, hide = true)]
    CargoCall(cargo::CallArguments),
    /// Profile a module as Cargo's runner, or for `go test -exec`
    #[command(override_usage = "memprofile runner [OPTIONS] <MODULE> [ARGS]...")]
    #[command(after_help = examples(&["runner --dir . tests.wasm parse --nocapture"]))]
    Runner(runner::Arguments),
    /// Rewrite a module for a web page, and write the script that records it
    #[command(after_help = examples(&["instrument app.wasm -o site/app.wasm"]))]
    Instrument(instrument::Arguments),
    /// Turn a page's recording into a profile
    #[command(after_help = examples(&["import memprofile.recording -o app.pb.gz"]))]
    Import(import::Arguments),
    /// Serve the npm package's Vite plugin, which starts this itself
    #[command(hide = true)]
    Relay(relay::Arguments),
    /// Profile where a module spends its time
    #[command(alias = "profile")]
    #[command(after_help = examples(&["cpu app.wasm -- input.txt"]))]
    Cpu(cpu::Arguments),
    /// Say what is recognised in a module, without running it
    #[command(after_help = examples(&["inspect app.wasm"]))]
    Inspect(inspect::Arguments),
    /// Print a script that completes these commands in a shell
    #[command(after_help = examples(&[
        "completions bash > ~/.local/share/bash-completion/completions/memprofile",
        "completions fish > ~/.config/fish/completions/memprofile.fish",
    ]))]
    Completions(completions::Arguments),
}

impl Command {
    /// Returns the exit status. `interface` describes the whole command line.
    pub fn execute(&self, interface: fn() -> clap::Command) -> Result<u8> {
        match self {
            Self::Run(arguments) => run::execute(arguments),
            Self::Summary(arguments) => summary::execute(arguments),
            Self::Diff(arguments) => diff::execute(arguments),
            Self::Check(arguments) => check::execute(arguments),
            Self::Leaks(arguments) => leaks::execute(arguments),
            Self::Scale(arguments) => scale::execute(arguments),
            Self::Top(arguments) => top::execute(arguments),
            Self::Report(arguments) => report::execute(arguments),
            Self::Export(arguments) => export::execute(arguments),
            Self::Exec(arguments) => exec::execute(arguments),
            Self::Cargo(command) => cargo::execute(command),
            Self::CargoCall(arguments) => cargo::print_call(arguments),
            Self::Runner(arguments) => runner::execute(arguments),
            Self::Instrument(arguments) => instrument::execute(arguments),
            Self::Import(arguments) => import::execute(arguments),
            Self::Relay(arguments) => relay::execute(arguments),
            Self::Cpu(arguments) => cpu::execute(arguments),
            Self::Inspect(arguments) => inspect::execute(arguments),
            Self::Completions(arguments) => completions::execute(arguments, interface()),
        }
    }
}
