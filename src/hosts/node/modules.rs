//! Answers Node's question of what to compile in place of each module that the program loads.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rustc_hash::FxHashMap;
use serde::Deserialize;

use super::NodeSettings;
use crate::diagnostic::Diagnostic;
use crate::hosts::recording_reader::RecordingReader;
use crate::instrument::{Host, HostedModule, prepare_for_host};
use crate::module::{Layout, Wasm};

pub struct Modules {
    pub settings: NodeSettings,
    /// One for each module that runs unprofiled, though it may allocate.
    pub untouched: Vec<Diagnostic>,
    /// By the hash of the original, since many processes may load one module.
    answers: FxHashMap<blake3::Hash, Answer>,
    /// Which module each question was about, by the question's name.
    questions: FxHashMap<String, blake3::Hash>,
}

struct Answer {
    file_name: String,
    /// Empty for a module that is to run as it is.
    rewritten: Vec<u8>,
}

/// The engine is given only bytes. These are Node's clues to where they came from.
#[derive(Deserialize)]
struct Clues {
    /// The files that the program has read lately.
    files: Vec<PathBuf>,
    /// The scripts that are loading the module, innermost first.
    scripts: Vec<PathBuf>,
    url: Option<String>,
}

impl Modules {
    pub fn new(settings: NodeSettings) -> Self {
        Self {
            settings,
            untouched: Vec::new(),
            answers: FxHashMap::default(),
            questions: FxHashMap::default(),
        }
    }

    /// Returns the rewritten module, or no bytes to leave it as it is. `reader` is told of a module
    /// that is rewritten.
    pub fn answer(
        &mut self,
        name: &str,
        mut question: Vec<u8>,
        reader: &mut RecordingReader,
    ) -> Result<&[u8]> {
        let line_end = memchr::memchr(b'\n', &question).context("Node's question is damaged")?;
        let bytes = question.split_off(line_end + 1);
        let hash = blake3::hash(&bytes);
        if !self.answers.contains_key(&hash) {
            let clues: Clues = serde_json::from_slice(&question)?;
            let path = clues.path_of(&bytes, &hash);
            let answer = self.first_answer(&path, bytes, clues.scripts, reader);
            self.answers.insert(hash, answer);
        }
        self.questions.insert(name.to_owned(), hash);
        Ok(&self.answers[&hash].rewritten)
    }

    /// Takes back an answer that Node could not compile. Gives nothing for an unknown question.
    pub fn withdraw(&mut self, question_name: &str, cause: &str) -> Option<()> {
        let answer = self.answers.get_mut(self.questions.get(question_name)?)?;
        answer.rewritten = Vec::new();
        let file_name = answer.file_name.clone();
        let cause = format!(
            "Node does not compile it with memprofile's additions ({cause}); if the program runs, \
             the fault is memprofile's, so please report it"
        );
        self.leave_untouched(file_name, cause);
        Some(())
    }

    fn first_answer(
        &mut self,
        path: &Path,
        bytes: Vec<u8>,
        scripts: Vec<PathBuf>,
        reader: &mut RecordingReader,
    ) -> Answer {
        let file_name = path.file_name().unwrap_or_default().to_string_lossy();
        let mut answer = Answer {
            file_name: file_name.into_owned(),
            rewritten: Vec::new(),
        };
        if !can_allocate(&bytes) || !self.is_chosen(path) {
            return answer;
        }
        match self.prepare(path, bytes, scripts) {
            Ok(module) => {
                reader.add_module(module.id, module.prepared);
                answer.rewritten = module.rewritten;
            }
            Err(error) => self.leave_untouched(answer.file_name.clone(), format!("{error:#}")),
        }
        answer
    }

    fn prepare(&self, path: &Path, bytes: Vec<u8>, scripts: Vec<PathBuf>) -> Result<HostedModule> {
        let mut wasm = Wasm::new(path, bytes)?;
        wasm.scripts = scripts;
        prepare_for_host(wasm, Host::Node, &self.settings.preparation)
    }

    fn is_chosen(&self, path: &Path) -> bool {
        let only = self.settings.only.as_ref();
        only.is_none_or(|only| only.is_match(&path.to_string_lossy()))
    }

    fn leave_untouched(&mut self, module: String, cause: String) {
        let diagnostic = Diagnostic::ModuleLeftUntouched { module, cause };
        (self.settings.on_untouched)(&diagnostic);
        self.untouched.push(diagnostic);
    }
}

/// Glue compiles tiny modules to learn what the engine can do, and those are not worth a word.
/// Nor are bytes that are no module, for which the engine has its own error.
fn can_allocate(bytes: &[u8]) -> bool {
    let Ok(layout) = Layout::read(bytes) else {
        return false;
    };
    let has_heap = !layout.memories.is_empty() || layout.has_object_types();
    has_heap && layout.has_code()
}

impl Clues {
    /// The file that holds the module, or else a name for it.
    fn path_of(&self, module: &[u8], hash: &blake3::Hash) -> PathBuf {
        if let Some(file) = self.files.iter().find(|file| holds(file, module)) {
            return file.clone();
        }
        match self.name_in_url() {
            Some(name) => name.into(),
            None => format!("module-{}.wasm", &hash.to_hex()[..8]).into(),
        }
    }

    fn name_in_url(&self) -> Option<&str> {
        let without_query = self.url.as_deref()?.split(['?', '#']).next()?;
        let last_part = without_query.rsplit('/').next()?;
        last_part.ends_with(".wasm").then_some(last_part)
    }
}

fn holds(file: &Path, module: &[u8]) -> bool {
    fs::metadata(file).is_ok_and(|found| found.len() == module.len() as u64)
        && fs::read(file).is_ok_and(|content| content == module)
}
