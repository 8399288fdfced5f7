//! The profile model, and pprof in and out.

pub mod attribution;
mod builder;
mod decode;
mod diagnostics;
mod encode;
mod ending;
mod leaks;
mod marks;
mod merge;

#[allow(clippy::all, reason = "generated")]
mod proto {
    include!(concat!(env!("OUT_DIR"), "/memprofile.rs"));
}

use std::time::{Duration, SystemTime};

use rustc_hash::FxHashSet;

use crate::files::Destination;
pub use builder::{Names, ProfileBuilder};
pub use decode::decode;
pub use encode::encode;
pub use merge::{Part, merge};
pub use proto::ending::Kind as EndingKind;
pub use proto::{
    Blocks, Ending, Growth, InvalidFree, LeakClass, LeakGroup, LeakRoot, LeakStep, Leaks, Mark,
    Moment, Run, TrapFrame,
};

/// The version of [`Run`] that this build writes, and the newest that it reads.
pub const FORMAT_VERSION: u32 = 1;

/// The name of the frame that stands for the part of a stack that was cut out.
pub const CUT_FRAME: &str = "[frames cut]";

/// The keys of the labels that we write.
pub const PHASE_LABEL: &str = "phase";
pub const MODULE_LABEL: &str = "module";
pub const INSTANCE_LABEL: &str = "instance";

pub const ALLOC_OBJECTS: &str = "alloc_objects";
pub const ALLOC_SPACE: &str = "alloc_space";
pub const INUSE_OBJECTS: &str = "inuse_objects";
pub const INUSE_SPACE: &str = "inuse_space";
pub const PEAK_OBJECTS: &str = "peak_objects";
pub const PEAK_SPACE: &str = "peak_space";
pub const TEMP_OBJECTS: &str = "temp_objects";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct SampleType {
    pub name: String,
    pub unit: String,
}

impl SampleType {
    pub fn new(name: &str, unit: &str) -> Self {
        Self {
            name: name.to_owned(),
            unit: unit.to_owned(),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Function {
    pub name: String,
    /// The name before demangling.
    pub symbol: String,
    pub file: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Line {
    pub function: u32,
    pub line: u32,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Location {
    pub address: u64,
    /// Innermost first, and never empty. All but the last were inlined.
    pub lines: Vec<Line>,
}

/// A position in [`Profile::functions`].
pub type FunctionId = u32;

/// A position in [`Profile::locations`].
pub type LocationId = u32;

/// A position in [`Profile::label_sets`].
pub type LabelSetId = u32;

/// The first entry of every table of label sets.
pub const NO_LABELS: LabelSetId = 0;

/// A position in [`Profile::samples`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct SampleId(pub u32);

/// A position in [`Profile::stacks`].
pub type StackId = u32;

/// A stack is its innermost location and the stack around that.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stack {
    pub parent: StackId,
    pub location: u32,
}

/// The first entry of every table of stacks. Its own fields mean nothing.
pub const EMPTY_STACK: StackId = 0;

/// Keys and their values.
pub type Labels = Vec<(String, String)>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sample {
    pub stack: StackId,
    /// A position in [`Profile::label_sets`].
    pub labels: u32,
}

/// The program that was profiled.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Program {
    pub name: String,
    pub build_id: String,
}

/// Every index in it is valid, and the values of each type can be summed without overflow.
#[derive(Clone, Debug, PartialEq)]
pub struct Profile {
    pub sample_types: Vec<SampleType>,
    pub default_type: usize,
    pub period: Option<(SampleType, i64)>,
    pub program: Program,
    pub functions: Vec<Function>,
    pub locations: Vec<Location>,
    /// A parent comes before its children.
    pub stacks: Vec<Stack>,
    /// The first is empty.
    pub label_sets: Vec<Labels>,
    pub samples: Vec<Sample>,
    /// Each sample's values in turn.
    pub values: Vec<i64>,
    /// pprof's patterns for the frames to drop, and for those to keep in spite of that.
    pub drop_frames: (String, String),
    pub time_nanos: i64,
    pub duration_nanos: i64,
    /// Absent in another producer's profile.
    pub run: Option<Run>,
}

impl Profile {
    pub fn new(sample_types: Vec<SampleType>, default_type: usize) -> Self {
        Self {
            sample_types,
            default_type,
            period: None,
            program: Program::default(),
            functions: Vec::new(),
            locations: Vec::new(),
            stacks: vec![Stack {
                parent: EMPTY_STACK,
                location: 0,
            }],
            label_sets: vec![Labels::new()],
            samples: Vec::new(),
            values: Vec::new(),
            drop_frames: Default::default(),
            time_nanos: 0,
            duration_nanos: 0,
            run: None,
        }
    }

    pub fn push_stack(&mut self, parent: StackId, location: u32) -> StackId {
        self.stacks.push(Stack { parent, location });
        self.stacks.len() as StackId - 1
    }

    /// Dates a run that has just ended.
    pub fn end_now(&mut self, duration: Duration) {
        let start = SystemTime::UNIX_EPOCH
            .elapsed()
            .unwrap_or_default()
            .saturating_sub(duration);
        (self.time_nanos, self.duration_nanos) =
            (start.as_nanos() as i64, duration.as_nanos() as i64);
    }

    /// Writes the profile as gzipped pprof.
    pub fn save(&self, destination: &Destination) -> anyhow::Result<()> {
        destination.write(|file| encode(self, file))
    }

    /// The record of the run, which is added if the profile has none.
    pub fn run_mut(&mut self) -> &mut Run {
        self.run.get_or_insert_default()
    }

    /// The names of the functions on a stack, innermost first.
    pub fn function_names(&self, stack: StackId) -> impl Iterator<Item = &str> {
        self.locations_of(stack)
            .flat_map(|location| &self.locations[location as usize].lines)
            .map(|line| self.functions[line.function as usize].name.as_str())
    }

    pub fn leaks(&self) -> Option<&Leaks> {
        self.run.as_ref()?.leaks.as_ref()
    }

    pub fn type_index(&self, name: &str) -> Option<usize> {
        self.sample_types
            .iter()
            .position(|sample_type| sample_type.name == name)
    }

    pub fn label(&self, set: u32, key: &str) -> Option<&str> {
        self.label_sets[set as usize]
            .iter()
            .find(|label| label.0 == key)
            .map(|label| label.1.as_str())
    }

    /// Each value that a label has, in order of appearance.
    pub fn label_values(&self, key: &str) -> Vec<&str> {
        let mut seen = FxHashSet::default();
        let values = (0..self.label_sets.len() as u32).filter_map(|set| self.label(set, key));
        values.filter(|value| seen.insert(*value)).collect()
    }

    pub fn samples_and_values(&self) -> impl Iterator<Item = (Sample, &[i64])> {
        self.samples
            .iter()
            .copied()
            .zip(self.values.chunks_exact(self.sample_types.len()))
    }

    /// The locations of a stack, innermost first.
    pub fn locations_of(&self, stack: StackId) -> impl Iterator<Item = u32> {
        std::iter::successors(Some(stack), |&stack| {
            Some(self.stacks[stack as usize].parent)
        })
        .take_while(|&stack| stack != EMPTY_STACK)
        .map(|stack| self.stacks[stack as usize].location)
    }

    pub fn totals(&self) -> Vec<i64> {
        let mut totals = vec![0; self.sample_types.len()];
        self.samples_and_values()
            .for_each(|(_, values)| add_values(&mut totals, values));
        totals
    }
}

pub fn add_values(sum: &mut [i64], values: &[i64]) {
    sum.iter_mut()
        .zip(values)
        .for_each(|(sum, value)| *sum += value);
}
