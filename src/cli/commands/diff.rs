//! `memprofile diff`

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use crate::cli::comparison::compare;
use crate::cli::options::summary::SummaryOptions;

#[derive(Args)]
pub struct Arguments {
    /// A pprof file, or a module to run first
    before: PathBuf,
    /// The same, after the change
    #[arg(required_unless_present = "guest_arguments")]
    after: Option<PathBuf>,
    #[command(flatten)]
    options: SummaryOptions,
}

pub fn execute(arguments: &Arguments) -> Result<u8> {
    compare(
        &arguments.before,
        arguments.after.as_deref(),
        &arguments.options,
    )
}
