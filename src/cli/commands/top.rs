//! `memprofile top`

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, ensure};
use clap::Args;

use crate::analysis::overview::Overview;
use crate::analysis::summary::Summary;
use crate::analysis::{Grouping, ViewSettings};
use crate::cli::conclusion::SUMMARY_ROWS;
use crate::cli::input::{Input, naming};
use crate::cli::loader::Loader;
use crate::cli::options::input::InputOptions;
use crate::cli::options::mark::MarkOptions;
use crate::cli::options::ranking::RankingOptions;
use crate::cli::options::source::SourceOptions;
use crate::cli::{output, paths, signals};
use crate::hosts::{CommandLine, CommandOutput, StopRequest};
use crate::module::Original;
use crate::render::{self, printable};
use crate::session::wasmtime::Session;
use crate::tui::{Activity, BackgroundRun, RunResult, Top, Viewer};

#[derive(Args)]
pub struct Arguments {
    /// A module to run, or a pprof file
    #[arg(required_unless_present = "guest_arguments")]
    input: Option<PathBuf>,
    #[command(flatten)]
    sources: SourceOptions,
    #[command(flatten)]
    ranking: RankingOptions,
    #[command(flatten)]
    mark: MarkOptions,
    #[command(flatten)]
    inputs: InputOptions,
}

pub fn execute(arguments: &Arguments) -> Result<u8> {
    ensure!(
        io::stdout().is_terminal(),
        "top needs a terminal; for a file or a pipe, use memprofile summary"
    );
    let settings = arguments.ranking.settings(Grouping::Line);
    let mut viewer = open(arguments, &settings)?;

    signals::hold_quit_too();
    let shown = viewer.show(take_stop_request);
    signals::release();
    leave_in_scrollback(&mut viewer, &settings)?;
    shown?;
    viewer.saved?;
    Ok(0)
}

/// A terminal that closes shows as a hang-up or as a failure to draw, and both end the run alike.
fn take_stop_request() -> Option<StopRequest> {
    match signals::take()? {
        StopRequest::HangUp => Some(StopRequest::Terminate),
        other => Some(other),
    }
}

/// Starts the module or the command, or loads the profile.
fn open(arguments: &Arguments, settings: &ViewSettings) -> Result<Viewer> {
    let subject = arguments.inputs.subject(arguments.input.as_deref())?;
    let path = subject.path();
    let mut loader = Loader::new(&arguments.inputs, &subject, &[path])?;
    let starting = Activity::Starting("Starting".to_owned());
    let mut top = Top::new(starting, settings.clone(), arguments.sources.sources(path)?);
    let file = match &loader.files.profile {
        Some(saved) => saved.path().to_owned(),
        None => paths::named_after(path, "pb.gz"),
    };
    // What was live at a mark is known only once the run has ended.
    let is_live = arguments.mark.at.is_none();
    match loader.read_subject(&subject)? {
        Input::Module(module) if is_live => {
            let run = run_in_background(module, loader)?;
            Ok(Viewer::of_run(top, run, file))
        }
        Input::Command(line) if is_live => {
            let run = run_command_in_background(line, loader)?;
            top.can_pause_guest = false;
            Ok(Viewer::of_run(top, run, file))
        }
        input => {
            let profile = loader.subject(input)?;
            let profile = naming(path, || arguments.mark.apply(profile))?;
            // A flag that does not fit the profile is refused before the screen is taken over.
            naming(path, || settings.rules.check_labels(&[&profile]))?;
            naming(path, || Summary::new(&profile, settings))?;
            top.show(profile, Activity::Ended);
            Ok(Viewer::of_profile(top))
        }
    }
}

fn run_in_background(module: Arc<Original>, loader: Loader) -> Result<BackgroundRun> {
    let Loader {
        mut settings,
        mut monitor,
        files,
        ..
    } = loader;
    settings.allow_pausing();
    // The keys are for the view.
    settings.guest.has_no_stdin = io::stdin().is_terminal();
    BackgroundRun::start(move |console, update_view| {
        let finished = naming(&module.wasm().path, || {
            let session = Session::new(&module, &settings, Arc::clone(&console))?;
            session.profile_allocations(&mut |live| {
                monitor.tick(live, &|warning| console.warn(warning));
                update_view(live);
            })
        })?;
        Ok(RunResult {
            saved: files.write(&finished.result),
            profile: finished.result,
        })
    })
}

fn run_command_in_background(line: CommandLine, loader: Loader) -> Result<BackgroundRun> {
    let command = loader.command(line);
    let Loader {
        mut monitor, files, ..
    } = loader;
    BackgroundRun::start(move |console, update_view| {
        // The console keeps its request, and the command is to get it once.
        let mut has_stopped = false;
        let mut take_stop_request = || {
            let request = console.stop_request().filter(|_| !has_stopped);
            has_stopped |= request.is_some();
            request
        };
        let output = CommandOutput::Console(Arc::clone(&console));
        let ended = command.run(&output, &mut take_stop_request, &mut |live| {
            monitor.tick(live, &|warning| console.warn(warning));
            update_view(live);
        })?;
        Ok(RunResult {
            saved: files.write(&ended.profile),
            profile: ended.profile,
        })
    })
}

/// Prints what a run gave, since the full screen takes all of it along when it goes.
fn leave_in_scrollback(viewer: &mut Viewer, settings: &ViewSettings) -> Result<()> {
    // A file or a pipe has had the guest's output all along.
    if io::stderr().is_terminal() {
        print_guest_output(viewer.top.output());
    }
    output::warnings(&viewer.warnings);
    if !viewer.is_of_run() {
        return Ok(());
    }
    let Some(profile) = viewer.top.profile() else {
        return Ok(());
    };
    let summary = Summary::new(profile, settings)?;
    let document = render::summary::document(&Overview::new(&summary, SUMMARY_ROWS));
    output::warnings(document.warnings());
    output::print(&output::text_for_stdout(&document))
}

fn print_guest_output(bytes: &[u8]) {
    let text = anstream::adapter::strip_str(&String::from_utf8_lossy(bytes)).to_string();
    for line in text.lines() {
        output::plain_aside(&format!("{}\n", printable(&line.replace('\t', "    "))));
    }
}
