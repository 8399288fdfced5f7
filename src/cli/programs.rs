//! Builds a Cargo project, and profiles the programs that Cargo would have run.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};

use super::output;
use crate::cargo::{Action, Call, CargoCommand, Grants, Project, Worktree};
use crate::collect::OnTick;
use crate::hosts::{CommandLine, Console};
use crate::module::Original;
use crate::profile::{Profile, Sequence};
use crate::session::wasmtime::{Finished, Session, Settings};

/// How a program is started that has no system beneath it.
const BARE_MAIN: &str = "main(0, 0)";

/// A module, and what its project adds to the user's settings for it.
pub struct Program {
    pub name: String,
    pub module: Arc<Original>,
    arguments: Vec<String>,
    grants: Grants,
    has_no_system: bool,
}

/// All that one Cargo command runs, in order.
pub struct Programs {
    /// What their profile is named after.
    pub name: String,
    pub all: Vec<Program>,
}

impl Programs {
    /// `worktree` is the checkout that the project lies in. Its programs read the working tree's
    /// files, so that both sides of a diff have the same input.
    pub fn build(
        project: &Project,
        worktree: Option<&Worktree>,
        settings: &Settings,
        read_module: impl Fn(&Path) -> Result<Arc<Original>>,
    ) -> Result<Self> {
        let action = project.request.action;
        let calls = if action == Action::Run && !settings.guest.runs_command() {
            vec![call_of_library(project)?]
        } else {
            project.calls()?
        };
        let mut all = Vec::new();
        for mut call in calls {
            let module = read_module(&call.folder.join(&call.module))?;
            if let Some(worktree) = worktree {
                call.folder = worktree.original(&call.folder);
            }
            ensure!(
                !project.has_no_system() || call.arguments.is_empty(),
                "a program for this target gets no arguments; leave them out, or pass --target \
                 wasm32-wasip1"
            );
            all.push(Program {
                name: call.lasting_name(),
                module,
                grants: project.grants(&call),
                arguments: call.arguments,
                has_no_system: project.has_no_system(),
            });
        }
        let name = match action {
            Action::Run => all[0].name.clone(),
            _ => action.title().to_owned(),
        };
        Ok(Self { name, all })
    }

    /// Runs each, whether or not the one before has failed.
    pub fn profile(
        &self,
        settings: &Settings,
        console: &Arc<dyn Console>,
        on_tick: OnTick,
    ) -> Result<Finished<Profile>> {
        let mut sequence = Sequence::default();
        let mut returned = Vec::new();
        for program in &self.all {
            if self.all.len() > 1 {
                output::note(format!("running {}", program.name));
            }
            let finished = program.profile(settings, console, on_tick);
            let finished = finished.map_err(|error| error.context(program.name.clone()))?;
            for profile in finished.result {
                sequence.add(&program.name, profile);
            }
            returned = finished.returned;
            if sequence.was_stopped() {
                break;
            }
        }
        let result = sequence.finish(&self.name)?;
        Ok(Finished { result, returned })
    }
}

impl Program {
    fn profile(
        &self,
        users_settings: &Settings,
        console: &Arc<dyn Console>,
        on_tick: OnTick,
    ) -> Result<Finished<Vec<Profile>>> {
        let mut settings = users_settings.clone();
        let guest = &mut settings.guest;
        guest.arguments.truncate(1);
        guest.arguments.extend_from_slice(&self.arguments);
        guest.folders.extend_from_slice(&self.grants.folders);
        guest
            .environment
            .extend_from_slice(&self.grants.environment);
        if self.has_no_system && guest.runs_command() {
            guest.invocations.push(BARE_MAIN.parse()?);
        }
        let session = Session::new(&self.module, &settings, Arc::clone(console))?;
        let mut finished = session.profile_with_all_tests(on_tick)?;
        for profile in &mut finished.result {
            profile.program.name.clone_from(&self.name);
        }
        Ok(finished)
    }
}

/// Cargo does not run a library, whose export the user may still call.
fn call_of_library(project: &Project) -> Result<Call> {
    let [module] = <[PathBuf; 1]>::try_from(project.build()?).map_err(|modules| {
        let count = modules.len();
        anyhow!(
            "the build has made {count} modules; choose one for --invoke, with --lib, --bin or -p"
        )
    })?;
    Ok(Call {
        folder: std::env::current_dir()?,
        module,
        arguments: project.request.guest_arguments.clone(),
    })
}

/// The command that builds a project and runs it under Node.
pub fn command_under_node(project: &Project, settings: &Settings) -> Result<CommandLine> {
    let CargoCommand { words, environment } = project.command_for_javascript()?;
    Ok(CommandLine {
        words: words.into_iter().map(Into::into).collect(),
        environment: [environment, settings.guest.environment.clone()].concat(),
        timeout: settings.guest.timeout,
    })
}
