//! Reads pprof from any producer, gzipped or not.
//!
//! The file is read one field at a time and each is counted against a limit, so that a damaged or an
//! enormous file is refused before it fills the memory.

use std::io::{self, BufRead, BufReader, Read};

use anyhow::{Context, Result, anyhow, bail, ensure};
use bytesize::ByteSize;
use flate2::bufread::MultiGzDecoder;
use prost::Message;
use prost::encoding::{self, WireType};
use rustc_hash::FxHashMap;

use super::{
    EMPTY_STACK, FORMAT_VERSION, Function, Line, Location, Profile, Program, Sample, SampleType,
    StackId, proto,
};

const MAX_BYTES: u64 = 1 << 30;
const MAX_FIELD_BYTES: u64 = 32 << 20;
/// A leak scan has entries for every stack.
const MAX_RUN_BYTES: u64 = 128 << 20;
const MAX_RUN_WEIGHT: usize = 24_000_000;
/// For all but the samples.
const MAX_TABLE_BYTES: u64 = 256 << 20;
const MAX_TABLE_ENTRIES: usize = 4_000_000;
const MAX_SAMPLES: usize = 4_000_000;
const MAX_VALUES: usize = 32_000_000;
const MAX_STACK_ENTRIES: usize = 32_000_000;

const GZIP_MAGIC: &[u8] = &[0x1f, 0x8b];
const SAMPLE_KEY: u64 = 2 << 3 | LENGTH_PREFIXED;
const RUN_KEY: u64 = 7109 << 3 | LENGTH_PREFIXED;
const LENGTH_PREFIXED: u64 = 2;

#[derive(Debug)]
struct TooLarge(String);

impl std::error::Error for TooLarge {}

impl std::fmt::Display for TooLarge {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(
            f,
            "the profile is too large: the limit is {}; cut it down with `go tool pprof -proto -focus`",
            self.0
        )
    }
}

fn within<T: PartialOrd>(amount: T, limit: T, name: impl FnOnce(T) -> String) -> Result<()> {
    if amount > limit {
        Err(TooLarge(name(limit)).into())
    } else {
        Ok(())
    }
}

pub fn decode(mut input: impl BufRead) -> Result<Profile> {
    let read = match input.fill_buf()?.starts_with(GZIP_MAGIC) {
        true => read_fields(BufReader::with_capacity(
            256 << 10,
            MultiGzDecoder::new(input),
        )),
        false => read_fields(input),
    };
    let profile = read.and_then(|(tables, samples)| assemble(tables, samples)).map_err(|error| {
        if error.is::<TooLarge>() {
            return error;
        }
        anyhow!("this is neither a whole pprof profile nor a module ({error:#}); write or download it again")
    })?;
    ensure!(
        profile
            .run
            .as_ref()
            .is_none_or(|run| run.format_version <= FORMAT_VERSION),
        "the profile was written by a newer memprofile; upgrade to read it"
    );
    Ok(profile)
}

fn read_fields(mut input: impl BufRead) -> Result<(proto::Profile, Samples)> {
    let (mut tables, mut samples) = (proto::Profile::default(), Samples::new());
    let (mut bytes, mut table_bytes, mut table_entries, mut run_weight) = (0, 0, 0, 0);
    let mut field = Vec::new();
    while !input.fill_buf()?.is_empty() {
        field.clear();
        let key = read_varint(&mut input, &mut field)?;
        let length = match key & 7 {
            0 => read_varint(&mut input, &mut field).map(|_| 0)?,
            1 => 8,
            LENGTH_PREFIXED => read_varint(&mut input, &mut field)?,
            5 => 4,
            _ => bail!("a field has an unknown type"),
        };
        within(
            length,
            if key == RUN_KEY {
                MAX_RUN_BYTES
            } else {
                MAX_FIELD_BYTES
            },
            |limit| format!("{} for one entry", ByteSize(limit)),
        )?;
        let header = field.len();
        field.resize(header + length as usize, 0);
        input.read_exact(&mut field[header..]).map_err(cut_short)?;
        bytes += field.len() as u64;
        within(bytes, MAX_BYTES, |limit| {
            format!("{} uncompressed", ByteSize(limit))
        })?;
        if key == SAMPLE_KEY {
            samples.add(&field[header..])?;
            continue;
        }
        if key == RUN_KEY {
            run_weight += weigh(&field[header..], &RUN_SHAPE)?;
            within(run_weight, MAX_RUN_WEIGHT, |_| {
                "about 6 million leak findings, or 750,000 marks".to_owned()
            })?;
        }
        let locations = tables.location.len();
        tables.merge(&field[..])?;
        table_bytes += field.len() as u64;
        table_entries += 1 + tables.location[locations..]
            .iter()
            .map(|location| location.line.len())
            .sum::<usize>();
        tables.comment.clear();
        within(table_bytes, MAX_TABLE_BYTES, |limit| {
            format!("{} of names and locations", ByteSize(limit))
        })?;
        within(table_entries, MAX_TABLE_ENTRIES, |limit| {
            format!("{limit} names, locations and lines")
        })?;
    }
    Ok((tables, samples))
}

