//! Node as the host. Every Node process that the user's command starts loads our script, sends us
//! each module to be rewritten, and then sends the recordings of its instances.

mod modules;
mod process;
mod spool;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::{Context, Result, bail};
use regex::Regex;
use rustc_hash::FxHashMap;

use super::LogSink;
use super::recording_reader::{RecordingReader, RecordingState};
use crate::diagnostic::Diagnostic;
use crate::instrument::Preparation;
use modules::Modules;
pub use process::Process;
use spool::{Message, MessageKind, Spool};

const NODE_FAILED: &str =
    "Node could not write to the temporary folder; free some room, or set TMPDIR to another";

#[derive(Clone)]
pub struct NodeSettings {
    pub preparation: Preparation,
    /// Only modules whose path matches are profiled.
    pub only: Option<Regex>,
    /// A folder that outlasts the run, for a script that later processes may still load.
    pub lasting_folder: Option<PathBuf>,
    /// Is told at once of each module that runs unprofiled.
    pub on_untouched: fn(&Diagnostic),
}

pub struct NodeHost {
    spool: Spool,
    modules: Modules,
    reader: RecordingReader,
    /// The recordings that have begun, by the name that their messages have.
    recordings: FxHashMap<String, OpenRecording>,
    /// The first reason why events were lost.
    fault: Option<String>,
}

#[derive(Default)]
struct OpenRecording {
    next_piece: u32,
    state: RecordingState,
}

/// What a look at the temporary folder came to.
#[derive(Clone, Copy, PartialEq)]
pub enum Polled {
    Worked,
    Idle,
}

impl NodeHost {
    pub fn new(settings: NodeSettings, sink: Arc<dyn LogSink>) -> Result<Self> {
        let mut reader = RecordingReader::new(sink);
        if let Ok(now) = SystemTime::UNIX_EPOCH.elapsed() {
            reader.start_clock_at(now.as_secs_f64() * 1000.0);
        }
        Ok(Self {
            spool: Spool::new()?,
            modules: Modules::new(settings),
            reader,
            recordings: FxHashMap::default(),
            fault: None,
        })
    }

    /// Starts the user's command so that each Node process under it loads our script.
    pub fn start(&self, program: &Path, arguments: &[PathBuf]) -> Result<Process> {
        let lasting_folder = self.modules.settings.lasting_folder.as_deref();
        Process::start(program, arguments, &self.spool.node_options(lasting_folder))
    }

    /// Deals with all the messages that have arrived. A fault of ours is kept for
    /// [`Self::diagnostics`], and does not stop the user's program.
    pub fn poll(&mut self) -> Result<Polled> {
        let messages = self.spool.messages().unwrap_or_else(|error| {
            self.note_fault(&error);
            Vec::new()
        });
        let mut polled = Polled::Idle;
        for message in messages {
            if message.kind == MessageKind::OldNode {
                let version = self.spool.take_text(&message)?;
                bail!(
                    "Node {version} cannot run a module with two memories, which profiling needs; \
                     use Node 22 or later"
                );
            }
            if !self.is_due(&message) {
                continue;
            }
            match self.handle(&message) {
                Ok(()) => polled = Polled::Worked,
                Err(error) => self.note_fault(&error),
            }
        }
        Ok(polled)
    }

    /// What there is to say about the run so far.
    pub fn diagnostics(&self) -> Vec<Diagnostic> {
        let mut diagnostics = self.modules.untouched.clone();
        if !self.reader.has_instances() {
            let is_filtered = self.modules.settings.only.is_some();
            diagnostics.push(Diagnostic::NoModuleProfiled { is_filtered });
        }
        if let Some(cause) = self.cause_of_loss() {
            diagnostics.push(Diagnostic::EventsLost { cause });
        }
        diagnostics
    }

    /// What there is to say about the run, once the command has ended.
    pub fn final_diagnostics(&self) -> Vec<Diagnostic> {
        let mut diagnostics = self.diagnostics();
        if self.reader.has_unfinished_instances() && self.cause_of_loss().is_none() {
            diagnostics.push(Diagnostic::ProcessUnfinished);
        }
        diagnostics
    }

    fn cause_of_loss(&self) -> Option<String> {
        match &self.fault {
            Some(fault) => Some(fault.clone()),
            None => self
                .spool
                .has_unsent_fault()
                .then(|| NODE_FAILED.to_owned()),
        }
    }

    fn note_fault(&mut self, error: &anyhow::Error) {
        self.fault.get_or_insert_with(|| format!("{error:#}"));
    }

    /// A listing can miss one piece of a recording and yet have the next, which must then wait.
    fn is_due(&self, message: &Message) -> bool {
        let (MessageKind::Piece(number) | MessageKind::Closed(number)) = message.kind else {
            return true;
        };
        let recording = self.recordings.get(&message.name);
        number == recording.map_or(0, |recording| recording.next_piece)
    }

    fn handle(&mut self, message: &Message) -> Result<()> {
        match message.kind {
            MessageKind::Piece(_) => {
                let recording = self.recordings.entry(message.name.clone()).or_default();
                recording.next_piece += 1;
                self.spool.take(message, |piece| {
                    self.reader.read(piece, &mut recording.state)
                })?;
                Ok(())
            }
            MessageKind::Closed(_) => self.spool.take(message, |_| Ok(())),
            MessageKind::Question => {
                let question = self.spool.take_bytes(message)?;
                let answer = self
                    .modules
                    .answer(&message.name, question, &mut self.reader)?;
                self.spool.answer(&message.name, answer)
            }
            MessageKind::Rejected => {
                let cause = self.spool.take_text(message)?;
                self.modules
                    .withdraw(&message.name, &cause)
                    .context(NODE_FAILED)
            }
            MessageKind::Broken | MessageKind::OldNode => {
                self.spool.take_bytes(message)?;
                bail!(NODE_FAILED)
            }
        }
    }
}
