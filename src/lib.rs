//! An exact, fast allocation profiler for WebAssembly.
//!
//! Data flows one way: module, instrument, runtime, record, symbols, profile, analysis, render.

mod analysis;
mod cli;
mod files;
mod instrument;
mod module;
mod profile;
mod quantity;
mod record;
mod render;
mod runtime;
mod scan;
mod session;
mod symbols;

/// Runs the `memprofile` command on this process's arguments, and returns its exit status.
pub fn run_command_line() -> std::process::ExitCode {
    cli::main()
}
