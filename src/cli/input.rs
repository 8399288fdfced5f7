//! A command's input, which is a profile or a module to run.

use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;

use super::console::Attended;
use super::monitor::Monitor;
use super::output;
use super::run_options::RunOptions;
use crate::files::{self, Destination};
use crate::hosts::RECORDING_START;
use crate::module::{MAX_MODULE_BYTES, Wasm};
use crate::profile::{self, EndingKind, Profile};
use crate::runtime::{GuestSettings, Stream};
use crate::session::{Live, Session, Settings};

/// Enough to get past the blank lines at the top of a text module.
const HEAD_BYTES: u64 = 4096;

pub enum Input {
    Module(Arc<Wasm>),
    Profile(Box<Profile>),
}

/// Puts the file's name before whatever goes wrong.
pub fn naming<T>(path: &Path, work: impl FnOnce() -> Result<T>) -> Result<T> {
    work().with_context(|| path.display().to_string())
}

pub fn read_module(path: &Path) -> Result<Wasm> {
    naming(path, || {
        let content = files::read(path, MAX_MODULE_BYTES)?;
        if profile::decode(&content[..]).is_ok() {
            bail!(
                "this is a profile, not a module; read it with: memprofile summary {}",
                output::quoted(path)
            );
        }
        refuse_recording(path, &content)?;
        Wasm::new(path, content)
    })
}

fn refuse_recording(path: &Path, head: &[u8]) -> Result<()> {
    let command = format!("memprofile import {}", output::quoted(path));
    ensure!(
        !head.starts_with(RECORDING_START),
        "this is a page's recording; make a profile of it with: {command}"
    );
    Ok(())
}

pub fn save(profile: &Profile, destination: &Destination) -> Result<()> {
    destination.write(|file| profile::encode(profile, file))
}

impl Input {
    pub fn module(&self) -> Option<Arc<Wasm>> {
        if let Self::Module(wasm) = self {
            Some(Arc::clone(wasm))
        } else {
            None
        }
    }

    pub fn read(path: &Path) -> Result<Self> {
        naming(path, || {
            let (file, mut head) = (files::open(path)?, Vec::new());
            (&file)
                .take(HEAD_BYTES)
                .read_to_end(&mut head)
                .context("cannot be read")?;
            ensure!(
                !head.is_empty(),
                "the file is empty; write or download it again"
            );
            refuse_recording(path, &head)?;
            Ok(match Wasm::is_start_of_module(&head) {
                true => Self::Module(
                    Wasm::new(path, files::read_rest(head, file, MAX_MODULE_BYTES)?)?.into(),
                ),
                false => Self::Profile(profile::decode(BufReader::new(head.chain(file)))?.into()),
            })
        })
    }
}

/// The flags of a command that takes profiles or modules.
#[derive(Args)]
pub struct InputOptions {
    /// Also save the profile of the module that is run
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    save: Option<PathBuf>,
    #[command(flatten)]
    run: RunOptions,
}

/// Turns inputs into profiles, running those that are modules.
pub struct Loader {
    pub settings: Settings,
    pub monitor: Monitor,
    pub quiet: bool,
    has_run: bool,
}

impl InputOptions {
    pub fn loader(&self, inputs: &[&PathBuf]) -> Result<Loader> {
        let save = self
            .save
            .as_deref()
            .map(|path| output::destination(path, inputs))
            .transpose()?;
        let mut settings = self.run.settings()?;
        if inputs.len() > 1 {
            settings.guest.stdin.get_or_insert_default();
        }
        Ok(Loader {
            settings,
            monitor: self.run.monitor.monitor(save, inputs)?,
            quiet: self.run.quiet,
            has_run: false,
        })
    }
}

impl Loader {
    /// The profile that the command is about. This is the one that `--save` keeps.
    pub fn subject(&mut self, input: Input) -> Result<Profile> {
        let is_saved = matches!(input, Input::Profile(_));
        ensure!(
            self.monitor.destination.is_none() || !is_saved,
            "--save needs a module to run, and the input is a profile; copy the file"
        );
        let GuestSettings {
            arguments,
            invocation,
            iterations,
            ..
        } = &self.settings.guest;
        if is_saved
            && !self.has_run
            && (arguments.len() > 1 || invocation.is_some() || *iterations > 1)
        {
            output::warning(
                "the input is a profile, so nothing is run and the guest's options have no effect",
            );
        }
        let profile = self.load(input, true)?;
        self.monitor.finish(&profile)?;
        Ok(profile)
    }

    /// A profile to compare with. A stop ends the command, since what follows would be stopped too.
    pub fn baseline(&mut self, input: Input) -> Result<Profile> {
        let module = input.module();
        let profile = self.load(input, false)?;
        if let Some((module, run)) = module.zip(profile.run.as_ref()) {
            let is_stopped = matches!(
                run.ending().kind(),
                EndingKind::Interrupted | EndingKind::Terminated
            );
            ensure!(
                !is_stopped,
                "{}: the guest {}, so there is nothing to compare with",
                module.path.display(),
                run.outcome()
            );
        }
        Ok(profile)
    }

    fn load(&mut self, input: Input, is_monitored: bool) -> Result<Profile> {
        let wasm = match input {
            Input::Module(wasm) => wasm,
            Input::Profile(mut profile) => {
                if !self.settings.demangle {
                    profile
                        .functions
                        .iter_mut()
                        .for_each(|function| function.name.clone_from(&function.symbol));
                }
                return Ok(*profile);
            }
        };
        self.has_run = true;
        let terminal = Attended::new(Stream::Stderr, self.quiet);
        let mut on_tick =
            |live: &Live| _ = is_monitored.then(|| self.monitor.attend(live, &*terminal.console()));
        let run = || {
            Session::new(&wasm, &self.settings, terminal.console())?
                .profile_allocations(&mut on_tick)
        };
        Ok(naming(&wasm.path, run)?.result)
    }
}
