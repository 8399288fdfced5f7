//! A profile's tables, and the lookups in them.

use std::sync::OnceLock;
use std::time::{Duration, SystemTime};

use rustc_hash::FxHashSet;

use super::ids::{EMPTY_STACK, FunctionId, LabelSetId, LocationId, SampleId, StackId};
use super::proto::{Leaks, Run};
use super::{INUSE_SPACE, MODULE_LABEL};

/// What one of a sample's values measures, such as `alloc_space` in `bytes`.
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

/// How much one sample stands for, such as a millisecond of CPU time.
#[derive(Clone, Debug, PartialEq)]
pub struct Period {
    pub sample_type: SampleType,
    pub amount: i64,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Function {
    pub name: String,
    /// The name before demangling.
    pub symbol: String,
    /// Empty if it is not known.
    pub file: String,
}

/// One frame: a line of a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Line {
    pub function: FunctionId,
    /// Zero if it is not known.
    pub line: u32,
}

impl Line {
    /// Stands for a function as a whole.
    pub fn anywhere_in(function: FunctionId) -> Self {
        Self { function, line: 0 }
    }
}

/// One instruction, and the frames at it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Location {
    pub address: u64,
    /// Innermost first, and never empty. All but the last were inlined.
    pub lines: Vec<Line>,
}

/// A stack is its innermost location and the stack around that.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stack {
    pub parent: StackId,
    pub location: LocationId,
}

/// Keys and their values.
pub type Labels = Vec<(String, String)>;

/// What a sample's values are about. The values themselves are in [`Profile::values`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sample {
    pub stack: StackId,
    pub labels: LabelSetId,
}

/// The program that was profiled.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Program {
    pub name: String,
    pub build_id: String,
}

/// Figures by call stack. Every id in a profile is valid, and the values of each type can be summed
/// without overflow.
#[derive(Clone, Debug, PartialEq)]
pub struct Profile {
    /// Any list of values has one for each of these, in this order.
    pub sample_types: Vec<SampleType>,
    /// The position of the sample type to show first.
    pub default_type: usize,
    pub period: Option<Period>,
    pub program: Program,
    pub functions: Vec<Function>,
    pub locations: Vec<Location>,
    /// The first is the empty stack. A parent comes before its children.
    pub stacks: Vec<Stack>,
    /// The first is empty.
    pub label_sets: Vec<Labels>,
    pub samples: Vec<Sample>,
    /// Each sample's values in turn.
    pub values: Vec<i64>,
    /// pprof's pattern for the frames to leave out, with all that they call. Empty for none.
    pub drop_frames: String,
    /// pprof's pattern for the frames that stay in spite of `drop_frames`. Empty for none.
    pub keep_frames: String,
    /// When the run started, since the Unix epoch.
    pub time_nanos: i64,
    pub duration_nanos: i64,
    /// Absent in another producer's profile.
    pub run: Option<Run>,
    /// By function. It is worked out when a view first asks for packages, and lends them their names.
    pub(super) origins: OnceLock<Vec<Origin>>,
}

/// Whose code a function is.
#[derive(Clone, Debug, PartialEq)]
pub enum Origin {
    Standard,
    Named(String),
    /// It belongs to whatever its module does.
    Module,
    UsersScript,
}

/// Building.
impl Profile {
    /// A profile with no samples.
    pub fn new(sample_types: Vec<SampleType>, default_type: usize) -> Self {
        let empty_stack = Stack {
            parent: EMPTY_STACK,
            location: LocationId::default(),
        };
        Self {
            sample_types,
            default_type,
            period: None,
            program: Program::default(),
            functions: Vec::new(),
            locations: Vec::new(),
            stacks: vec![empty_stack],
            label_sets: vec![Labels::new()],
            samples: Vec::new(),
            values: Vec::new(),
            drop_frames: String::new(),
            keep_frames: String::new(),
            time_nanos: 0,
            duration_nanos: 0,
            run: None,
            origins: OnceLock::new(),
        }
    }

    pub fn push_function(&mut self, function: Function) -> FunctionId {
        self.functions.push(function);
        FunctionId::from_index(self.functions.len() - 1)
    }

    pub fn push_location(&mut self, location: Location) -> LocationId {
        self.locations.push(location);
        LocationId::from_index(self.locations.len() - 1)
    }

    pub fn push_stack(&mut self, parent: StackId, location: LocationId) -> StackId {
        self.stacks.push(Stack { parent, location });
        StackId::from_index(self.stacks.len() - 1)
    }

