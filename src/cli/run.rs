//! `memprofile MODULE`

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;

use super::console::Attended;
use super::input::{naming, read_module};
use super::output;
use super::run_options::RunOptions;
use crate::analysis::attribution::Rules;
use crate::analysis::leaks::Report;
use crate::analysis::summary::{Summary, ViewSettings};
use crate::files::Destination;
use crate::profile::{INUSE_OBJECTS, INUSE_SPACE, Profile, Run};
use crate::render::{self, Document};
use crate::runtime::Stream;
use crate::session::{Finished, Live, Session};

pub const SUMMARY_ROWS: usize = 8;
/// More than a runtime keeps for itself.
const MANY_BLOCKS: i64 = 100;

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
    profile: impl FnOnce(&Session, &mut dyn FnMut(&Live)) -> Result<Finished<Profile>>,
) -> Result<u8> {
    let path = arguments.module()?;
    let (settings, quiet) = (arguments.options.settings()?, arguments.options.quiet);
    let wasm = read_module(path)?;
    let terminal = Attended::new(Stream::Stdout, quiet);
    let session = naming(path, || Session::new(&wasm, &settings, terminal.console()))?;

    if arguments.no_profile {
        arguments.options.monitor.refuse("--no-profile")?;
        let Finished {
            result: run,
            returned,
        } = naming(path, || session.run_plain())?;
        drop(terminal);
        return Ok(report_ending(
            &wasm.file_name(),
            &run,
            if quiet { &[] } else { &returned },
        ));
    }

    let out = output::chosen_or_named_after(arguments.out.as_ref(), path, extension);
    let is_page = out.extension().is_some_and(|extension| extension == "html");
    ensure!(
        !is_page,
        "{}: this would be a pprof file; for a page, use memprofile report",
        out.display()
    );
    let destination = output::destination(&out, &[path])?;
    let mut monitor = arguments
        .options
        .monitor
        .monitor(Some(destination.clone()), &[path])?;
    let mut on_tick = |live: &Live| monitor.attend(live, &*terminal.console());
    let Finished {
        result: profile,
        returned,
    } = naming(path, || profile(&session, &mut on_tick))?;
    terminal.console().step("Writing the profile");
    monitor.finish(&profile)?;
    drop(terminal);
    conclude(&profile, &destination, &returned, quiet)
}

/// Says what a run gave and what to type next, and returns the guest's status.
pub fn conclude(
    profile: &Profile,
    destination: &Destination,
    returned: &[String],
    quiet: bool,
) -> Result<u8> {
    let run = profile.run.clone().unwrap_or_default();
    if quiet {
        return Ok(report_ending(&profile.program.name, &run, &[]));
    }
    let mut document = render::summary::document(
        &Summary::new(profile, &ViewSettings::default())?,
        SUMMARY_ROWS,
    );
    if let Ok(leaks) = Report::new(profile, &Rules::default()) {
        render::leaks::classes(&mut document, &leaks);
    }
    render::run::returned(&mut document, returned);
    if !destination.is_stream() {
        let path = destination.path();
        render::run::next_step(
            &mut document,
            &path.to_string_lossy(),
            &next_command(profile, path),
        );
    }
    output::aside(&document);
    Ok(exit_status(&run))
}

/// Says only what must be said with no summary.
fn report_ending(name: &str, run: &Run, returned: &[String]) -> u8 {
    let mut document = if run.is_cut_short() {
        render::run::ending(name, run)
    } else {
        Document::default()
    };
    render::run::returned(&mut document, returned);
    if !document.blocks.is_empty() {
        output::aside(&document);
    }
    run.doubts.iter().for_each(|doubt| output::warning(doubt));
    exit_status(run)
}

/// The low byte, as the operating system keeps it.
fn exit_status(run: &Run) -> u8 {
    run.ending().exit_status() as u8
}

fn next_command(profile: &Profile, path: &Path) -> String {
    if profile.leaks().is_some() {
        return format!("memprofile leaks {}", output::quoted(path));
    }
    let totals = profile.totals();
    let much_is_live = profile
        .type_index(INUSE_SPACE)
        .is_some_and(|live| totals[live] > totals[profile.default_type] / 10);
    let many_are_live = profile
        .type_index(INUSE_OBJECTS)
        .is_some_and(|live| totals[live] >= MANY_BLOCKS);
    format!(
        "memprofile summary {} {}",
        output::quoted(path),
        if much_is_live || many_are_live {
            "--sort live"
        } else {
            "--by stack"
        }
    )
}
