//! Reads the records of a recording. docs/recording-format.md defines them.

use std::io::Read;

use anyhow::{Context, Result, bail, ensure};

use super::header::ModuleId;

const FORMAT_VERSION: u32 = 1;
pub const START: &[u8; 4] = b"MPRC";
const HEAD_BYTES: u64 = 12;
/// The largest is a module's table of call sites.
const LARGEST_RECORD: u32 = 256 << 20;

pub enum Record<'a> {
    Start,
    /// The description is empty if an earlier record has given it.
    Instance {
        module: ModuleId,
        description: &'a [u8],
    },
    /// Times are milliseconds since 1970.
    Events {
        from: f64,
        to: f64,
        words: &'a [u32],
        is_whole: bool,
    },
    /// All of the instance's events up to here are in the recording.
    Done,
    /// The file ends inside a record that is of no use in part.
    Cut,
}

/// Room for one record. Making it afresh for each would cost more than the replay.
#[derive(Default)]
pub struct Buffers {
    payload: Vec<u8>,
    words: Vec<u32>,
}

/// Returns the next record and the number of its instance.
pub fn next<'a>(
    input: &mut impl Read,
    Buffers { payload, words }: &'a mut Buffers,
) -> Result<Option<(u32, Record<'a>)>> {
    let mut read = |length: u64, bytes: &mut Vec<u8>| {
        bytes.clear();
        input
            .take(length)
            .read_to_end(bytes)
            .context("cannot be read")
    };
    read(HEAD_BYTES, payload)?;
    let [kind, number, length] = match payload.as_chunks::<4>().0 {
        &[kind, number, length] => [kind, number, length],
        _ => return Ok((!payload.is_empty()).then_some((0, Record::Cut))),
    };
    let (number, length) = (u32::from_le_bytes(number), u32::from_le_bytes(length));
    ensure!(
        length <= LARGEST_RECORD,
        "a record is longer than any that is written"
    );
    read(length.into(), payload)?;
    let is_whole = payload.len() == length as usize;
    let record = match (
        &kind,
        payload.split_first_chunk::<16>(),
        payload.split_first_chunk::<32>(),
    ) {
        (START, ..) if number > FORMAT_VERSION => bail!(NewerFormat),
        (START, ..) => Record::Start,
        (b"EVTS", Some((times, events)), _) => {
            let time = |position: usize| f64::from_le_bytes(times.as_chunks().0[position]);
            words.clear();
            words.extend(
                events
                    .as_chunks()
                    .0
                    .iter()
                    .map(|word| u32::from_le_bytes(*word)),
            );
            Record::Events {
                from: time(0),
                to: time(1),
                words,
                is_whole,
            }
        }
        (b"EVTS" | b"INST", ..) if !is_whole => Record::Cut,
        (b"INST", _, Some((module, description))) => Record::Instance {
            module: *module,
            description,
        },
        (b"DONE", ..) => Record::Done,
        _ => bail!("a record is of an unknown kind"),
    };
    Ok(Some((number, record)))
}

#[derive(Debug)]
pub struct NewerFormat;

impl std::fmt::Display for NewerFormat {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(
            f,
            "the recording was made by a newer memprofile; upgrade to read it"
        )
    }
}
