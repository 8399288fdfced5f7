//! `memprofile summary`

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::input::{Input, InputOptions, naming};
use super::view_options::{ReportOptions, ViewOptions};
use crate::analysis::summary::{Grouping, Summary};
use crate::render;

#[derive(Args)]
pub struct Arguments {
    /// A pprof file, or a module to run first
    input: PathBuf,
    #[command(flatten)]
    view: ViewOptions,
    #[command(flatten)]
    report: ReportOptions,
    #[command(flatten)]
    inputs: InputOptions,
}

pub fn execute(arguments: &Arguments) -> Result<u8> {
    let path = &arguments.input;
    let (report, loader) = (arguments.report.prepare(&[path])?, arguments.inputs.loader(&[path])?);
    let profile = loader.subject(Input::read(path)?)?;
    let summary = naming(path, || Summary::new(&profile, &arguments.view.settings(Grouping::Line)))?;
    report.show(|top| render::summary::document(&summary, top), |top| render::summary::json(&summary, top))?;
    Ok(0)
}
