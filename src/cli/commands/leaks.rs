//! `memprofile leaks`

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use crate::analysis::leaks::Report;
use crate::cli::input::naming;
use crate::cli::options::input::InputOptions;
use crate::cli::options::view::{ReportOptions, RuleOptions};
use crate::render;

#[derive(Args)]
pub struct Arguments {
    /// A module to run, or a profile that was recorded with --leaks
    input: PathBuf,
    #[command(flatten)]
    rules: RuleOptions,
    #[command(flatten)]
    report: ReportOptions,
    #[command(flatten)]
    inputs: InputOptions,
}

pub fn execute(
    Arguments {
        input: path,
        rules,
        report,
        inputs,
    }: &Arguments,
) -> Result<u8> {
    let (report, mut loader) = (report.prepare(&[path])?, inputs.loader(&[path])?);
    loader.settings.scan_for_leaks();
    let profile = loader.subject(loader.read(path)?)?;
    naming(path, || rules.rules().check_labels(&[&profile]))?;
    let leaks = naming(path, || Report::new(&profile, &rules.rules()))?;
    report.show(
        |top| render::leaks::document(&leaks, top),
        |top| render::leaks::json(&leaks, top),
    )?;
    Ok(0)
}