    pub fn push_labels(&mut self, labels: Labels) -> LabelSetId {
        self.label_sets.push(labels);
        LabelSetId::from_index(self.label_sets.len() - 1)
    }

    /// `values` has one for each sample type.
    pub fn push_sample(&mut self, sample: Sample, values: &[i64]) -> SampleId {
        self.samples.push(sample);
        self.values.extend_from_slice(values);
        SampleId::from_index(self.samples.len() - 1)
    }

    /// Dates a run that has just ended.
    pub fn end_now(&mut self, duration: Duration) {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        self.time_nanos = now.saturating_sub(duration).as_nanos() as i64;
        self.duration_nanos = duration.as_nanos() as i64;
    }

    /// The record of the run, which is added if the profile has none.
    pub fn run_mut(&mut self) -> &mut Run {
        self.run.get_or_insert_default()
    }
}

/// Reading.
impl Profile {
    pub fn function(&self, id: FunctionId) -> &Function {
        &self.functions[id.index()]
    }

    pub fn location(&self, id: LocationId) -> &Location {
        &self.locations[id.index()]
    }

    pub fn stack(&self, id: StackId) -> Stack {
        self.stacks[id.index()]
    }

    pub fn labels(&self, id: LabelSetId) -> &Labels {
        &self.label_sets[id.index()]
    }

    pub fn sample(&self, id: SampleId) -> Sample {
        self.samples[id.index()]
    }

    pub fn values_of(&self, id: SampleId) -> &[i64] {
        let count = self.sample_types.len();
        &self.values[id.index() * count..][..count]
    }

    pub fn sample_ids(&self) -> impl Iterator<Item = SampleId> + use<> {
        (0..self.samples.len()).map(SampleId::from_index)
    }

    pub fn samples_and_values(&self) -> impl Iterator<Item = (Sample, &[i64])> {
        let values = self.values.chunks_exact(self.sample_types.len());
        self.samples.iter().copied().zip(values)
    }

    /// Every stack but the empty one, in the order of their ids.
    pub fn nonempty_stacks(&self) -> &[Stack] {
        &self.stacks[1..]
    }

    /// The locations of a stack, innermost first.
    pub fn locations_of(&self, stack: StackId) -> impl Iterator<Item = LocationId> {
        std::iter::successors(Some(stack), |&inner| Some(self.stack(inner).parent))
            .take_while(|&stack| stack != EMPTY_STACK)
            .map(|stack| self.stack(stack).location)
    }

    /// The names of the functions on a stack, innermost first.
    pub fn function_names(&self, stack: StackId) -> impl Iterator<Item = &str> {
        self.locations_of(stack)
            .flat_map(|location| &self.location(location).lines)
            .map(|line| self.function(line.function).name.as_str())
    }

    /// The findings of the leak scan, if there was one.
    pub fn leaks(&self) -> Option<&Leaks> {
        self.run.as_ref()?.leaks.as_ref()
    }

    /// The position of the sample type of this name.
    pub fn type_index(&self, name: &str) -> Option<usize> {
        self.sample_types
            .iter()
            .position(|sample_type| sample_type.name == name)
    }

    /// False where the guest's frees are not seen, and for a profile of time.
    pub fn has_live_figures(&self) -> bool {
        self.type_index(INUSE_SPACE).is_some()
    }

    /// The value that a set of labels has for a key.
    pub fn label(&self, set: LabelSetId, key: &str) -> Option<&str> {
        value_of(self.labels(set), key)
    }

    /// Each value that a label has, in order of appearance.
    pub fn label_values(&self, key: &str) -> Vec<&str> {
        let mut seen = FxHashSet::default();
        self.label_sets
            .iter()
            .filter_map(|labels| value_of(labels, key))
            .filter(|value| seen.insert(*value))
            .collect()
    }

    pub fn has_several_modules(&self) -> bool {
        self.label_values(MODULE_LABEL).len() > 1
    }

    /// The sum over all samples, for each sample type.
    pub fn totals(&self) -> Vec<i64> {
        let mut totals = vec![0; self.sample_types.len()];
        for (_, values) in self.samples_and_values() {
            add_values(&mut totals, values);
        }
        totals
    }
}

fn value_of<'a>(labels: &'a Labels, wanted: &str) -> Option<&'a str> {
    let (_, value) = labels.iter().find(|(key, _)| key == wanted)?;
    Some(value)
}

/// Adds each value to the sum at its position.
pub fn add_values(sums: &mut [i64], values: &[i64]) {
    for (sum, value) in sums.iter_mut().zip(values) {
        *sum += value;
    }
}
