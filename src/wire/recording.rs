//! The records of a recording. docs/recording-format.md defines them for other readers.
//!
//! Each record is a head of three little-endian words, which are its kind, a number and the length
//! of its payload, and then that payload. The number says which instance the record is about.

use std::fmt;
use std::io::{BufRead, Read};

use anyhow::{Context, Result, bail, ensure};

use super::ScriptId;
use super::channel::HEAP;
use super::threads::{SharedMemoryId, ThreadNumber, Ticket};

#[allow(clippy::all, reason = "generated")]
mod proto {
    include!(concat!(env!("OUT_DIR"), "/memprofile.recording.rs"));
}

pub use proto::Module as ModuleDescription;

/// Each version has only added to the last, so one reader takes them all.
pub const FORMAT_VERSION: u32 = 3;

/// Opens a recording. Its number is the format's version.
pub const START: &[u8; 4] = b"MPRC";
/// Announces an instance. Its payload is a [`ModuleId`], and may go on with a description.
pub const INSTANCE: &[u8; 4] = b"INST";
/// Its payload is two 64-bit floating-point times, and then events.
pub const EVENTS: &[u8; 4] = b"EVTS";
/// Says that all of the instance's events up to here are in the recording. If its payload is a
/// time, the instance is gone from then on.
pub const DONE: &[u8; 4] = b"DONE";
/// Its payload is a [`ScriptSource`]. Its number means nothing.
pub const SCRIPT: &[u8; 4] = b"SCRP";
/// Announces an instance whose events have [tickets](super::threads). Its payload is a
/// [`SharedMemoryId`] and a [`ThreadNumber`], and then that of an [`INSTANCE`].
pub const THREAD: &[u8; 4] = b"THRD";
/// Its payload is the two words of a [`Progress`], for the memory that the instance shares.
pub const PROGRESS: &[u8; 4] = b"UPTO";

// Where in a record's head each word starts.
pub const HEAD_KIND: usize = 0;
pub const HEAD_NUMBER: usize = 4;
pub const HEAD_LENGTH: usize = 8;
pub const HEAD_BYTES: usize = 12;

pub const MODULE_ID_BYTES: usize = blake3::OUT_LEN;
const TIME_BYTES: usize = size_of::<f64>();
/// The largest payload is a module's table of call sites.
const LARGEST_PAYLOAD: u32 = 256 << 20;

/// Stands for one module as it was rewritten. It is the hash of an encoded [`ModuleDescription`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ModuleId(pub [u8; MODULE_ID_BYTES]);

impl ModuleId {
    pub fn of_description(encoded: &[u8]) -> Self {
        Self(*blake3::hash(encoded).as_bytes())
    }
}

/// Tells apart the instances of one recording.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct InstanceNumber(u32);

pub enum Record<'a> {
    Start,
    Instance {
        number: InstanceNumber,
        module: ModuleId,
        /// Empty if an earlier record has given it, or the reader has it from the rewriter.
        description: &'a [u8],
        thread: Option<Thread>,
    },
    Progress {
        number: InstanceNumber,
        progress: Progress,
    },
    Events {
        number: InstanceNumber,
        events: TimedEvents<'a>,
        /// False if the input ends inside the record. Its last event may then be cut too.
        is_whole: bool,
    },
    Done {
        number: InstanceNumber,
        /// Present if the instance is gone, in milliseconds since 1970.
        gone_at: Option<f64>,
    },
    Script(ScriptSource<'a>),
    HeapPart {
        number: InstanceNumber,
        bytes: &'a [u8],
    },
    /// The input ends inside a record that is of no use in part.
    Cut,
}

/// One of the instances that share a memory.
#[derive(Clone, Copy)]
pub struct Thread {
    pub memory: SharedMemoryId,
    pub number: ThreadNumber,
}

/// Says that the host reads all logs of a shared memory after it has seen this ticket come next.
#[derive(Clone, Copy)]
pub struct Progress {
    pub ticket: Ticket,
    /// Whether the program is exiting. The host has then taken the ticket itself.
    pub is_last: bool,
}

fn parse_thread(number: InstanceNumber, payload: &[u8]) -> Option<Record<'_>> {
    let (memory, rest) = payload.split_first_chunk()?;
    let (thread, rest) = rest.split_first_chunk()?;
    let (module, description) = rest.split_first_chunk()?;
    let thread = Thread {
        memory: SharedMemoryId(u64::from_le_bytes(*memory)),
        number: ThreadNumber(u32::from_le_bytes(*thread)),
    };
    Some(Record::Instance {
        number,
        module: ModuleId(*module),
        description,
        thread: Some(thread),
    })
}

fn parse_progress(number: InstanceNumber, payload: &[u8]) -> Option<Record<'_>> {
    let (ticket, rest) = payload.split_first_chunk()?;
    let progress = Progress {
        ticket: Ticket(u32::from_le_bytes(*ticket)),
        is_last: u32::from_le_bytes(*rest.first_chunk()?) != 0,
    };
    Some(Record::Progress { number, progress })
}

/// A script that a caller lies in. Any text that the host could not get is empty.
pub struct ScriptSource<'a> {
    pub id: ScriptId,
    /// Its path or its URL.
    pub name: &'a str,
    /// The code as the engine ran it.
    pub code: &'a str,
    /// The URL that the sources of its map are relative to.
    pub map_url: &'a str,
    pub map: &'a str,
    /// Whether the engine has run other code than the file holds, as after a loader's transform.
    pub is_transformed: bool,
}

