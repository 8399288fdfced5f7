//! `memprofile leaks`

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use crate::analysis::leaks::LeakReport;
use crate::cli::input::naming;
use crate::cli::loader::Loader;
use crate::cli::options::input::InputOptions;
use crate::cli::options::report::ReportOptions;
use crate::cli::options::sites::SiteOptions;
use crate::render;

#[derive(Args)]
pub struct Arguments {
    /// A module to run, or a profile that was recorded with --leaks
    #[arg(required_unless_present = "guest_arguments")]
    input: Option<PathBuf>,
    #[command(flatten)]
    sites: SiteOptions,
    #[command(flatten)]
    report: ReportOptions,
    #[command(flatten)]
    inputs: InputOptions,
}

pub fn execute(arguments: &Arguments) -> Result<u8> {
    let subject = arguments.inputs.subject(arguments.input.as_deref())?;
    let path = subject.path();
    let writer = arguments.report.writer(&[path])?;
    let mut loader = Loader::new(&arguments.inputs, &subject, &[path])?;
    loader.settings.scan_for_leaks();
    let profile = loader.load(&subject)?;

    let rules = arguments.sites.rules();
    naming(path, || rules.check_labels(&[&profile]))?;
    let leaks = naming(path, || LeakReport::new(&profile, &rules))?;
    writer.write(
        |top| render::leaks::document(&leaks, top),
        |top| render::leaks::json(&leaks, top),
    )?;
    Ok(0)
}
