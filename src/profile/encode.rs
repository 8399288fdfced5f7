//! Writes gzipped pprof.

use std::io::{self, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use prost::Message;
use prost::encoding::message;
use rustc_hash::FxHashMap;

use super::{Function, Labels, Location, Profile, Run, SampleType, proto};
use crate::files::Destination;

const SAMPLE_FIELD: u32 = 2;
const MAPPING_ID: u64 = 1;
const BUFFER_BYTES: usize = 256 << 10;
/// Stacks repeat so much that more effort buys little.
const COMPRESSION: Compression = Compression::new(2);

impl Profile {
    /// Writes the profile to a file, as gzipped pprof.
    pub fn save(&self, destination: &Destination) -> anyhow::Result<()> {
        destination.write(|file| encode(self, file))
    }
}

/// Writes a profile as gzipped pprof.
pub fn encode(profile: &Profile, writer: &mut dyn Write) -> io::Result<()> {
    let mut gzip = GzEncoder::new(writer, COMPRESSION);
    // Messages merge when they are joined, so the samples can follow the tables one at a time.
    let tables = Tables::new(profile);
    let mut buffer = tables.message.encode_to_vec();
    let mut encoded = proto::Sample::default();
    for (sample, values) in profile.samples_and_values() {
        let locations = profile.locations_of(sample.stack);
        let labels = &tables.label_sets[sample.labels.index()];
        encoded.clear();
        encoded
            .location_id
            .extend(locations.map(|location| pprof_id(location.index())));
        encoded.value.extend(values);
        encoded.label.extend(labels);
        message::encode(SAMPLE_FIELD, &encoded, &mut buffer);
        if buffer.len() >= BUFFER_BYTES {
            gzip.write_all(&buffer)?;
            buffer.clear();
        }
    }
    gzip.write_all(&buffer)?;
    gzip.finish()?;
    Ok(())
}

/// pprof's ids start at one.
fn pprof_id(index: usize) -> u64 {
    index as u64 + 1
}

/// All of a profile but its samples.
struct Tables {
    message: proto::Profile,
    /// By label set, the labels as each sample repeats them.
    label_sets: Vec<Vec<proto::Label>>,
}

impl Tables {
    fn new(profile: &Profile) -> Self {
        let comments = profile.run.as_ref().map_or(Vec::new(), comments);
        let mut strings = StringTable::new();
        let functions = profile
            .functions
            .iter()
            .enumerate()
            .map(|(index, function)| strings.function(pprof_id(index), function))
            .collect();
        let locations = profile
            .locations
            .iter()
            .enumerate()
            .map(|(index, location)| encode_location(pprof_id(index), location))
            .collect();
        let mapping = strings.mapping(profile);
        let label_sets = profile
            .label_sets
            .iter()
            .map(|labels| strings.labels(labels))
            .collect();
        let sample_types = profile
            .sample_types
            .iter()
            .map(|sample_type| strings.value_type(sample_type))
            .collect();
        let period = profile.period.as_ref();
        let message = proto::Profile {
            sample_type: sample_types,
            sample: Vec::new(),
            mapping: vec![mapping],
            location: locations,
            function: functions,
            drop_frames: strings.add(&profile.drop_frames),
            keep_frames: strings.add(&profile.keep_frames),
            time_nanos: profile.time_nanos,
            duration_nanos: profile.duration_nanos,
            period_type: period.map(|period| strings.value_type(&period.sample_type)),
            period: period.map_or(0, |period| period.amount),
            comment: comments.iter().map(|text| strings.add(text)).collect(),
            default_sample_type: strings.add(&profile.sample_types[profile.default_type].name),
            run: profile.run.clone(),
            string_table: strings.entries,
        };
        Self {
            message,
            label_sets,
        }
    }
}

/// Keeps each text once, and makes the messages that refer to texts by position.
struct StringTable<'a> {
    entries: Vec<Vec<u8>>,
    positions: FxHashMap<&'a str, i64>,
}

impl<'a> StringTable<'a> {
    fn new() -> Self {
        let mut table = Self {
            entries: Vec::new(),
            positions: FxHashMap::default(),
        };
        // The format wants the first entry empty.
        table.add("");
        table
    }

    fn add(&mut self, text: &'a str) -> i64 {
        *self.positions.entry(text).or_insert_with(|| {
            self.entries.push(text.into());
            self.entries.len() as i64 - 1
        })
    }

    fn labels(&mut self, labels: &'a Labels) -> Vec<proto::Label> {
        labels
            .iter()
            .map(|(key, value)| proto::Label {
                key: self.add(key),
                str: self.add(value),
            })
            .collect()
    }

    fn value_type(&mut self, sample_type: &'a SampleType) -> proto::ValueType {
        proto::ValueType {
            r#type: self.add(&sample_type.name),
            unit: self.add(&sample_type.unit),
        }
    }

    fn function(&mut self, id: u64, function: &'a Function) -> proto::Function {
        proto::Function {
            id,
            name: self.add(&function.name),
            system_name: self.add(system_name(function)),
            filename: self.add(&function.file),
        }
    }

    /// The one mapping, which stands for the whole module.
    fn mapping(&mut self, profile: &'a Profile) -> proto::Mapping {
        let functions = || profile.functions.iter();
        let locations = || profile.locations.iter();
        let end = locations().map(|location| location.address + 1).max();
        proto::Mapping {
            id: MAPPING_ID,
            memory_start: 0,
            memory_limit: end.unwrap_or(1),
            filename: self.add(&profile.program.name),
            build_id: self.add(&profile.program.build_id),
            has_functions: true,
            has_filenames: functions().any(|function| !function.file.is_empty()),
            has_line_numbers: locations()
                .flat_map(|location| &location.lines)
                .any(|frame| frame.line > 0),
            has_inline_frames: locations().any(|location| location.lines.len() > 1),
        }
    }
}

/// `go tool pprof` demangles or shortens a name that equals its symbol. That mauls
/// `<T as Trait>::f` and undoes `--no-demangle`, so such a symbol is left out.
fn system_name(function: &Function) -> &str {
    let name = &function.name;
    let would_be_changed = *name == function.symbol
        && (name.contains(['<', '(', '[', ':', '$']) || name.starts_with('_'));
    if would_be_changed {
        ""
    } else {
        &function.symbol
    }
}

fn encode_location(id: u64, location: &Location) -> proto::Location {
    let lines = location.lines.iter().map(|frame| proto::Line {
        function_id: pprof_id(frame.function.index()),
        line: frame.line.into(),
    });
    proto::Location {
        id,
        mapping_id: MAPPING_ID,
        address: location.address,
        line: lines.collect(),
    }
}

/// What someone who opens the profile in another viewer should know of the run.
fn comments(run: &Run) -> Vec<String> {
    let mut comments = vec![format!("The guest {}.", run.outcome())];
    for doubt in &run.doubts {
        comments.push(format!("warning: {doubt}"));
    }
    comments
}
