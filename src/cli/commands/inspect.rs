//! `memprofile inspect`

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use crate::cli::input::{naming, read_module};
use crate::cli::options::module::ModuleOptions;
use crate::cli::options::report::ReportOptions;
use crate::inspect::inspect;
use crate::render;

#[derive(Args)]
pub struct Arguments {
    /// A .wasm or .wat file
    module: PathBuf,
    #[command(flatten)]
    options: ModuleOptions,
    #[command(flatten)]
    report: ReportOptions,
}

pub fn execute(arguments: &Arguments) -> Result<u8> {
    let path = &arguments.module;
    let writer = arguments.report.writer(&[path])?;
    let preparation = arguments.options.preparation(None);
    let module = read_module(path, &preparation.debug_files)?;
    let inspection = naming(path, || inspect(&module, &preparation.options))?;
    let as_json = serde_json::to_value(&inspection)?;
    writer.write(
        |top| render::inspect::document(&inspection, top),
        |_| as_json,
    )?;
    Ok(0)
}
