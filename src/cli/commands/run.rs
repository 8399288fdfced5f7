//! `memprofile MODULE`

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Args;

use crate::cli::conclusion::{conclude, report_ending};
use crate::cli::input::{naming, read_module};
use crate::cli::options::run::RunOptions;
use crate::cli::output;
use crate::cli::terminal::RunTerminal;
use crate::collect::{LiveSource, OnTick};
use crate::files::Destination;
use crate::hosts::Stream;
use crate::profile::Profile;
use crate::session::wasmtime::{Finished, Session};

#[derive(Args)]
#[group(skip)]
pub struct Arguments {
    /// A .wasm or .wat file
    #[arg(required = true)]
    module: Option<PathBuf>,
    /// Write the profile here [default: <module name>.pb.gz, or .cpu.pb.gz]
    #[arg(short, long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Run the module as it is and write nothing, as a baseline for timing
    #[arg(long)]
    no_profile: bool,
    #[command(flatten)]
    pub options: RunOptions,
}

impl Arguments {
    pub fn module(&self) -> Result<&PathBuf> {
        self.module.as_ref().context("name a module to run")
    }
}

pub fn execute(arguments: &Arguments) -> Result<u8> {
    execute_with(arguments, "pb.gz", |session, on_tick| {
        session.profile_allocations(on_tick)
    })
}

/// Runs the module with one kind of profiling. `extension` ends the profile's usual name.
pub fn execute_with(
    arguments: &Arguments,
    extension: &str,
    profile: impl FnOnce(&Session, OnTick) -> Result<Finished<Profile>>,
) -> Result<u8> {
    let path = arguments.module()?;
    let options = &arguments.options;
    let settings = options.settings()?;
    let module = read_module(path, &settings.preparation.debug_files)?;
    let terminal = RunTerminal::new(Stream::Stdout, options.quiet);
    let console = terminal.console();
    let session = naming(path, || {
        Session::new(&module, &settings, terminal.console())
    })?;

    if arguments.no_profile {
        options.monitor.refuse("--no-profile")?;
        let finished = naming(path, || session.run_plain())?;
        drop(terminal);
        let returned = if options.quiet {
            &[]
        } else {
            &finished.returned[..]
        };
        return Ok(report_ending(
            &module.wasm().file_name(),
            &finished.result,
            returned,
        ));
    }

    let destination = profile_destination(arguments, extension)?;
    let (mut monitor, files) = options
        .monitor
        .prepare(Some(destination.clone()), &[path])?;
    let mut on_tick = |live: &dyn LiveSource| monitor.tick(live, &|warning| console.warn(warning));
    let finished = naming(path, || profile(&session, &mut on_tick))?;
    console.step("Writing the profile");
    files.write(&finished.result)?;
    drop(terminal);
    conclude(
        &finished.result,
        &destination,
        &finished.returned,
        options.quiet,
    )
}

fn profile_destination(arguments: &Arguments, extension: &str) -> Result<Destination> {
    let module = arguments.module()?;
    let out = output::chosen_or_named_after(arguments.out.as_ref(), module, extension);
    ensure!(
        out.extension().is_none_or(|extension| extension != "html"),
        "{}: this would be a pprof file; for a page, use memprofile report",
        out.display()
    );
    output::destination(&out, &[module])
}
