//! Answers a program's question of what to compile in place of each module that it loads.

mod clues;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use bytes::Bytes;
use rustc_hash::FxHashMap;
use wasm_encoder::{CustomSection, Section};

use crate::diagnostic::Diagnostic;
use crate::hosts::recording_reader::RecordingReader;
use crate::instrument::{
    Host, HostedModule, NoAllocator, Preparation, only_flag, prepare_for_host,
};
use crate::module::{Layout, Wasm};
use crate::wire::channel::UNTOUCHED_SECTION;
use clues::{Clues, Origin};

const DAMAGED: &str = "the program's message is damaged";

/// What a program that has asked a question is sent.
#[derive(Clone)]
pub struct Answer {
    /// For a question about a module, the number by which the program is to speak of that.
    pub number: u32,
    /// For such a question, what to compile. It is empty for a module that is to run as it is.
    pub bytes: Bytes,
}

impl Answer {
    pub fn empty(number: u32) -> Self {
        Self {
            number,
            bytes: Bytes::new(),
        }
    }
}

pub struct Modules {
    pub preparation: Preparation,
    host: Host,
    /// By number.
    known: Vec<KnownModule>,
    /// By the hash of the original, since many processes may load one module.
    numbers: FxHashMap<blake3::Hash, u32>,
    /// Whether any module has had the functions that were named, and why the first without did not.
    has_fitted_names: bool,
    misfit: Option<String>,
}

struct KnownModule {
    path: PathBuf,
    /// What the engine is to compile. It is empty if that is the original.
    replacement: Bytes,
    treatment: Treatment,
}

enum Treatment {
    Profiled,
    /// It cannot allocate, or is not the user's concern.
    PassedOver,
    /// It may allocate, but cannot be profiled.
    Untouched {
        cause: String,
        has_run: bool,
    },
}

impl Modules {
    pub fn new(preparation: Preparation, host: Host) -> Self {
        Self {
            preparation,
            host,
            known: Vec::new(),
            numbers: FxHashMap::default(),
            has_fitted_names: false,
            misfit: None,
        }
    }

    /// `reader` is told of a module that is rewritten. `files` may hold it, besides those that the
    /// question names.
    pub fn answer(
        &mut self,
        question: &[u8],
        files: &[PathBuf],
        reader: &mut RecordingReader,
    ) -> Result<Answer> {
        let line_end = memchr::memchr(b'\n', question).context(DAMAGED)?;
        let bytes = &question[line_end + 1..];
        let hash = blake3::hash(bytes);
        if !self.numbers.contains_key(&hash) {
            let clues: Clues = serde_json::from_slice(&question[..line_end]).context(DAMAGED)?;
            let origin = clues.origin_of(bytes, &hash, files);
            let module = self.take_in(origin, bytes, clues.scripts, reader);
            self.numbers.insert(hash, self.known.len() as u32);
            self.known.push(module);
        }
        let number = self.numbers[&hash];
        Ok(Answer {
            number,
            bytes: self.known[number as usize].replacement.clone(),
        })
    }

    /// Takes back an answer that the engine could not compile.
    pub fn withdraw(&mut self, number: u32, cause: &str) -> Result<()> {
        let module = self.known.get_mut(number as usize).context(DAMAGED)?;
        module.replacement = Bytes::new();
        module.treatment = Treatment::Untouched {
            cause: format!(
                "the engine does not compile it with memprofile's additions ({cause}); the fault is \
                 memprofile's, so please report it"
            ),
            has_run: true,
        };
        Ok(())
    }

    /// `section` is the [`UNTOUCHED_SECTION`] of a module that has been instantiated.
    pub fn note_untouched_instance(&mut self, section: &[u8]) -> Result<()> {
        let number = u32::from_le_bytes(section.try_into().context(DAMAGED)?);
        let module = self.known.get_mut(number as usize).context(DAMAGED)?;
        if let Treatment::Untouched { has_run, .. } = &mut module.treatment {
            *has_run = true;
        }
        Ok(())
    }

