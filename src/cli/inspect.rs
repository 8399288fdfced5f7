//! `memprofile inspect`

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::input::{naming, read_module};
use super::run_options::ModuleOptions;
use super::view_options::ReportOptions;
use crate::{render, session};

#[derive(Args)]
pub struct Arguments {
    /// A .wasm or .wat file
    module: PathBuf,
    #[command(flatten)]
    options: ModuleOptions,
    #[command(flatten)]
    report: ReportOptions,
}

pub fn execute(
    Arguments {
        module: path,
        options,
        report,
    }: &Arguments,
) -> Result<u8> {
    let (report, wasm) = (report.prepare(&[path])?, read_module(path)?);
    let inspection = naming(path, || {
        session::inspect(&wasm, &options.instrument(), &options.debug_files)
    })?;
    let as_json = serde_json::to_value(&inspection)?;
    report.show(
        |top| render::inspect::document(&inspection, top),
        |_| as_json,
    )?;
    Ok(0)
}
