//! `memprofile report`

use std::borrow::Cow;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;

use crate::analysis::ViewSettings;
use crate::analysis::interactive::{Excerpts, InteractiveReport, SourceState};
use crate::cli::input::naming;
use crate::cli::loader::Loader;
use crate::cli::options::input::InputOptions;
use crate::cli::options::sites::SiteOptions;
use crate::cli::options::source::SourceOptions;
use crate::cli::{output, paths};
use crate::profile::Profile;
use crate::render::{page, units};
use crate::symbols::Sources;

const FILES_TO_NAME: usize = 2;

#[derive(Args)]
pub struct Arguments {
    /// A pprof file, or a module to run first. With --diff, the one from before the change
    #[arg(required_unless_present = "guest_arguments")]
    input: Option<PathBuf>,
    /// With --diff, the one from after the change
    #[arg(requires = "diff")]
    after: Option<PathBuf>,
    /// Show what changed between two inputs
    #[arg(short, long, requires = "input")]
    diff: bool,
    /// Write the page here [default: <input name>.html]
    #[arg(short, long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// The metric to show first: bytes, count, live, peak, temp or any pprof type
    #[arg(long, value_name = "METRIC", visible_alias = "metric")]
    sort: Option<String>,
    #[command(flatten)]
    sources: SourceOptions,
    #[command(flatten)]
    sites: SiteOptions,
    #[command(flatten)]
    inputs: InputOptions,
}

pub fn execute(arguments: &Arguments) -> Result<u8> {
    // Of two inputs, the page is about the later one.
    let (earlier, later) = if arguments.diff {
        (arguments.input.as_deref(), arguments.after.as_deref())
    } else {
        (None, arguments.input.as_deref())
    };
    let subject = arguments.inputs.subject(later)?;
    let path = subject.path();
    let inputs: Vec<_> = earlier.into_iter().chain([path]).collect();
    let out = paths::chosen_or_named_after(arguments.out.as_deref(), path, "html");
    let destination = paths::destination(&out, &inputs)?;
    let sources = arguments.sources.sources(path)?;
    let mut loader = Loader::new(&arguments.inputs, &subject, &inputs)?;

    // Both must be readable before either is run.
    let earlier_input = earlier.map(|path| loader.read(path)).transpose()?;
    let later_input = loader.read_subject(&subject)?;
    let before = match earlier_input {
        Some(input) => Some(loader.baseline(input)?),
        None => None,
    };
    let profile = loader.subject(later_input)?;
    output::warn_about_run(&profile);

    let report = naming(path, || {
        make_report(&profile, before.as_ref(), &sources, arguments)
    })?;
    let names = earlier.map(|earlier| names_that_differ([earlier, path]));
    let names = names.as_ref().map(|[before, after]| [&**before, &**after]);
    destination.write(|file| page::write(&report, names, file))?;
    if !destination.is_stream() && !loader.quiet {
        note_missing_sources(&report.excerpts);
        output::note(format!("wrote {}; open it in a browser", out.display()));
    }
    Ok(0)
}

/// A page is often shared, so folders are named only if nothing else tells the two apart.
fn names_that_differ(paths: [&Path; 2]) -> [Cow<'_, str>; 2] {
    match paths.map(Path::file_name) {
        [Some(first), Some(second)] if first != second => {
            [first, second].map(OsStr::to_string_lossy)
        }
        _ => paths.map(Path::to_string_lossy),
    }
}

fn note_missing_sources(excerpts: &Excerpts) {
    for (state, reason) in [
        (
            SourceState::NotFound,
            "not found; name its folder with --source",
        ),
        (
            SourceState::Changed,
            "changed since it was profiled; name a folder of the old version with --source",
        ),
    ] {
        let files = excerpts.not_shown.iter().filter(|&(_, &it)| it == state);
        let files: Vec<_> = files
            .map(|(&file, _)| file.trim_start_matches("./"))
            .collect();
        if !files.is_empty() {
            let files = units::listed(&files, FILES_TO_NAME);
            output::note(format!("the page has no source for {files}: {reason}"));
        }
    }
}

fn make_report<'a>(
    profile: &'a Profile,
    before: Option<&'a Profile>,
    sources: &Sources,
    arguments: &Arguments,
) -> Result<InteractiveReport<'a>> {
    let settings = ViewSettings {
        rules: arguments.sites.rules(),
        sort: arguments.sort.clone(),
        ..ViewSettings::default()
    };
    match before {
        Some(before) => settings.rules.check_labels(&[before, profile])?,
        None => settings.rules.check_labels(&[profile])?,
    }
    InteractiveReport::new(profile, before, &settings, sources)
}
