//! Reads pprof from any producer, gzipped or not.
//!
//! The file is read one field at a time and each is counted against a limit, so that a damaged or
//! an enormous file is refused before it fills the memory. Fields may come in any order, so there
//! are two steps: [`Reader`] gathers them, and `assemble` then looks up ids and checks the whole.

mod assemble;
mod field;
mod limits;
mod run_weight;
mod samples;

use std::io::{BufRead, BufReader};

use anyhow::{Result, anyhow, ensure};
use flate2::bufread::MultiGzDecoder;
use prost::Message;

use super::{FORMAT_VERSION, Profile, proto};
use assemble::assemble;
use field::{Field, FieldKind};
pub(super) use limits::Limit;
use limits::TooLarge;
use run_weight::weigh_run;
use samples::SampleReader;

const GZIP_MAGIC: &[u8] = &[0x1f, 0x8b];
const BUFFER_BYTES: usize = 256 << 10;

/// Reads a whole profile. What it returns holds all the invariants of [`Profile`].
pub fn decode(mut input: impl BufRead) -> Result<Profile> {
    let read = if input.fill_buf()?.starts_with(GZIP_MAGIC) {
        let unzipped = MultiGzDecoder::new(input);
        read_profile(BufReader::with_capacity(BUFFER_BYTES, unzipped))
    } else {
        read_profile(input)
    };
    let profile = read.map_err(explain)?;
    if let Some(run) = &profile.run {
        ensure!(
            run.format_version <= FORMAT_VERSION,
            "the profile was written by a newer memprofile; upgrade to read it"
        );
    }
    Ok(profile)
}

/// Every fault but size means that the file is damaged, or is something else.
fn explain(error: anyhow::Error) -> anyhow::Error {
    if error.is::<TooLarge>() {
        return error;
    }
    anyhow!(
        "this is neither a whole pprof profile nor a module ({error:#}); write or download it again"
    )
}

fn read_profile(mut input: impl BufRead) -> Result<Profile> {
    let mut reader = Reader::default();
    let mut buffer = Vec::new();
    while !input.fill_buf()?.is_empty() {
        reader.add(&Field::read(&mut input, &mut buffer)?)?;
    }
    assemble(reader.tables, reader.samples)
}

/// The fields that have been read, and how much of each limit they take.
#[derive(Default)]
struct Reader {
    /// All but the samples.
    tables: proto::Profile,
    samples: SampleReader,
    file_bytes: usize,
    table_bytes: usize,
    table_entries: usize,
    run_weight: usize,
}

impl Reader {
    fn add(&mut self, field: &Field) -> Result<()> {
        self.file_bytes += field.encoded.len();
        Limit::FileBytes.check(self.file_bytes)?;
        match field.kind {
            FieldKind::Sample => self.samples.add(field.content),
            FieldKind::Run => {
                self.run_weight += weigh_run(field.content)?;
                Limit::RunWeight.check(self.run_weight)?;
                self.add_to_tables(field)
            }
            FieldKind::Other => self.add_to_tables(field),
        }
    }

    fn add_to_tables(&mut self, field: &Field) -> Result<()> {
        let known_locations = self.tables.location.len();
        self.tables.merge(field.encoded)?;
        // Comments are never read, and one packed field can hold millions.
        self.tables.comment.clear();

        let new_lines: usize = self.tables.location[known_locations..]
            .iter()
            .map(|location| location.line.len())
            .sum();
        self.table_bytes += field.encoded.len();
        self.table_entries += 1 + new_lines;
        Limit::TableBytes.check(self.table_bytes)?;
        Limit::TableEntries.check(self.table_entries)?;
        Ok(())
    }
}
