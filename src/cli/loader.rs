//! Turns a view's inputs into profiles, running those that are modules or commands.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};

use super::command::ProfiledCommand;
use super::input::{Input, Subject, naming};
use super::options::input::InputOptions;
use super::options::javascript::LoadOptions;
use super::programs::Programs;
use super::run_files::RunFiles;
use super::terminal::RunTerminal;
use super::{output, paths, signals};
use crate::diagnostic::Diagnostic;
use crate::hosts::{CommandLine, CommandOutput, Stream};
use crate::module::Original;
use crate::monitor::Monitor;
use crate::profile::{Names, Profile};
use crate::session::wasmtime::{Session, Settings};

/// What the flags say about running the inputs of one command.
pub struct Loader {
    pub settings: Settings,
    /// Watches the run of the subject, and not that of a baseline.
    pub monitor: Monitor,
    pub files: RunFiles,
    pub loading: LoadOptions,
    pub quiet: bool,
    /// Whether any input has been a module, so that the guest's options had a use.
    pub has_run: bool,
}

impl Loader {
    /// `inputs` are all the files that the command reads.
    pub fn new(options: &InputOptions, subject: &Subject, inputs: &[&Path]) -> Result<Self> {
        let save = paths::optional_destination(options.save.as_deref(), inputs)?;
        let mut settings = options.run.settings()?;
        if let Subject::Command(_) | Subject::Cargo(_) = subject {
            // The command's words are no arguments for a baseline's guest.
            settings.guest.arguments.truncate(1);
        }
        if inputs.len() > 1 {
            // Two modules that are compared must read the same standard input.
            settings.guest.stdin.get_or_insert_default();
        }
        let (monitor, files) = options.run.monitor.prepare(save, inputs)?;
        Ok(Self {
            settings,
            monitor,
            files,
            loading: options.loading.clone(),
            quiet: options.run.quiet,
            has_run: false,
        })
    }

    /// Reads an input, and runs nothing yet.
    pub fn read(&self, path: &Path) -> Result<Input> {
        Input::read(path, &self.settings.preparation.debug_files)
    }

    pub fn read_subject(&self, subject: &Subject) -> Result<Input> {
        Input::of(subject, &self.settings)
    }

    /// The profile of a view's only input.
    pub fn load(&mut self, subject: &Subject) -> Result<Profile> {
        let input = self.read_subject(subject)?;
        self.subject(input)
    }

    pub fn command(&self, line: CommandLine) -> ProfiledCommand {
        ProfiledCommand::new(line, &self.loading, &self.settings)
    }

    /// The profile that the command is about. This is the one that `--save` keeps.
    pub fn subject(&mut self, input: Input) -> Result<Profile> {
        let mut monitor = std::mem::take(&mut self.monitor);
        match input {
            Input::Command(line) => {
                profile_command_for_view(&self.command(line), &mut monitor, &self.files)
            }
            Input::Module(module) => {
                self.has_run = true;
                profile_for_view(
                    &module,
                    &self.settings,
                    &mut monitor,
                    &self.files,
                    self.quiet,
                )
            }
            Input::Programs(programs) => {
                self.profile_programs(&programs, &mut monitor, &self.files)
            }
            Input::Profile(profile) => {
                ensure!(
                    self.files.profile.is_none(),
                    "--save needs a module to run, and the input is a profile; copy the file"
                );
                if !self.has_run && self.has_options_for_guest() {
                    output::warning(Diagnostic::RunOptionsUnused);
                }
                if !self.has_run && !self.settings.preparation.debug_files.is_empty() {
                    output::warning(Diagnostic::DebugFileUnused);
                }
                let profile = self.with_chosen_names(*profile);
                self.files.write(&profile)?;
                Ok(profile)
            }
        }
    }

    /// A profile to compare with. A stop ends the command, since what follows would be stopped too.
    pub fn baseline(&mut self, input: Input) -> Result<Profile> {
        let (no_monitor, no_files) = (&mut Monitor::default(), &RunFiles::default());
        let (name, profile) = match input {
            Input::Module(module) => (
                module.wasm().path.display().to_string(),
                profile_for_view(&module, &self.settings, no_monitor, no_files, self.quiet)?,
            ),
            Input::Programs(programs) => {
                let profile = self.profile_programs(&programs, no_monitor, no_files)?;
                (programs.name, profile)
            }
            Input::Profile(profile) => return Ok(self.with_chosen_names(*profile)),
            Input::Command(_) => bail!("a command cannot be the baseline; save its profile first"),
        };
        self.has_run = true;
        if let Some(run) = &profile.run {
            ensure!(
                !run.ending().is_by_signal(),
                "{name}: the guest {}, so there is nothing to compare with",
                run.outcome()
            );
        }
        Ok(profile)
    }

    fn profile_programs(
        &self,
        programs: &Programs,
        monitor: &mut Monitor,
        files: &RunFiles,
    ) -> Result<Profile> {
        let terminal = RunTerminal::new(Stream::Stderr, self.quiet);
        let console = terminal.console();
        let finished = programs.profile(&self.settings, &console, &mut |live| {
            monitor.tick(live, &|warning| console.warn(warning));
        })?;
        files.write(&finished.result)?;
        Ok(finished.result)
    }

    fn has_options_for_guest(&self) -> bool {
        let guest = &self.settings.guest;
        let checks_stores = self.settings.preparation.options.checks_stores;
        guest.arguments.len() > 1
            || !guest.runs_command()
            || self.settings.preparation.only.is_some()
            || guest.iterations > 1
            || checks_stores
    }

    fn with_chosen_names(&self, mut profile: Profile) -> Profile {
        if self.settings.names == Names::Raw {
            for function in &mut profile.functions {
                function.name.clone_from(&function.symbol);
            }
        }
        profile
    }
}

/// Runs a module for a command that owns standard output, so the guest's goes to standard error.
pub fn profile_for_view(
    module: &Arc<Original>,
    settings: &Settings,
    monitor: &mut Monitor,
    files: &RunFiles,
    quiet: bool,
) -> Result<Profile> {
    let terminal = RunTerminal::new(Stream::Stderr, quiet);
    let console = terminal.console();
    let profile = naming(&module.wasm().path, || {
        let session = Session::new(module, settings, terminal.console())?;
        let finished = session.profile_as_one(&mut |live| {
            monitor.tick(live, &|warning| console.warn(warning));
        })?;
        Ok(finished.result)
    })?;
    // Signals are held back for as long as there is a terminal.
    files.write(&profile)?;
    Ok(profile)
}

/// As [`profile_for_view`], for a command.
pub fn profile_command_for_view(
    command: &ProfiledCommand,
    monitor: &mut Monitor,
    files: &RunFiles,
) -> Result<Profile> {
    signals::hold();
    let ended = command.run(&CommandOutput::Aside, &mut signals::take, &mut |live| {
        monitor.tick(live, &|warning| output::warning(warning));
    })?;
    files.write(&ended.profile)?;
    signals::release();
    Ok(ended.profile)
}
