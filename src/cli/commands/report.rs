//! `memprofile report`

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;

use crate::analysis::ViewSettings;
use crate::analysis::interactive::InteractiveReport;
use crate::cli::input::naming;
use crate::cli::options::input::InputOptions;
use crate::cli::options::sites::SiteOptions;
use crate::cli::options::source::SourceOptions;
use crate::cli::{output, paths};
use crate::profile::Profile;
use crate::render::page;
use crate::symbols::Sources;

#[derive(Args)]
pub struct Arguments {
    /// A pprof file, or a module to run first. With --diff, the one from before the change
    input: PathBuf,
    /// With --diff, the one from after the change
    #[arg(requires = "diff")]
    after: Option<PathBuf>,
    /// Show what changed between two inputs
    #[arg(short, long, requires = "after")]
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

impl Arguments {
    /// The input that the page is about. Of two, that is the later one.
    fn subject(&self) -> &Path {
        self.after.as_ref().unwrap_or(&self.input)
    }

    fn all_inputs(&self) -> Vec<&Path> {
        match &self.after {
            Some(after) => vec![&self.input, after],
            None => vec![&self.input],
        }
    }
}

pub fn execute(arguments: &Arguments) -> Result<u8> {
    let path = arguments.subject();
    let inputs = arguments.all_inputs();
    let out = paths::chosen_or_named_after(arguments.out.as_deref(), path, "html");
    let destination = paths::destination(&out, &inputs)?;
    let sources = arguments.sources.sources(path)?;
    let mut loader = arguments.inputs.loader(&inputs)?;

    // Both must be readable before either is run.
    let earlier_input = match arguments.after {
        Some(_) => Some(loader.read(&arguments.input)?),
        None => None,
    };
    let later_input = loader.read(path)?;
    let before = match earlier_input {
        Some(input) => Some(loader.baseline(input)?),
        None => None,
    };
    let profile = loader.subject(later_input)?;
    output::warn_about_run(&profile);

    let report = naming(path, || {
        make_report(&profile, before.as_ref(), &sources, arguments)
    })?;
    destination.write(|file| page::write(&report, file))?;
    if !destination.is_stream() && !loader.quiet {
        output::note(format!("wrote {}; open it in a browser", out.display()));
    }
    Ok(0)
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