impl<'a> ScriptSource<'a> {
    /// The payload is the id, a word of flags, and then each text after a word with its length.
    pub fn parse(payload: &'a [u8]) -> Option<Self> {
        let (id, rest) = payload.split_first_chunk()?;
        let (flags, mut rest) = rest.split_first_chunk()?;
        let mut next_text = || {
            let (length, after_length) = rest.split_first_chunk()?;
            let (text, after) =
                after_length.split_at_checked(u32::from_le_bytes(*length) as usize)?;
            rest = after;
            str::from_utf8(text).ok()
        };
        Some(Self {
            id: ScriptId(u64::from_le_bytes(*id)),
            name: next_text()?,
            code: next_text()?,
            map_url: next_text()?,
            map: next_text()?,
            is_transformed: u32::from_le_bytes(*flags) != 0,
        })
    }
}

/// Events, and the stretch of time that they fell in, as milliseconds since 1970.
pub struct TimedEvents<'a> {
    pub from_millis: f64,
    pub to_millis: f64,
    pub words: &'a [u32],
}

pub struct Head {
    pub kind: [u8; 4],
    pub number: u32,
    pub length: u32,
}

impl Head {
    /// Gives nothing if the bytes end inside the head.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let word_at = |start: usize| bytes.get(start..)?.first_chunk().copied();
        Some(Self {
            kind: word_at(HEAD_KIND)?,
            number: u32::from_le_bytes(word_at(HEAD_NUMBER)?),
            length: u32::from_le_bytes(word_at(HEAD_LENGTH)?),
        })
    }
}

/// Has room for one record. Making that afresh for each would cost more than the replay.
#[derive(Default)]
pub struct RecordReader {
    payload: Vec<u8>,
    words: Vec<u32>,
}

impl RecordReader {
    /// Gives nothing at the end of the input.
    pub fn next(&mut self, input: &mut impl BufRead) -> Result<Option<Record<'_>>> {
        self.read_up_to(HEAD_BYTES as u64, input)?;
        if self.payload.is_empty() {
            return Ok(None);
        }
        let Some(head) = Head::parse(&self.payload) else {
            return Ok(Some(Record::Cut));
        };
        ensure!(
            head.length <= LARGEST_PAYLOAD,
            "a record is longer than any that is written"
        );
        // Events are nearly all of a recording, so they are spared a copy where they are at hand.
        let at_hand = input.fill_buf().context("cannot be read")?;
        if let Some(payload) = at_hand.get(..head.length as usize)
            && head.kind == *EVENTS
            && let Some([from_millis, to_millis]) = split_events(payload, &mut self.words)
        {
            input.consume(head.length as usize);
            let events = TimedEvents {
                from_millis,
                to_millis,
                words: &self.words,
            };
            return Ok(Some(Record::Events {
                number: InstanceNumber(head.number),
                events,
                is_whole: true,
            }));
        }
        self.read_up_to(head.length.into(), input)?;
        let is_whole = self.payload.len() == head.length as usize;
        self.parse(&head.kind, head.number, is_whole).map(Some)
    }

    fn read_up_to(&mut self, length: u64, input: &mut impl Read) -> Result<()> {
        self.payload.clear();
        input
            .take(length)
            .read_to_end(&mut self.payload)
            .context("cannot be read")?;
        Ok(())
    }

    fn parse(&mut self, kind: &[u8; 4], number: u32, is_whole: bool) -> Result<Record<'_>> {
        if kind == START {
            ensure!(number <= FORMAT_VERSION, NewerFormat);
            return Ok(Record::Start);
        }
        let number = InstanceNumber(number);
        if kind == EVENTS
            && let Some([from_millis, to_millis]) = split_events(&self.payload, &mut self.words)
        {
            let events = TimedEvents {
                from_millis,
                to_millis,
                words: &self.words,
            };
            return Ok(Record::Events {
                number,
                events,
                is_whole,
            });
        }
        match (kind, self.payload.split_first_chunk()) {
            (EVENTS | INSTANCE | SCRIPT | HEAP | THREAD | PROGRESS, _) if !is_whole => {
                Ok(Record::Cut)
            }
            (THREAD, _) => {
                parse_thread(number, &self.payload).context("the record of a thread is damaged")
            }
            (PROGRESS, _) => {
                parse_progress(number, &self.payload).context("the record of a ticket is damaged")
            }
            (HEAP, _) => Ok(Record::HeapPart {
                number,
                bytes: &self.payload,
            }),
            (SCRIPT, _) => ScriptSource::parse(&self.payload)
                .map(Record::Script)
                .context("the record of a script is damaged"),
            (INSTANCE, Some((module, description))) => Ok(Record::Instance {
                number,
                module: ModuleId(*module),
                description,
                thread: None,
            }),
            (DONE, _) => Ok(Record::Done {
                number,
                gone_at: self.payload.first_chunk().copied().map(f64::from_le_bytes),
            }),
            _ => bail!("a record is of an unknown kind"),
        }
    }
}

/// Gives the two times of a record of events, and puts the rest into `words`.
fn split_events(payload: &[u8], words: &mut Vec<u32>) -> Option<[f64; 2]> {
    let (from, rest) = payload.split_first_chunk::<TIME_BYTES>()?;
    let (to, rest) = rest.split_first_chunk::<TIME_BYTES>()?;
    words.clear();
    words.extend(rest.as_chunks().0.iter().map(|it| u32::from_le_bytes(*it)));
    Some([*from, *to].map(f64::from_le_bytes))
}

/// The error for a recording whose version is above [`FORMAT_VERSION`].
#[derive(Debug)]
pub struct NewerFormat;

impl fmt::Display for NewerFormat {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("the recording was made by a newer memprofile; upgrade to read it")
    }
}
