//! Flags in; output and an exit status out. Nothing else prints or exits.

mod check;
mod console;
mod cpu;
mod diff;
mod exec;
mod export;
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

use clap::{Parser, Subcommand};

/// memprofile could not do its job.
const FAILED: u8 = 2;

const EXAMPLES: &str = "\
Examples:
  memprofile app.wasm -- input.txt          Profile a program and write app.pb.gz
  memprofile lib.wasm --invoke 'step(3)'    Profile one export
  memprofile summary app.pb.gz --sort live  Show what was never freed
  memprofile diff old.wasm new.wasm         Show what a change did
  memprofile check app.wasm --init          Write a budget to hold in CI";

/// An exact, fast allocation profiler for WebAssembly
#[derive(Parser)]
#[command(version, after_help = EXAMPLES)]
#[command(args_conflicts_with_subcommands = true, subcommand_negates_reqs = true, arg_required_else_help = true)]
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
    Run(run::Arguments),
    /// Show the totals and the top sites of a profile or a module
    Summary(summary::Arguments),
    /// Show what changed between two profiles or modules, site by site
    Diff(diff::Arguments),
    /// Hold a run against a budget file
    Check(check::Arguments),
    /// Show what is left when a run ends, whether it is lost, and who holds it
    Leaks(leaks::Arguments),
    /// Run a module at several input sizes, and show how each site grows
    Scale(scale::Arguments),
    /// Explore a running module or a profile in the terminal
    Top(top::Arguments),
    /// Write one HTML page with a flame graph, a timeline and the sites
    Report(report::Arguments),
    /// Write folded stacks, or a file for Speedscope or DHAT
    Export(export::Arguments),
    /// Profile the modules that a Node program loads
    Exec(exec::Arguments),
    /// Rewrite a module for a web page, and write the script that records it
    Instrument(instrument::Arguments),
    /// Turn a page's recording into a profile
    Import(import::Arguments),
    /// Profile where a module spends its time
    #[command(alias = "profile")]
    Cpu(cpu::Arguments),
    /// Say what is recognised in a module, without running it
    Inspect(inspect::Arguments),
}

pub fn main() -> ExitCode {
    let arguments = Arguments::parse();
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
        Command::Inspect(arguments) => inspect::execute(&arguments),
    };
    ExitCode::from(status.unwrap_or_else(|error| {
        output::error(&error);
        FAILED
    }))
}
