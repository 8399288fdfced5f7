//! Flags in; output and an exit status out. Nothing else prints or exits.
//!
//! `commands/` has one file for each command, and `options/` the flags that several of them share.
//! The files beside them are what commands have in common: reading inputs, running modules,
//! printing, and the process's terminal and signals.

mod command;
mod commands;
mod comparison;
mod conclusion;
mod foreign_words;
mod hints;
mod input;
mod loader;
mod options;
mod output;
mod paths;
mod profiling;
mod programs;
mod report_writer;
mod repository;
mod run_files;
mod signals;
mod terminal;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use commands::Command;
use options::profiling::ProfilingOptions;

/// The exit status for when memprofile could not do its job.
const FAILED: u8 = 2;

const EXAMPLES: &str = "\
Examples:
  memprofile app.wasm -- input.txt          Profile a program and write app.pb.gz
  cargo memprofile run --release            Build a Rust program and profile it
  memprofile exec -- node app.mjs           Profile what a Node program loads
  memprofile leaks -- node app.mjs          Find the line that forgets to free
  memprofile summary app.pb.gz --sort live  Show what was never freed
  memprofile report app.pb.gz               Write a page with a flame graph
  memprofile diff old.wasm new.wasm         Show what a change did
  memprofile check app.wasm --init          Write a budget to hold in CI";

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
    // Without a command, the arguments are those of `run`.
    #[command(flatten)]
    run: ProfilingOptions,
}

/// Does what the process's arguments ask.
pub fn main() -> ExitCode {
    let words = foreign_words::set_apart(std::env::args_os().collect(), &mut Arguments::command());
    let arguments = match Arguments::try_parse_from(words) {
        Ok(arguments) => arguments,
        Err(error) => hints::add(error, &Arguments::command()).exit(),
    };
    signals::survive_file_limit();
    grow_heaps_in_large_steps();
    let command = arguments.command.unwrap_or(Command::Run(arguments.run));
    match command.execute(Arguments::command) {
        Ok(status) => status.into(),
        Err(error) => {
            output::error(&error);
            FAILED.into()
        }
    }
}

/// glibc grows a thread's heap by a system call for each page, which holds up the guest's page
/// faults too. With 10 million live blocks, this takes an eighth off the run.
fn grow_heaps_in_large_steps() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it only sets a parameter of the allocator, and no other thread has started.
    unsafe {
        libc::mallopt(libc::M_TOP_PAD, 64 << 20);
    }
}
