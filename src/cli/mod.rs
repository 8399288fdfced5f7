//! Flags in; output and an exit status out. Nothing else prints or exits.

mod check;
mod completions;
mod console;
mod cpu;
mod diff;
mod exec;
mod export;
mod hints;
mod import;
mod input;
mod inspect;
mod instrument;
mod leaks;
mod monitor;
mod output;
mod remote;
mod report;
mod run;
mod run_options;
mod scale;
mod serve;
mod signals;
mod summary;
mod top;
mod view_options;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

/// memprofile could not do its job.
const FAILED: u8 = 2;

const EXAMPLES: &str = "\
Examples:
  memprofile app.wasm -- input.txt          Profile a program and write app.pb.gz
  memprofile exec -- node app.mjs           Profile what a Node program loads
  memprofile summary app.pb.gz --sort live  Show what was never freed
  memprofile report app.pb.gz               Write a page with a flame graph
  memprofile diff old.wasm new.wasm         Show what a change did
  memprofile check app.wasm --init          Write a budget to hold in CI";

/// Each line is what follows the program's name.
fn examples(lines: &[&str]) -> String {
    lines.iter().fold("Examples:".to_owned(), |text, line| {
        format!("{text}\n  memprofile {line}")
    })
}

/// An exact, fast allocation profiler for WebAssembly
#[derive(Parser)]
#[command(version, after_help = EXAMPLES)]
#[command(
    args_conflicts_with_subcommands = true,
    subcommand_negates_reqs = true,
    arg_required_else_help = true
)]
struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    run: run::Arguments,
}

#[derive(Subcommand)]
enum Command {
    /// Run a module, write its profile and print a short summary (the default)
    #[command(alias = "memprofile")]
    #[command(after_help = examples(&["app.wasm --dir data -- data/input.json", "lib.wasm --invoke 'step(100)' --warmup 3 --iterations 10"]))]
    Run(run::Arguments),
    /// Show the totals and the top sites of a profile or a module
    #[command(after_help = examples(&["summary app.pb.gz --sort live", "summary app.pb.gz --by stack --focus parse --top 5"]))]
    Summary(summary::Arguments),
    /// Show what changed between two profiles or modules, site by site
    #[command(after_help = examples(&["diff old.pb.gz new.pb.gz", "diff old.wasm new.wasm --format markdown -- input.txt"]))]
    Diff(diff::Arguments),
    /// Hold a run against a budget file
    #[command(after_help = examples(&["check app.wasm --init", "check app.wasm --baseline main.pb.gz"]))]
    Check(check::Arguments),
    /// Show what is left when a run ends, whether it is lost, and who holds it
    #[command(after_help = examples(&["leaks app.wasm", "leaks lib.wasm --invoke handle --warmup 3 --iterations 50"]))]
    Leaks(leaks::Arguments),
    /// Run a module at several input sizes, and show how each site grows
    // clap takes the placeholder for a line break, unless a style that does nothing splits it.
    #[command(after_help = examples(&["scale app.wasm --sizes 250,500,1000,2000 -- --rows {\x1b[0mn}"]))]
    Scale(scale::Arguments),
    /// Explore a running module or a profile in the terminal
    #[command(after_help = examples(&["top app.wasm --save app.pb.gz", "top app.pb.gz --source src"]))]
    Top(top::Arguments),
    /// Write one HTML page with a flame graph, a timeline and the sites
    #[command(after_help = examples(&["report app.pb.gz -o app.html", "report --diff old.pb.gz new.pb.gz"]))]
    Report(report::Arguments),
    /// Write folded stacks, or a file for Speedscope or DHAT
    #[command(after_help = examples(&["export app.pb.gz --format folded --metric live", "export app.pb.gz --format dhat -o app.json"]))]
    Export(export::Arguments),
    /// Profile the modules that a Node program loads
    #[command(after_help = examples(&["exec -- node app.mjs", "exec -o tests.pb.gz --only parser -- npm test"]))]
    Exec(exec::Arguments),
    /// Rewrite a module for a web page, and write the script that records it
    #[command(after_help = examples(&["instrument app.wasm -o site/app.wasm"]))]
    Instrument(instrument::Arguments),
    /// Turn a page's recording into a profile
    #[command(after_help = examples(&["import memprofile.recording -o app.pb.gz"]))]
    Import(import::Arguments),
    /// Profile where a module spends its time
    #[command(alias = "profile")]
    #[command(after_help = examples(&["cpu app.wasm -- input.txt"]))]
    Cpu(cpu::Arguments),
    /// Say what is recognised in a module, without running it
    #[command(after_help = examples(&["inspect app.wasm"]))]
    Inspect(inspect::Arguments),
    /// Print a script that completes these commands in a shell
    #[command(after_help = examples(&["completions bash > ~/.local/share/bash-completion/completions/memprofile", "completions fish > ~/.config/fish/completions/memprofile.fish"]))]
    Completions(completions::Arguments),
}

pub fn main() -> ExitCode {
    let arguments = Arguments::try_parse()
        .unwrap_or_else(|error| hints::add(error, &Arguments::command()).exit());
    signals::survive_file_limit();
    let status = match arguments.command.unwrap_or(Command::Run(arguments.run)) {
        Command::Run(arguments) => run::execute(&arguments),
        Command::Summary(arguments) => summary::execute(&arguments),
        Command::Diff(arguments) => diff::execute(&arguments),
        Command::Check(arguments) => check::execute(&arguments),
        Command::Cpu(arguments) => cpu::execute(&arguments),
        Command::Leaks(arguments) => leaks::execute(&arguments),
        Command::Scale(arguments) => scale::execute(&arguments),
        Command::Top(arguments) => top::execute(&arguments),
        Command::Report(arguments) => report::execute(&arguments),
        Command::Export(arguments) => export::execute(&arguments),
        Command::Exec(arguments) => exec::execute(&arguments),
        Command::Instrument(arguments) => instrument::execute(&arguments),
        Command::Import(arguments) => import::execute(&arguments),
        Command::Completions(arguments) => completions::execute(&arguments, Arguments::command()),
        Command::Inspect(arguments) => inspect::execute(&arguments),
    };
    ExitCode::from(status.unwrap_or_else(|error| {
        output::error(&error);
        FAILED
    }))
}