    /// One for each module that has run unprofiled, though it may have allocated.
    pub fn diagnostics(&self) -> Vec<Diagnostic> {
        let mut diagnostics = Vec::new();
        for module in &self.known {
            if let Treatment::Untouched {
                cause,
                has_run: true,
            } = &module.treatment
            {
                diagnostics.push(Diagnostic::ModuleLeftUntouched {
                    module: file_name(&module.path),
                    cause: cause.clone(),
                    only_others: self.flag_for_profiled(),
                });
            }
        }
        if let Some(cause) = self.misfit.clone().filter(|_| !self.has_fitted_names) {
            diagnostics.push(Diagnostic::NamedFunctionsFitNoModule { cause });
        }
        diagnostics
    }

    /// The `--only` that chooses the modules which could be profiled, if there are any.
    fn flag_for_profiled(&self) -> Option<String> {
        let known = self.known.iter();
        let profiled = known.filter(|module| matches!(module.treatment, Treatment::Profiled));
        only_flag(profiled.map(|module| file_name(&module.path)))
    }

    fn take_in(
        &mut self,
        origin: Origin,
        bytes: &[u8],
        scripts: Vec<PathBuf>,
        reader: &mut RecordingReader,
    ) -> KnownModule {
        let is_wanted = has_heap_and_code(bytes) && self.is_chosen(&origin);
        let mut module = KnownModule {
            path: origin.path,
            replacement: Bytes::new(),
            treatment: Treatment::PassedOver,
        };
        if !is_wanted {
            return module;
        }
        match self.prepare(&module.path, bytes, scripts) {
            Ok(hosted) => {
                reader.add_module(hosted.id, hosted.prepared);
                module.replacement = hosted.rewritten.into();
                module.treatment = Treatment::Profiled;
            }
            Err(error) if has_no_heap_of_its_own(bytes, &error) => {}
            Err(error) => {
                module.replacement = marked_as_untouched(bytes, self.known.len() as u32);
                module.treatment = Treatment::Untouched {
                    cause: format!("{error:#}"),
                    has_run: false,
                };
            }
        }
        module
    }

    /// With `--allocator auto`, a module that lacks the named functions keeps its own allocator.
    fn prepare(
        &mut self,
        path: &Path,
        bytes: &[u8],
        scripts: Vec<PathBuf>,
    ) -> Result<HostedModule> {
        let host = self.host;
        let prepare_with = |preparation: &Preparation| {
            let mut wasm = Wasm::new(path, bytes.to_vec())?;
            wasm.scripts.clone_from(&scripts);
            prepare_for_host(wasm, host, preparation)
        };
        let mut preparation = self.preparation.clone();
        let error = match prepare_with(&preparation) {
            Ok(module) => {
                self.has_fitted_names = true;
                return Ok(module);
            }
            Err(error) => error,
        };
        let options = &mut preparation.options;
        if !options.keeps_found || options.allocators.is_empty() {
            return Err(error);
        }
        options.allocators.clear();
        self.misfit.get_or_insert(format!("{error:#}"));
        prepare_with(&preparation)
    }

    fn is_chosen(&self, origin: &Origin) -> bool {
        match &self.preparation.only {
            Some(only) => only.is_match(&origin.path.to_string_lossy()),
            None => !origin.is_test_runners,
        }
    }
}

fn file_name(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default();
    name.to_string_lossy().into_owned()
}

/// Glue compiles tiny modules to learn what the engine can do, and those are not worth a word.
/// Nor are bytes that are no module, for which the engine has its own error.
fn has_heap_and_code(bytes: &[u8]) -> bool {
    Layout::read(bytes).is_ok_and(|layout| layout.has_heap_and_code())
}

/// Whether a module that could not be rewritten hides no allocation. That is so for one that gets
/// its blocks from another module, or that has no state in which to keep track of any.
fn has_no_heap_of_its_own(bytes: &[u8], error: &anyhow::Error) -> bool {
    NoAllocator::is_for_lack_of_state(error)
        || Layout::read(bytes).is_ok_and(|layout| layout.is_side_module())
}

fn marked_as_untouched(module: &[u8], number: u32) -> Bytes {
    let section = CustomSection {
        name: UNTOUCHED_SECTION.into(),
        data: number.to_le_bytes().to_vec().into(),
    };
    let mut marked = module.to_vec();
    section.append_to(&mut marked);
    marked.into()
}
