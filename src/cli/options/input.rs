//! The flags of a command whose input is a profile, or a module to run first.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;

use super::run::RunOptions;
use crate::cli::loader::Loader;
use crate::cli::paths;

/// The flags of a command that takes profiles or modules.
#[derive(Args)]
pub struct InputOptions {
    /// Also save the profile of the module that is run
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    save: Option<PathBuf>,
    #[command(flatten)]
    run: RunOptions,
}

impl InputOptions {
    /// `inputs` are all the files that the command reads.
    pub fn loader(&self, inputs: &[&Path]) -> Result<Loader> {
        let save = paths::optional_destination(self.save.as_deref(), inputs)?;
        let mut settings = self.run.settings()?;
        if inputs.len() > 1 {
            // Two modules that are compared must read the same standard input.
            settings.guest.stdin.get_or_insert_default();
        }
        let (monitor, files) = self.run.monitor.prepare(save, inputs)?;
        Ok(Loader {
            settings,
            monitor,
            files,
            quiet: self.run.quiet,
            has_run: false,
        })
    }
}
