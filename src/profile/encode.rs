//! Writes gzipped pprof.

use std::io::{self, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use prost::Message;
use prost::encoding::message;
use rustc_hash::FxHashMap;

use super::{Labels, Profile, Sample, SampleType, proto};

const SAMPLE_FIELD: u32 = 2;
const MAPPING_ID: u64 = 1;
const BUFFER_BYTES: usize = 256 << 10;
/// Stacks repeat so much that more effort buys little.
const COMPRESSION: Compression = Compression::new(2);

pub fn encode(profile: &Profile, writer: &mut dyn Write) -> io::Result<()> {
    let mut gzip = GzEncoder::new(writer, COMPRESSION);
    // Messages merge when they are joined, so the samples can follow the tables one at a time.
    let (tables, label_sets) = tables(profile);
    let mut buffer = tables.encode_to_vec();
    let mut sample = proto::Sample::default();
    for (Sample { stack, labels }, values) in profile.samples_and_values() {
        sample.clear();
        sample.location_id.extend(
            profile
                .locations_of(stack)
                .map(|location| u64::from(location) + 1),
        );
        sample.value.extend(values);
        sample.label.extend(&label_sets[labels as usize]);
        message::encode(SAMPLE_FIELD, &sample, &mut buffer);
        if buffer.len() >= BUFFER_BYTES {
            gzip.write_all(&buffer)?;
            buffer.clear();
        }
    }
    gzip.write_all(&buffer)?;
    gzip.finish().map(drop)
}

#[derive(Default)]
struct Strings<'a> {
    table: Vec<Vec<u8>>,
    positions: FxHashMap<&'a str, i64>,
}

impl<'a> Strings<'a> {
    fn add(&mut self, text: &'a str) -> i64 {
        *self.positions.entry(text).or_insert_with(|| {
            self.table.push(text.into());
            self.table.len() as i64 - 1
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
}

/// All but the samples, and the label sets as samples hold them.
fn tables(profile: &Profile) -> (proto::Profile, Vec<Vec<proto::Label>>) {
    let comments: Vec<_> = profile.run.iter().flat_map(comments).collect();
    let mut strings = Strings::default();
    strings.add("");
    let function = (1..).zip(&profile.functions).map(|(id, function)| {
        // pprof demangles or shortens a name that equals its symbol, which mauls `<T as Trait>::f`.
        let is_at_risk =
            function.name == function.symbol && function.name.contains(['<', '(', '[', ':', '$']);
        let stays_mangled = function.name == function.symbol && function.name.starts_with('_');
        proto::Function {
            id,
            name: strings.add(&function.name),
            system_name: strings.add(if is_at_risk || stays_mangled {
                ""
            } else {
                &function.symbol
            }),
            filename: strings.add(&function.file),
        }
    });
    let function = function.collect();
    let location = (1..).zip(&profile.locations).map(|(id, location)| {
        let lines = location.lines.iter();
        let line = lines.map(|line| proto::Line {
            function_id: u64::from(line.function) + 1,
            line: line.line.into(),
        });
        proto::Location {
            id,
            mapping_id: MAPPING_ID,
            address: location.address,
            line: line.collect(),
        }
    });
    let mapping = proto::Mapping {
        id: MAPPING_ID,
        memory_start: 0,
        memory_limit: profile
            .locations
            .iter()
            .map(|location| location.address + 1)
            .max()
            .unwrap_or(1),
        filename: strings.add(&profile.program.name),
        build_id: strings.add(&profile.program.build_id),
        has_functions: true,
        has_filenames: profile
            .functions
            .iter()
            .any(|function| !function.file.is_empty()),
        has_line_numbers: profile
            .locations
            .iter()
            .flat_map(|location| &location.lines)
            .any(|line| line.line > 0),
        has_inline_frames: profile
            .locations
            .iter()
            .any(|location| location.lines.len() > 1),
    };
    let label_sets = profile
        .label_sets
        .iter()
        .map(|labels| strings.labels(labels))
        .collect();
    let tables = proto::Profile {
        sample_type: profile
            .sample_types
            .iter()
            .map(|sample_type| strings.value_type(sample_type))
            .collect(),
        sample: Vec::new(),
        mapping: vec![mapping],
        location: location.collect(),
        function,
        drop_frames: strings.add(&profile.drop_frames.0),
        keep_frames: strings.add(&profile.drop_frames.1),
        time_nanos: profile.time_nanos,
        duration_nanos: profile.duration_nanos,
        period_type: profile
            .period
            .as_ref()
            .map(|period| strings.value_type(&period.0)),
        period: profile.period.as_ref().map_or(0, |period| period.1),
        comment: comments
            .iter()
            .map(|comment| strings.add(comment))
            .collect(),
        default_sample_type: strings.add(&profile.sample_types[profile.default_type].name),
        run: profile.run.clone(),
        string_table: strings.table,
    };
    (tables, label_sets)
}

/// What a reader of another viewer should know too.
fn comments(run: &proto::Run) -> Vec<String> {
    let doubts = run.doubts.iter().map(|doubt| format!("warning: {doubt}"));
    std::iter::once(format!("The guest {}.", run.outcome()))
        .chain(doubts)
        .collect()
}
