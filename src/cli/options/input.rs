//! The flags of a command whose input is a profile, or a module or a command to run first.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::Args;

use super::javascript::LoadOptions;
use super::run::RunOptions;
use crate::cli::input::Subject;
use crate::cli::loader::Loader;
use crate::cli::paths;

/// The flags of a command that takes profiles, modules or a command.
#[derive(Args)]
pub struct InputOptions {
    /// Also save the profile of what is run
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    save: Option<PathBuf>,
    #[command(flatten)]
    run: RunOptions,
    #[command(flatten)]
    loading: LoadOptions,
}

impl InputOptions {
    /// The file that the user has named, or else the command after `--`.
    pub fn subject(&self, input: Option<&Path>) -> Result<Subject> {
        subject(input, &self.run, &self.loading)
    }

    /// `inputs` are all the files that the command reads.
    pub fn loader(&self, subject: &Subject, inputs: &[&Path]) -> Result<Loader> {
        let save = paths::optional_destination(self.save.as_deref(), inputs)?;
        let mut settings = self.run.settings()?;
        if let Subject::Command(_) = subject {
            // The command's words are no arguments for a baseline's guest.
            settings.guest.arguments.truncate(1);
        }
        if inputs.len() > 1 {
            // Two modules that are compared must read the same standard input.
            settings.guest.stdin.get_or_insert_default();
        }
        let (monitor, files) = self.run.monitor.prepare(save, inputs)?;
        Ok(Loader {
            settings,
            monitor,
            files,
            loading: self.loading.clone(),
            quiet: self.run.quiet,
            has_run: false,
        })
    }
}

/// [`InputOptions::subject`] for a command that saves no profile.
pub fn subject(input: Option<&Path>, run: &RunOptions, loading: &LoadOptions) -> Result<Subject> {
    let Some(path) = input else {
        return run.command_line().map(Subject::Command);
    };
    ensure!(
        !loading.are_given(),
        "{}: --only, --no-js-stacks and --all-js-stacks are for a command; leave them out, or \
         leave out the file and put the command after --",
        path.display()
    );
    Ok(Subject::File(path.to_owned()))
}
