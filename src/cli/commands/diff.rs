//! `memprofile diff`

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;

use crate::analysis::diff::Diff;
use crate::analysis::summary::Grouping;
use crate::cli::input::{Input, naming};
use crate::cli::options::input::InputOptions;
use crate::cli::options::view::{Format, MarkOptions, ReportOptions, ViewOptions};
use crate::render;

#[derive(Args)]
pub struct Arguments {
    /// A pprof file, or a module to run first
    before: PathBuf,
    /// The same, after the change
    after: PathBuf,
    #[command(flatten)]
    options: Options,
}

/// The flags that `diff` and `summary` share.
#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    pub view: ViewOptions,
    #[command(flatten)]
    pub mark: MarkOptions,
    #[command(flatten)]
    pub report: ReportOptions,
    #[command(flatten)]
    pub inputs: InputOptions,
}

pub fn execute(arguments: &Arguments) -> Result<u8> {
    compare(&arguments.before, &arguments.after, &arguments.options)
}

pub fn compare(before: &PathBuf, after: &PathBuf, options: &Options) -> Result<u8> {
    let (report, mut loader) = (
        options.report.prepare(&[before, after])?,
        options.inputs.loader(&[before, after])?,
    );
    let debug_files = &loader.settings.preparation.debug_files;
    let read = |path| Input::read(path, debug_files);
    let (earlier, later) = rayon::join(|| read(before), || read(after));
    let (earlier, later) = (earlier?, later?);
    let (earlier, later) = (loader.baseline(earlier)?, loader.subject(later)?);
    let (earlier, later) = (
        naming(before, || options.mark.apply(earlier))?,
        naming(after, || options.mark.apply(later))?,
    );
    let settings = options.view.settings(Grouping::Function);
    let diff = settings
        .rules
        .check_labels(&[&earlier, &later])
        .and_then(|()| Diff::new(&earlier, &later, &settings))
        .with_context(|| format!("{} and {}", before.display(), after.display()))?;
    let folds = options.report.format == Format::Markdown;
    report.into_comment().show(
        |top| render::diff::document(&diff, top, folds),
        |top| render::diff::json(&diff, top),
    )?;
    Ok(0)
}
