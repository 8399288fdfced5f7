//! Runs a guest that owns standard output, and saves its profile.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;

use super::command::{EndedCommand, ProfiledCommand};
use super::conclusion::{conclude, report_ending};
use super::input::{naming, read_module};
use super::options::monitor::MonitorOptions;
use super::options::profiling::ProfilingOptions;
use super::options::run::RunOptions;
use super::terminal::RunTerminal;
use super::{output, signals};
use crate::collect::{LiveSource, OnTick};
use crate::files::Destination;
use crate::hosts::{CommandOutput, Exit, Stream};
use crate::profile::{EndingKind, Profile};
use crate::session::wasmtime::{Finished, Session};

/// As [`profile_module`], unless the user wants no profile. `extension` ends its usual name.
pub fn run_module(
    options: &ProfilingOptions,
    extension: &str,
    take_profile: impl FnOnce(&Session, OnTick) -> Result<Finished<Profile>>,
) -> Result<u8> {
    let path = options.module()?;
    if options.no_profile {
        return run_plain(path, &options.run);
    }
    let destination = || options.destination(extension);
    profile_module(path, &options.run, destination, take_profile)
}

fn run_plain(path: &Path, options: &RunOptions) -> Result<u8> {
    let settings = options.settings()?;
    let module = read_module(path, &settings.preparation.debug_files)?;
    let terminal = RunTerminal::new(Stream::Stdout, options.quiet);
    let session = naming(path, || {
        Session::new(&module, &settings, terminal.console())
    })?;
    options.monitor.refuse("--no-profile")?;
    let finished = naming(path, || session.run_plain())?;
    drop(terminal);
    let returned: &[String] = if options.quiet {
        &[]
    } else {
        &finished.returned
    };
    let program = module.wasm().file_name();
    Ok(report_ending(&program, &finished.result, returned))
}

/// Has `take_profile` run the module, and returns the guest's status.
pub fn profile_module(
    path: &Path,
    options: &RunOptions,
    destination: impl FnOnce() -> Result<Destination>,
    take_profile: impl FnOnce(&Session, OnTick) -> Result<Finished<Profile>>,
) -> Result<u8> {
    let settings = options.settings()?;
    let module = read_module(path, &settings.preparation.debug_files)?;
    let terminal = RunTerminal::new(Stream::Stdout, options.quiet);
    let console = terminal.console();
    let session = naming(path, || {
        Session::new(&module, &settings, Arc::clone(&console))
    })?;

    let destination = destination()?;
    let (mut monitor, files) = options
        .monitor
        .prepare(Some(destination.clone()), &[path])?;
    let mut on_tick = |live: &dyn LiveSource| monitor.tick(live, &|warning| console.warn(warning));
    let finished = naming(path, || take_profile(&session, &mut on_tick))?;
    let profile = &finished.result;
    console.step("Writing the profile");
    files.write(profile)?;
    drop(terminal);
    Ok(conclude(
        profile,
        &destination,
        &finished.returned,
        options.quiet,
    ))
}

/// Returns the command's status.
pub fn profile_command(
    command: &ProfiledCommand,
    monitoring: &MonitorOptions,
    destination: &Destination,
    quiet: bool,
) -> Result<u8> {
    let script = command.line.script();
    let (mut monitor, files) = monitoring.prepare(Some(destination.clone()), &[script])?;
    signals::hold();
    let EndedCommand { profile, exit } =
        command.run(&CommandOutput::Own, &mut signals::take, &mut |live| {
            monitor.tick(live, &|warning| output::warning(warning));
        })?;
    files.write(&profile)?;
    signals::release();
    let status = conclude(&profile, destination, &[], quiet);
    // The profile of a command that stopped when asked says so, but the status is the command's own.
    let ending = profile.run.map(|run| run.ending().kind());
    let is_own_status = exit == Exit::Returned && ending != Some(EndingKind::TimedOut);
    Ok(if is_own_status { 0 } else { status })
}