/// What one of a message's fields weighs, roughly by the memory it takes, and which of them hold lists of their own.
struct Shape(usize, &'static [(u32, Shape)]);

const RUN_SHAPE: Shape = Shape(
    32,
    &[
        (2, Shape(4, &[])),
        (11, Shape(4, &[(2, Shape(1, &[])), (7, Shape(1, &[]))])),
    ],
);

/// An entry of two bytes can take a hundred once it is decoded, so they are counted first.
fn weigh(mut message: &[u8], Shape(each, nested): &Shape) -> Result<usize> {
    let mut weight = 0;
    while !message.is_empty() && weight <= MAX_RUN_WEIGHT {
        let (number, wire_type) = encoding::decode_key(&mut message)?;
        let mut content = message;
        encoding::skip_field(wire_type, number, &mut message, Default::default())?;
        weight += each;
        if let Some((_, shape)) = nested
            .iter()
            .find(|field| field.0 == number && wire_type == WireType::LengthDelimited)
        {
            let length = encoding::decode_varint(&mut content)?;
            weight += weigh(&content[..length as usize], shape)?;
        }
    }
    Ok(weight)
}

fn cut_short(error: io::Error) -> anyhow::Error {
    if error.kind() == io::ErrorKind::UnexpectedEof {
        anyhow!("it is cut short")
    } else {
        error.into()
    }
}

fn read_varint(input: &mut impl Read, field: &mut Vec<u8>) -> Result<u64> {
    let start = field.len();
    let mut byte = [0x80];
    while byte[0] >= 0x80 && field.len() - start < 10 {
        input.read_exact(&mut byte).map_err(cut_short)?;
        field.push(byte[0]);
    }
    Ok(encoding::decode_varint(&mut &field[start..])?)
}

/// The samples, while their locations are still known only by id.
struct Samples {
    profile: Profile,
    /// Each location id that a sample names, and the number that stands for it in the stacks.
    location_ids: FxHashMap<u64, u32>,
    /// The sample before, outermost first. Neighbours share most of their stack.
    previous: Vec<(u64, StackId)>,
    /// Each set of text labels, as pairs of string indices, and its number.
    label_sets: FxHashMap<Vec<(i64, i64)>, u32>,
    labels: usize,
    values_each: Option<usize>,
    sample: proto::Sample,
}

impl Samples {
    fn new() -> Self {
        Self {
            profile: Profile::new(Vec::new(), 0),
            location_ids: FxHashMap::default(),
            previous: Vec::new(),
            label_sets: FxHashMap::from_iter([(Vec::new(), 0)]),
            labels: 0,
            values_each: None,
            sample: proto::Sample::default(),
        }
    }

    fn add(&mut self, encoded: &[u8]) -> Result<()> {
        let Self {
            profile,
            location_ids,
            previous,
            sample,
            ..
        } = self;
        sample.clear();
        sample.merge(encoded)?;
        ensure!(
            *self.values_each.get_or_insert(sample.value.len()) == sample.value.len(),
            "samples differ in length"
        );

        let inwards = sample.location_id.iter().rev();
        let shared = inwards
            .clone()
            .zip(&*previous)
            .take_while(|(id, frame)| **id == frame.0)
            .count();
        previous.truncate(shared);
        within(
            profile.stacks.len() + inwards.len() - shared,
            MAX_STACK_ENTRIES,
            |limit| format!("{limit} frames"),
        )?;
        for &id in inwards.skip(shared) {
            let next = location_ids.len() as u32;
            let location = *location_ids.entry(id).or_insert(next);
            within(next as usize, MAX_TABLE_ENTRIES, |limit| {
                format!("{limit} locations")
            })?;
            previous.push((
                id,
                profile.push_stack(
                    previous.last().map_or(EMPTY_STACK, |frame| frame.1),
                    location,
                ),
            ));
        }
        within(profile.samples.len() + 1, MAX_SAMPLES, |limit| {
            format!("{limit} samples")
        })?;
        within(
            profile.values.len() + sample.value.len(),
            MAX_VALUES,
            |limit| format!("{limit} values"),
        )?;
        let set: Vec<_> = sample
            .label
            .iter()
            .filter(|label| label.str != 0)
            .map(|label| (label.key, label.str))
            .collect();
        let (next, length) = (self.label_sets.len() as u32, set.len());
        let labels = *self.label_sets.entry(set).or_insert(next);
        self.labels += if labels == next { length } else { 0 };
        within(self.labels, MAX_TABLE_ENTRIES, |limit| {
            format!("{limit} labels")
        })?;
        profile.samples.push(Sample {
            stack: previous.last().map_or(EMPTY_STACK, |frame| frame.1),
            labels,
        });
        profile.values.extend(&sample.value);
        Ok(())
    }
}

/// Turns string indices into text. One long string could be named by a great many entries.
struct Texts<'a> {
    table: &'a [Vec<u8>],
    bytes_copied: u64,
}

