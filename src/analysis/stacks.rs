//! Whole stacks with their sums, which is what other viewers take.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::holding::Holding;
use crate::profile::attribution::{Attribution, NO_STACK, Place, Rules};
use crate::profile::{Line, Profile, Sample, SampleId, TYPE_LABEL, add_values};

/// A position in [`MergedStacks::frames`].
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct FrameId(u32);

impl FrameId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// What tells two frames apart.
#[derive(Clone, Copy)]
pub enum FrameDetail {
    /// The function's name alone.
    Function,
    /// The name, the file and the line.
    Line,
}

/// The stacks that pass the filters, with those that are alike merged. The viewers know no labels,
/// so each label but the type is a frame outside the others.
pub struct MergedStacks<'a> {
    pub profile: &'a Profile,
    pub frames: Vec<Place<'a>>,
    /// From each stack, outermost frame first, to its sums.
    pub sums: BTreeMap<Vec<FrameId>, StackSums>,
    /// The [`StackSums::number`] of each sample that passes the filters.
    number_by_sample: Vec<Option<usize>>,
}

pub struct StackSums {
    /// One for each sample type.
    pub values: Vec<i64>,
    /// How many stacks were met before this one.
    pub number: usize,
}

impl<'a> MergedStacks<'a> {
    pub fn new(profile: &'a Profile, rules: &Rules, detail: FrameDetail) -> Self {
        let attribution = Attribution::new(profile, rules);
        let mut frames = FrameTable::new(detail);
        let mut sums = BTreeMap::new();
        let mut number_by_sample = vec![None; profile.samples.len()];
        for id in profile.sample_ids() {
            if !attribution.passes_filters(id) {
                continue;
            }
            let path = frames.path_of(profile.sample(id), &attribution);
            let number = sums.len();
            let sum = sums.entry(path).or_insert_with(|| StackSums {
                values: vec![0; profile.sample_types.len()],
                number,
            });
            add_values(&mut sum.values, profile.values_of(id));
            number_by_sample[id.index()] = Some(sum.number);
        }
        Self {
            profile,
            frames: frames.places,
            sums,
            number_by_sample,
        }
    }

    /// Each stack with its sum for the sample type at this position, unless that is zero.
    pub fn weights(&self, metric: usize) -> impl Iterator<Item = (&[FrameId], i64)> {
        self.sums
            .iter()
            .map(move |(stack, sums)| (stack.as_slice(), sums.values[metric]))
            .filter(|&(_, weight)| weight != 0)
    }

    /// By [`StackSums::number`]. Gives nothing if the profile has no such figures.
    pub fn holdings(&self) -> Option<Vec<Holding>> {
        let number_of = |sample: SampleId| self.number_by_sample[sample.index()];
        Holding::of_sets(self.profile, self.sums.len(), number_of)
    }
}

/// Numbers frames in the order in which they are first met.
struct FrameTable<'a> {
    detail: FrameDetail,
    places: Vec<Place<'a>>,
    by_place: FxHashMap<Place<'a>, FrameId>,
    /// Spares hashing a frame's names each time that it is met.
    by_line: FxHashMap<Line, FrameId>,
}

impl<'a> FrameTable<'a> {
    fn new(detail: FrameDetail) -> Self {
        Self {
            detail,
            places: Vec::new(),
            by_place: FxHashMap::default(),
            by_line: FxHashMap::default(),
        }
    }

    /// Outermost first.
    fn path_of(&mut self, sample: Sample, attribution: &Attribution<'a>) -> Vec<FrameId> {
        let lines = attribution.frames(sample.stack);
        let mut path: Vec<_> = lines.map(|it| self.id_of_line(it, attribution)).collect();
        if path.is_empty() {
            path.push(self.id_of_place(NO_STACK));
        }
        for (key, value) in attribution.profile.labels(sample.labels).iter().rev() {
            if key != TYPE_LABEL {
                path.push(self.id_of_place(Place::named(value)));
            }
        }
        path.reverse();
        path
    }

    fn id_of_line(&mut self, line: Line, attribution: &Attribution<'a>) -> FrameId {
        if let Some(&known) = self.by_line.get(&line) {
            return known;
        }
        let id = self.id_of_place(attribution.place(line));
        self.by_line.insert(line, id);
        id
    }

    fn id_of_place(&mut self, place: Place<'a>) -> FrameId {
        let place = match self.detail {
            FrameDetail::Function => Place::named(place.function),
            FrameDetail::Line => place,
        };
        *self.by_place.entry(place).or_insert_with(|| {
            self.places.push(place);
            FrameId(self.places.len() as u32 - 1)
        })
    }
}
