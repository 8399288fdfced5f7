//! The flags of a command whose input is a profile, or a module or a command to run first.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::Args;

use super::javascript::LoadOptions;
use super::run::RunOptions;
use crate::cli::input::Subject;

/// The flags of a command that takes profiles, modules or a command.
#[derive(Args)]
pub struct InputOptions {
    /// Also save the profile of what is run
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    pub save: Option<PathBuf>,
    #[command(flatten)]
    pub run: RunOptions,
    #[command(flatten)]
    pub loading: LoadOptions,
}

impl InputOptions {
    /// The file that the user has named, or else the command after `--`.
    pub fn subject(&self, input: Option<&Path>) -> Result<Subject> {
        subject(input, &self.run, &self.loading)
    }
}

/// [`InputOptions::subject`] for a command that saves no profile.
pub fn subject(input: Option<&Path>, run: &RunOptions, loading: &LoadOptions) -> Result<Subject> {
    let Some(path) = input else {
        return match run.cargo_words() {
            Some(words) => run.cargo_request(words).map(Subject::Cargo),
            None => run.command_line().map(Subject::Command),
        };
    };
    ensure!(
        !loading.are_given(),
        "{}: --no-js-stacks and --all-js-stacks are for a command; leave them out, or \
         leave out the file and put the command after --",
        path.display()
    );
    Ok(Subject::File(path.to_owned()))
}
