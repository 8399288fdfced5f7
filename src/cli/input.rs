//! Reads a command's input, which is told to be a profile or a module by its content.

use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

use super::paths;
use super::programs::{Programs, command_under_node};
use crate::cargo::{Project, Request, Worktree};
use crate::files;
use crate::hosts::CommandLine;
use crate::module::{MAX_MODULE_BYTES, Original, Wasm};
use crate::profile::{self, Profile};
use crate::session::wasmtime::Settings;
use crate::wire::recording;

/// Enough to get past the blank lines at the top of a text module.
const HEAD_BYTES: u64 = 4096;

/// What the user has asked for a view of.
pub enum Subject {
    File(PathBuf),
    Command(CommandLine),
    Cargo(Request),
}

impl Subject {
    /// What messages call it, and outputs are named after.
    pub fn path(&self) -> &Path {
        match self {
            Self::File(path) => path,
            Self::Command(command) => command.script(),
            Self::Cargo(request) => Path::new(request.action.title()),
        }
    }

    /// How it is typed after a view's name and its flags.
    pub fn as_typed(&self) -> String {
        match self {
            Self::File(path) => paths::quoted(path),
            Self::Command(command) => {
                let words = command.words.iter().map(|word| word.to_string_lossy());
                let quoted =
                    words.map(|word| shlex::try_quote(&word).unwrap_or_default().into_owned());
                format!("-- {}", quoted.collect::<Vec<_>>().join(" "))
            }
            Self::Cargo(request) => format!("-- cargo memprofile {}", request.action.word()),
        }
    }
}

/// What a view can be of, once any file has been read.
pub enum Input {
    Command(CommandLine),
    Module(Arc<Original>),
    Profile(Box<Profile>),
    Programs(Programs),
}

impl Input {
    /// `debug_files` are tried for a module's names and lines.
    pub fn read(path: &Path, debug_files: &[PathBuf]) -> Result<Self> {
        naming(path, || Self::read_by_content(path, debug_files))
    }

    /// The file is opened once, since it may be a pipe.
    fn read_by_content(path: &Path, debug_files: &[PathBuf]) -> Result<Self> {
        let file = files::open(path)?;
        let mut head = Vec::new();
        (&file)
            .take(HEAD_BYTES)
            .read_to_end(&mut head)
            .context("cannot be read")?;
        ensure!(
            !head.is_empty(),
            "the file is empty; write or download it again"
        );
        refuse_recording(path, &head)?;
        if Wasm::is_start_of_module(&head) {
            let wasm = Wasm::new(path, files::read_rest(head, file, MAX_MODULE_BYTES)?)?;
            Ok(Self::Module(Arc::new(Original::new(wasm, debug_files)?)))
        } else {
            let profile = profile::decode(BufReader::new(head.chain(file)))?;
            Ok(Self::Profile(Box::new(profile)))
        }
    }

    /// A Cargo project is built here, unless it runs under Node.
    pub fn of(subject: &Subject, settings: &Settings) -> Result<Self> {
        match subject {
            Subject::File(path) => Self::read(path, &settings.preparation.debug_files),
            Subject::Command(command) => Ok(Self::Command(command.clone())),
            Subject::Cargo(request) => {
                let project = Project::open(request.clone())?;
                if project.needs_javascript() {
                    return Ok(Self::Command(command_under_node(&project, settings)?));
                }
                Ok(Self::Programs(build_programs(&project, None, settings)?))
            }
        }
    }

    /// Gives nothing unless there is just one.
    pub fn module(&self) -> Option<Arc<Original>> {
        match self {
            Self::Module(module) => Some(Arc::clone(module)),
            Self::Programs(programs) if let [only] = &programs.all[..] => {
                Some(Arc::clone(&only.module))
            }
            Self::Profile(_) | Self::Command(_) | Self::Programs(_) => None,
        }
    }
}

/// `worktree` is the checkout that the project lies in, if that is not the working tree.
pub fn build_programs(
    project: &Project,
    worktree: Option<&Worktree>,
    settings: &Settings,
) -> Result<Programs> {
    let read = |path: &Path| read_module(path, &settings.preparation.debug_files);
    Programs::build(project, worktree, settings, read)
}

/// Puts the file's name before whatever goes wrong.
pub fn naming<T>(path: &Path, work: impl FnOnce() -> Result<T>) -> Result<T> {
    work().with_context(|| path.display().to_string())
}

/// Reads the input of a command that takes only a module.
pub fn read_wasm(path: &Path) -> Result<Wasm> {
    naming(path, || {
        let content = files::read(path, MAX_MODULE_BYTES)?;
        if profile::decode(&content[..]).is_ok() {
            bail!(
                "this is a profile, not a module; read it with: memprofile summary {}",
                paths::quoted(path)
            );
        }
        refuse_recording(path, &content)?;
        Wasm::new(path, content)
    })
}

/// Reads and indexes the input of a command that takes only a module.
pub fn read_module(path: &Path, debug_files: &[PathBuf]) -> Result<Arc<Original>> {
    let wasm = read_wasm(path)?;
    naming(path, || Original::new(wasm, debug_files)).map(Arc::new)
}

fn refuse_recording(path: &Path, head: &[u8]) -> Result<()> {
    ensure!(
        !head.starts_with(recording::START),
        "this is a page's recording; make a profile of it with: memprofile import {}",
        paths::quoted(path)
    );
    Ok(())
}
