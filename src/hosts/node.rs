//! Rewrites the modules that Node processes load, and takes in their recordings.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, bail};
use regex::Regex;
use rustc_hash::FxHashMap;
use serde::Deserialize;

use super::Prepared;
use super::replay::{Numbering, Replay};
use super::spool::{Kind, Letter, Spool};
use crate::instrument::{Host, Options};
use crate::module::{Layout, Wasm};
use crate::profile::{Ending, EndingKind, Profile};

const NODE_FAILED: &str =
    "Node could not write to the temporary folder; free some room, or set TMPDIR to another";

pub struct NodeSettings {
    pub options: Options,
    pub debug_files: Vec<PathBuf>,
    /// Only modules whose file matches are profiled.
    pub only: Option<Regex>,
    pub demangles: bool,
    pub note: fn(&str),
    pub warn: fn(&str),
}

pub struct NodeSession {
    settings: NodeSettings,
    spool: Spool,
    replay: Replay,
    /// By the hash of the original: its name, and the rewritten module or nothing.
    answers: FxHashMap<blake3::Hash, (String, Vec<u8>)>,
    /// By the name of the question.
    asked: FxHashMap<String, blake3::Hash>,
    /// For each recording, the piece that comes next.
    streams: FxHashMap<String, (u32, Numbering)>,
    notes: Vec<String>,
    /// The first reason why events were lost.
    fault: Option<String>,
}

#[derive(Deserialize)]
struct Hints {
    files: Vec<PathBuf>,
    url: Option<String>,
}

impl Hints {
    /// The engine was given only bytes, so the file is the one that holds them.
    fn path_of(self, bytes: &[u8], hash: &blake3::Hash) -> PathBuf {
        let holds_them = |file: &PathBuf| {
            fs::metadata(file).is_ok_and(|found| found.len() == bytes.len() as u64)
                && fs::read(file).is_ok_and(|content| content == bytes)
        };
        let in_url = || {
            self.url
                .as_deref()?
                .split(['?', '#'])
                .next()?
                .rsplit('/')
                .next()
                .filter(|last| last.ends_with(".wasm"))
        };
        let name = || {
            in_url().map_or_else(
                || format!("module-{}.wasm", &hash.to_hex()[..8]),
                str::to_owned,
            )
        };
        self.files
            .iter()
            .find(|file| holds_them(file))
            .cloned()
            .unwrap_or_else(|| name().into())
    }
}

impl NodeSession {
    pub fn new(settings: NodeSettings) -> Result<Self> {
        let mut replay = Replay::default();
        replay.start = SystemTime::UNIX_EPOCH
            .elapsed()
            .ok()
            .map(|time| time.as_secs_f64() * 1000.0);
        replay.warn = Some(settings.warn);
        let (answers, asked, streams, notes) = Default::default();
        Ok(Self {
            settings,
            spool: Spool::new()?,
            replay,
            answers,
            asked,
            streams,
            notes,
            fault: None,
        })
    }

    /// `lasting` is a folder that outlasts this session.
    pub fn node_options(&self, lasting: Option<&Path>) -> String {
        self.spool.node_options(lasting)
    }

    /// Deals with all that has arrived, and says whether there was anything. A fault of ours is kept for the profile,
    /// and does not stop the program.
    pub fn poll(&mut self) -> Result<bool> {
        let mut has_worked = false;
        for letter in self
            .spool
            .letters()
            .inspect_err(|error| self.note_fault(error))
            .unwrap_or_default()
        {
            if letter.kind == Kind::Old {
                let version =
                    String::from_utf8_lossy(&self.spool.take_bytes(&letter)?).into_owned();
                bail!(
                    "Node {version} cannot run a module with two memories, which profiling needs; use Node 22 or later"
                );
            }
            has_worked |= self
                .open(letter)
                .inspect_err(|error| self.note_fault(error))
                .unwrap_or(false);
        }
        Ok(has_worked)
    }

    fn note_fault(&mut self, error: &anyhow::Error) {
        self.fault.get_or_insert_with(|| format!("{error:#}"));
    }

