//! Runs a module that owns standard output and saves its profile, for `run` and for `cpu`.

use anyhow::Result;

use super::conclusion::{conclude, report_ending};
use super::input::{naming, read_module};
use super::options::profiling::ProfilingOptions;
use super::terminal::RunTerminal;
use crate::collect::{LiveSource, OnTick};
use crate::hosts::Stream;
use crate::profile::Profile;
use crate::session::wasmtime::{Finished, Session};

/// Has `take_profile` run the module, and returns the guest's status. `extension` ends the
/// profile's usual name.
pub fn profile_module(
    options: &ProfilingOptions,
    extension: &str,
    take_profile: impl FnOnce(&Session, OnTick) -> Result<Finished<Profile>>,
) -> Result<u8> {
    let path = options.module()?;
    let quiet = options.run.quiet;
    let settings = options.run.settings()?;
    let module = read_module(path, &settings.preparation.debug_files)?;
    let terminal = RunTerminal::new(Stream::Stdout, quiet);
    let console = terminal.console();
    let session = naming(path, || {
        Session::new(&module, &settings, terminal.console())
    })?;

    if options.no_profile {
        options.run.monitor.refuse("--no-profile")?;
        let finished = naming(path, || session.run_plain())?;
        drop(terminal);
        let returned: &[String] = if quiet { &[] } else { &finished.returned };
        let program = module.wasm().file_name();
        return Ok(report_ending(&program, &finished.result, returned));
    }

    let destination = options.destination(extension)?;
    let saved_to = Some(destination.clone());
    let (mut monitor, files) = options.run.monitor.prepare(saved_to, &[path])?;
    let mut on_tick = |live: &dyn LiveSource| monitor.tick(live, &|warning| console.warn(warning));
    let finished = naming(path, || take_profile(&session, &mut on_tick))?;
    let profile = &finished.result;
    console.step("Writing the profile");
    files.write(profile)?;
    drop(terminal);
    Ok(conclude(profile, &destination, &finished.returned, quiet))
}
