//! Reads samples, while their locations and labels are still known only by number.
//!
//! pprof spells out the whole stack of every sample. Neighbouring samples share most of theirs, so
//! only the frames in which a sample differs from the one before are added to the table of stacks.

use anyhow::{Result, ensure};
use prost::Message;
use rustc_hash::FxHashMap;

use super::limits::Limit;
use crate::profile::{
    EMPTY_STACK, LabelSetId, LocationId, NO_LABELS, Profile, Sample, StackId, proto,
};

/// A label whose key and value are positions in the file's string table.
#[derive(PartialEq, Eq, Hash)]
pub struct UnresolvedLabel {
    pub key: i64,
    pub value: i64,
}

struct Frame {
    /// The file's id for the location.
    location: u64,
    /// The stack from the outermost frame up to and including this one.
    stack: StackId,
}

pub struct SampleReader {
    /// Only its stacks, samples and values are filled in.
    pub profile: Profile,
    /// From the file's id for each location that a sample names, to ours.
    pub locations: FxHashMap<u64, LocationId>,
    pub label_sets: FxHashMap<Vec<UnresolvedLabel>, LabelSetId>,
    /// Absent until the first sample.
    pub values_per_sample: Option<usize>,
    /// How many labels `label_sets` holds in all.
    label_count: usize,
    /// The stack of the last sample, outermost first.
    last_stack: Vec<Frame>,
    /// The sample that is being added. It is kept for its buffers.
    current: proto::Sample,
}

impl Default for SampleReader {
    fn default() -> Self {
        Self {
            profile: Profile::new(Vec::new(), 0),
            locations: FxHashMap::default(),
            label_sets: FxHashMap::from_iter([(Vec::new(), NO_LABELS)]),
            values_per_sample: None,
            label_count: 0,
            last_stack: Vec::new(),
            current: proto::Sample::default(),
        }
    }
}

impl SampleReader {
    pub fn add(&mut self, encoded: &[u8]) -> Result<()> {
        self.current.clear();
        self.current.merge(encoded)?;
        let value_count = self.current.value.len();
        ensure!(
            *self.values_per_sample.get_or_insert(value_count) == value_count,
            "samples differ in length"
        );

        let stack = self.add_current_stack()?;
        Limit::Samples.check(self.profile.samples.len() + 1)?;
        Limit::Values.check(self.profile.values.len() + value_count)?;
        let labels = self.add_current_labels()?;
        self.profile
            .push_sample(Sample { stack, labels }, &self.current.value);
        Ok(())
    }

    fn add_current_stack(&mut self) -> Result<StackId> {
        let outermost_first = self.current.location_id.iter().rev();
        let shared = outermost_first
            .clone()
            .zip(&self.last_stack)
            .take_while(|(location, frame)| **location == frame.location)
            .count();
        self.last_stack.truncate(shared);
        Limit::Frames.check(self.profile.stacks.len() + outermost_first.len() - shared)?;

        let innermost_shared = self.last_stack.last();
        let mut stack = innermost_shared.map_or(EMPTY_STACK, |frame| frame.stack);
        for &location in outermost_first.skip(shared) {
            let next_id = LocationId::from_index(self.locations.len());
            Limit::Locations.check(next_id.index())?;
            let id = *self.locations.entry(location).or_insert(next_id);
            stack = self.profile.push_stack(stack, id);
            self.last_stack.push(Frame { location, stack });
        }
        Ok(stack)
    }

    /// Labels that hold a number are left out.
    fn add_current_labels(&mut self) -> Result<LabelSetId> {
        let text_labels = self.current.label.iter().filter(|label| label.str != 0);
        let set: Vec<_> = text_labels
            .map(|label| UnresolvedLabel {
                key: label.key,
                value: label.str,
            })
            .collect();
        let length = set.len();
        let next_id = LabelSetId::from_index(self.label_sets.len());
        let id = *self.label_sets.entry(set).or_insert(next_id);
        if id == next_id {
            self.label_count += length;
            Limit::Labels.check(self.label_count)?;
        }
        Ok(id)
    }
}
