//! A page whose development server relays its messages, which are those of Node's
//! [channel](crate::wire::channel).
//!
//! One of these serves one load of a page, with its frames and its workers.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use rustc_hash::FxHashMap;

use crate::diagnostic::Diagnostic;
use crate::hosts::LogSink;
use crate::hosts::loaded::{Answer, Modules};
use crate::hosts::recording_reader::{RecordingReader, RecordingState};
use crate::instrument::Host;
use crate::instrument::Preparation;
use crate::wire::channel::{HELLO, PIECE, QUESTION, REJECTED, UNTOUCHED_INSTANCE};
use crate::wire::recording::{HEAD_BYTES, Head};

pub struct RelayedPage {
    modules: Modules,
    reader: RecordingReader,
    /// By the number that each thread has chosen for its recording.
    recordings: FxHashMap<u32, RecordingState>,
    /// The first reason why events were lost.
    fault: Option<String>,
}

/// What a page or one of its workers has sent.
pub struct PageMessage<'a> {
    kind: u32,
    number: u32,
    payload: &'a [u8],
}

impl<'a> PageMessage<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let head = Head::parse(bytes).context("the page's message is damaged")?;
        Ok(Self {
            kind: u32::from_le_bytes(head.kind),
            number: head.number,
            payload: &bytes[HEAD_BYTES..],
        })
    }

    /// Whether it is the greeting of a page that has just been loaded, and not that of a part.
    pub fn starts_page(&self) -> bool {
        self.kind == HELLO && self.payload == [1]
    }
}

impl RelayedPage {
    pub fn new(preparation: Preparation, sink: Arc<dyn LogSink>) -> Self {
        Self {
            modules: Modules::new(preparation, Host::Page),
            reader: RecordingReader::new(sink),
            recordings: FxHashMap::default(),
            fault: None,
        }
    }

    /// Gives the bytes of the answer. `served` are the modules' files that the server has sent.
    pub fn handle(&mut self, message: &PageMessage, served: &[PathBuf]) -> Vec<u8> {
        let answer = self.try_to_handle(message, served).unwrap_or_else(|error| {
            self.fault.get_or_insert(format!("{error:#}"));
            Answer::empty(0)
        });
        [&answer.number.to_le_bytes()[..], &answer.bytes].concat()
    }

    fn try_to_handle(&mut self, message: &PageMessage, served: &[PathBuf]) -> Result<Answer> {
        let PageMessage {
            kind,
            number,
            mut payload,
        } = *message;
        match kind {
            QUESTION => return self.modules.answer(payload, served, &mut self.reader),
            HELLO => _ = self.recordings.insert(number, RecordingState::default()),
            PIECE => {
                // An earlier load of the page may still be open in another tab.
                if let Some(state) = self.recordings.get_mut(&number) {
                    self.reader.read(&mut payload, state)?;
                }
            }
            UNTOUCHED_INSTANCE => self.modules.note_untouched_instance(payload)?,
            REJECTED => {
                let cause = String::from_utf8_lossy(payload);
                self.modules.withdraw(number, &cause)?;
            }
            _ => bail!("the page's message is of an unknown kind"),
        }
        Ok(Answer::empty(0))
    }

    pub fn has_instances(&self) -> bool {
        self.reader.has_instances()
    }

    /// What there is to say about the page so far.
    pub fn diagnostics(&self) -> Vec<Diagnostic> {
        let mut diagnostics = self.modules.diagnostics();
        let lost = self.fault.clone();
        diagnostics.extend(lost.map(|cause| Diagnostic::EventsLost { cause }));
        diagnostics
    }
}