    /// Leaves a letter whose turn has not come.
    fn open(&mut self, letter: Letter) -> Result<bool> {
        if let Kind::Piece(number) | Kind::Closed(number) = letter.kind {
            let (next, numbering) = self.streams.entry(letter.name.clone()).or_default();
            if number != *next {
                return Ok(false);
            }
            *next += u32::from(letter.kind == Kind::Piece(number));
            return self
                .spool
                .take(&letter, |file| self.replay.read(file, numbering))
                .map(|_| true);
        }
        let content = self.spool.take_bytes(&letter)?;
        match letter.kind {
            Kind::Question => self.answer(letter.name, content)?,
            Kind::Rejected => {
                let (name, answer) = self
                    .asked
                    .get(&letter.name)
                    .and_then(|hash| self.answers.get_mut(hash))
                    .context(NODE_FAILED)?;
                let (name, cause) = (name.clone(), String::from_utf8_lossy(&content));
                answer.clear();
                self.leave_untouched(
                    &name,
                    &format!("Node does not compile it once it is rewritten: {cause}"),
                );
            }
            _ => bail!(NODE_FAILED),
        }
        Ok(true)
    }

    fn answer(&mut self, name: String, mut question: Vec<u8>) -> Result<()> {
        let bytes = question
            .split_off(memchr::memchr(b'\n', &question).context("Node's question is damaged")? + 1);
        let hash = blake3::hash(&bytes);
        if !self.answers.contains_key(&hash) {
            let path = serde_json::from_slice::<Hints>(&question)?.path_of(&bytes, &hash);
            let file_name = path
                .file_name()
                .unwrap_or_default()
                .to_string_lossy()
                .into_owned();
            let answer = self.rewrite(path, bytes).unwrap_or_else(|error| {
                self.leave_untouched(&file_name, &format!("{error:#}"));
                Vec::new()
            });
            self.answers.insert(hash, (file_name, answer));
        }
        self.spool.answer(&name, &self.answers[&hash].1)?;
        self.asked.insert(name, hash);
        Ok(())
    }

    /// Gives nothing for a module that is not worth a word.
    fn rewrite(&mut self, path: PathBuf, bytes: Vec<u8>) -> Result<Vec<u8>> {
        let NodeSettings {
            options,
            debug_files,
            only,
            ..
        } = &self.settings;
        // Glue compiles tiny modules to learn what the engine can do. The engine has its own error for what is no module.
        let can_allocate = Layout::read(&bytes).is_ok_and(|layout| {
            !layout.defined_functions().is_empty()
                && (!layout.memories.is_empty() || layout.has_object_types())
        });
        if !can_allocate
            || only
                .as_ref()
                .is_some_and(|only| !only.is_match(&path.to_string_lossy()))
        {
            return Ok(Vec::new());
        }
        let (module, rewritten) =
            Prepared::new(Wasm::new(&path, bytes)?, Host::Node, options, debug_files)?;
        self.replay.add_module(module);
        Ok(rewritten)
    }

    fn leave_untouched(&mut self, name: &str, reason: &str) {
        let note = format!("{name} runs untouched and is not in the figures: {reason}");
        (self.settings.note)(&note);
        self.notes.push(note);
    }

    /// `program` names a profile of several modules, or of none.
    pub fn profile(&self, program: &str, ending: Ending, duration: Duration) -> Result<Profile> {
        let mut profile = self.replay.profile(self.settings.demangles)?;
        if profile.program.name.is_empty() {
            profile.program.name = program.to_owned();
        }
        profile.end_now(duration);
        let run = profile.run.get_or_insert_default();
        run.notes.extend(self.notes.iter().cloned());
        if self.replay.is_empty() {
            run.doubts.push(match self.settings.only {
                Some(_) => "no module was profiled; check that --only matches the path of one".to_owned(),
                None => "no module was profiled; check that the command runs Node, and instantiates one that has an allocator".to_owned(),
            });
        }
        if let Some(fault) = self
            .fault
            .as_deref()
            .or(self.spool.has_unsent_fault().then_some(NODE_FAILED))
        {
            run.doubts.push(format!("events were lost: {fault}"));
        } else if self.replay.unfinished() > 0 && ending.kind() != EndingKind::Running {
            run.doubts.push(
                "a process was killed or is still running, so the events of its last moments may be missing".to_owned(),
            );
        }
        run.ending = Some(ending);
        Ok(profile)
    }
}
