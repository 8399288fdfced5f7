//! `memprofile summary`

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::diff;
use crate::analysis::summary::{Grouping, Summary};
use crate::cli::input::naming;
use crate::render;

#[derive(Args)]
pub struct Arguments {
    /// A pprof file, or a module to run first
    input: PathBuf,
    /// With --diff, what to compare it with
    #[arg(requires = "diff")]
    after: Option<PathBuf>,
    /// Show what changed between two inputs, as `memprofile diff` does
    #[arg(short, long, requires = "after")]
    diff: bool,
    #[command(flatten)]
    options: diff::Options,
}

pub fn execute(
    Arguments {
        input: path,
        after,
        options,
        ..
    }: &Arguments,
) -> Result<u8> {
    if let Some(after) = after {
        return diff::compare(path, after, options);
    }
    let (report, mut loader) = (
        options.report.prepare(&[path])?,
        options.inputs.loader(&[path])?,
    );
    let profile = loader.subject(loader.read(path)?)?;
    let (profile, settings) = (
        naming(path, || options.mark.apply(profile))?,
        options.view.settings(Grouping::Line),
    );
    naming(path, || settings.rules.check_labels(&[&profile]))?;
    let summary = naming(path, || Summary::new(&profile, &settings))?;
    report.show(
        |top| render::summary::document(&summary, top),
        |top| render::summary::json(&summary, top),
    )?;
    Ok(0)
}