impl Texts<'_> {
    fn get(&mut self, index: i64) -> Result<String> {
        let bytes = self
            .table
            .get(index as usize)
            .context("a name is missing")?;
        self.bytes_copied += bytes.len() as u64;
        within(self.bytes_copied, MAX_TABLE_BYTES, |limit| {
            format!("{} of names", ByteSize(limit))
        })?;
        Ok(String::from_utf8_lossy(bytes).into_owned())
    }

    fn sample_type(&mut self, value_type: &proto::ValueType) -> Result<SampleType> {
        Ok(SampleType {
            name: self.get(value_type.r#type)?,
            unit: self.get(value_type.unit)?,
        })
    }
}

fn assemble(tables: proto::Profile, samples: Samples) -> Result<Profile> {
    let Samples {
        mut profile,
        location_ids,
        label_sets,
        values_each,
        ..
    } = samples;
    let types = tables.sample_type.len();
    ensure!(types > 0, "it has no sample types");
    ensure!(
        values_each.is_none_or(|each| each == types),
        "its samples do not match its sample types"
    );
    ensure_values_can_be_summed(&profile.values, types)?;

    let texts = &mut Texts {
        table: &tables.string_table,
        bytes_copied: 0,
    };
    profile.sample_types = tables
        .sample_type
        .iter()
        .map(|each| texts.sample_type(each))
        .collect::<Result<_>>()?;
    profile.default_type = profile
        .type_index(&texts.get(tables.default_sample_type)?)
        .unwrap_or(types - 1);
    if let Some(period_type) = &tables.period_type {
        profile.period = Some((texts.sample_type(period_type)?, tables.period));
    }
    if let Some(main) = tables.mapping.first() {
        profile.program = Program {
            name: texts.get(main.filename)?,
            build_id: texts.get(main.build_id)?,
        };
    }
    profile.drop_frames = (
        texts.get(tables.drop_frames)?,
        texts.get(tables.keep_frames)?,
    );
    (profile.time_nanos, profile.duration_nanos) = (tables.time_nanos, tables.duration_nanos);
    add_locations(&mut profile, &tables, &location_ids, texts)?;
    profile.label_sets.resize(label_sets.len(), Vec::new());
    for (set, number) in label_sets {
        let labels = set
            .into_iter()
            .map(|(key, value)| Ok((texts.get(key)?, texts.get(value)?)));
        profile.label_sets[number as usize] = labels.collect::<Result<_>>()?;
    }
    profile.run = tables.run;
    if let Some(run) = &mut profile.run {
        run.upgrade_diagnostics();
    }
    let mut marks = profile.run.iter().flat_map(|run| &run.marks);
    ensure!(
        marks.all(|mark| mark.is_consistent(profile.samples.len())),
        "its marks are damaged"
    );
    ensure!(
        profile
            .leaks()
            .is_none_or(|leaks| leaks.is_consistent(profile.samples.len())),
        "its leak scan is damaged"
    );
    Ok(profile)
}

/// Leaves room to subtract one profile's sum from another's.
fn ensure_values_can_be_summed(values: &[i64], types: usize) -> Result<()> {
    for first in 0..types.min(values.len()) {
        let sum: u128 = values[first..]
            .iter()
            .step_by(types)
            .map(|value| u128::from(value.unsigned_abs()))
            .sum();
        ensure!(sum < 1 << 62, "its values are too large to add up");
    }
    Ok(())
}

fn add_locations(
    profile: &mut Profile,
    tables: &proto::Profile,
    wanted: &FxHashMap<u64, u32>,
    texts: &mut Texts,
) -> Result<()> {
    let function_ids: FxHashMap<_, _> = tables
        .function
        .iter()
        .map(|function| function.id)
        .zip(0..)
        .collect();
    for function in &tables.function {
        let (name, symbol) = (texts.get(function.name)?, texts.get(function.system_name)?);
        let either = |first: &String, second: &String| {
            if first.is_empty() {
                second.clone()
            } else {
                first.clone()
            }
        };
        let file = texts.get(function.filename)?;
        profile.functions.push(Function {
            name: either(&name, &symbol),
            symbol: either(&symbol, &name),
            file,
        });
    }
    profile.locations = vec![Location::default(); wanted.len()];
    for location in &tables.location {
        let Some(&position) = wanted.get(&location.id) else {
            continue;
        };
        let mut lines = Vec::new();
        for line in &location.line {
            let function = *function_ids
                .get(&line.function_id)
                .context("a function is missing")?;
            lines.push(Line {
                function,
                line: line.line.try_into().unwrap_or(0),
            });
        }
        if lines.is_empty() {
            let name = format!("{:#x}", location.address);
            lines.push(Line {
                function: profile.functions.len() as u32,
                line: 0,
            });
            profile.functions.push(Function {
                symbol: name.clone(),
                name,
                file: String::new(),
            });
        }
        profile.locations[position as usize] = Location {
            address: location.address,
            lines,
        };
    }
    ensure!(
        profile
            .locations
            .iter()
            .all(|location| !location.lines.is_empty()),
        "a location is missing"
    );
    Ok(())
}
