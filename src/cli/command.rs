//! Runs a command of the user's under Node, for `exec` and for the views.

use anyhow::{Context, Result};
use regex::Regex;

use super::options::cache;
use super::options::javascript::LoadOptions;
use crate::collect::OnTick;
use crate::files;
use crate::hosts::{CommandLine, CommandOutput, Exit, StopRequest};
use crate::instrument::Preparation;
use crate::profile::{Names, Profile};
use crate::session::wasmtime::Settings;

/// A command, and what is done with the modules that it loads.
#[derive(Clone)]
pub struct ProfiledCommand {
    pub line: CommandLine,
    pub preparation: Preparation,
    pub names: Names,
    /// Those of a budget, for the functions whose own maximum is wanted.
    pub patterns: Vec<Regex>,
}

pub struct EndedCommand {
    pub profile: Profile,
    /// How the command itself has ended, whatever it was asked to do.
    pub exit: Exit,
}

impl ProfiledCommand {
    /// Takes from a module's `settings` those that suit a command too.
    pub fn new(line: CommandLine, loading: &LoadOptions, settings: &Settings) -> Self {
        Self {
            line,
            preparation: loading.apply_to(settings.preparation.clone()),
            names: settings.names,
            patterns: settings.patterns.clone(),
        }
    }

    /// What `take_stop_request` gives is passed on to the command.
    #[cfg(unix)]
    pub fn run(
        &self,
        output: &CommandOutput,
        take_stop_request: &mut dyn FnMut() -> Option<StopRequest>,
        on_tick: OnTick,
    ) -> Result<EndedCommand> {
        let mut preparation = self.preparation.clone();
        // They are read only when a module is loaded, and by then the old profile would be lost.
        for path in &preparation.debug_files {
            files::open(path).with_context(|| format!("--debug-file {}", path.display()))?;
        }
        // One module whose frees cannot be seen is no reason to leave it unprofiled.
        let options = &mut preparation.options;
        options.watches_leaks_if_able = std::mem::take(&mut options.watches_leaks);

        let mut session = crate::session::node::NodeSession::new(
            &self.line,
            preparation,
            self.names,
            self.patterns.clone(),
            cache::folder(),
        )?;
        let exit = session.run(output, take_stop_request, on_tick)?;
        let profile = session.finish(&exit)?;
        Ok(EndedCommand { profile, exit })
    }

    #[cfg(not(unix))]
    pub fn run(
        &self,
        _: &CommandOutput,
        _: &mut dyn FnMut() -> Option<StopRequest>,
        _: OnTick,
    ) -> Result<EndedCommand> {
        anyhow::bail!("a command needs the named pipes of Linux or macOS; run it in WSL")
    }
}
