//! `memprofile report`

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use crate::analysis::summary::ViewSettings;
use crate::cli::input::naming;
use crate::cli::options::input::InputOptions;
use crate::cli::options::view::{RuleOptions, SourceOptions};
use crate::cli::output;
use crate::render::page::{self, Page};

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
    rules: RuleOptions,
    #[command(flatten)]
    inputs: InputOptions,
}

pub fn execute(arguments: &Arguments) -> Result<u8> {
    let paths: Vec<_> = [&arguments.input]
        .into_iter()
        .chain(&arguments.after)
        .collect();
    let path = paths[paths.len() - 1];
    let out = output::chosen_or_named_after(arguments.out.as_ref(), path, "html");
    let destination = output::destination(&out, &paths)?;
    let (sources, mut loader) = (
        arguments.sources.sources(path)?,
        arguments.inputs.loader(&paths)?,
    );

    let earlier = arguments
        .after
        .as_ref()
        .map(|_| loader.read(&arguments.input))
        .transpose()?;
    let later = loader.read(path)?;
    let (before, profile) = (
        earlier.map(|input| loader.baseline(input)).transpose()?,
        loader.subject(later)?,
    );
    output::reservations(&profile);
    let settings = ViewSettings {
        rules: arguments.rules.rules(),
        sort: arguments.sort.clone(),
        ..ViewSettings::default()
    };
    let text = naming(path, || {
        settings
            .rules
            .check_labels(&before.iter().chain([&profile]).collect::<Vec<_>>())?;
        page::write(&Page {
            profile: &profile,
            before: before.as_ref(),
            settings: &settings,
            sources: &sources,
        })
    })?;
    destination.write(|file| file.write_all(text.as_bytes()))?;
    if !destination.is_stream() && !loader.quiet {
        output::note(&format!(
            "wrote {}; open it in a browser",
            destination.path().display()
        ));
    }
    Ok(0)
}
