//! The flags of a command that writes text, JSON or Markdown.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;

use crate::cli::paths;
use crate::cli::report_writer::{Format, ReportWriter};

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct ReportOptions {
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// Show at most N rows [default: 20, or all in JSON]
    #[arg(long, value_name = "N")]
    top: Option<usize>,
    /// Write the report here, not to standard output
    #[arg(short, long, value_name = "FILE")]
    out: Option<PathBuf>,
}

impl ReportOptions {
    /// Checks where the report will go, which is worth knowing before any module runs. `inputs`
    /// are all the files that the command reads.
    pub fn writer(&self, inputs: &[&Path]) -> Result<ReportWriter> {
        let destination = paths::optional_destination(self.out.as_deref(), inputs)?;
        Ok(ReportWriter::new(self.format, self.top, destination))
    }
}
