//! Whole stacks with their sums, which is what other viewers take.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::profile::attribution::{Attribution, NO_STACK, Place, Rules};
use crate::profile::{Line, Profile, add_values};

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
/// so each label is a frame outside the others.
pub struct MergedStacks<'a> {
    pub profile: &'a Profile,
    pub frames: Vec<Place<'a>>,
    /// From each stack, outermost frame first, to its sum for each sample type.
    pub sums: BTreeMap<Vec<FrameId>, Vec<i64>>,
}

impl<'a> MergedStacks<'a> {
    pub fn new(profile: &'a Profile, rules: &Rules, detail: FrameDetail) -> Self {
        let attribution = Attribution::new(profile, rules);
        let mut frames = FrameTable::new(detail);
        let mut sums = BTreeMap::new();
        for (stack, charge, values) in attribution.samples() {
            // The path is built from the inside out, and then turned round.
            let mut path: Vec<_> = attribution
                .frames(stack)
                .map(|line| frames.id_of_line(line, &attribution))
                .collect();
            if path.is_empty() {
                path.push(frames.id_of_place(NO_STACK));
            }
            for (_, value) in profile.labels(charge.labels).iter().rev() {
                path.push(frames.id_of_place(Place::named(value)));
            }
            path.reverse();
            let sum = sums.entry(path).or_insert_with(|| vec![0; values.len()]);
            add_values(sum, values);
        }
        Self {
            profile,
            frames: frames.places,
            sums,
        }
    }

    /// Each stack with its sum for the sample type at this position, unless that is zero.
    pub fn weights(&self, metric: usize) -> impl Iterator<Item = (&[FrameId], i64)> {
        self.sums
            .iter()
            .map(move |(stack, values)| (stack.as_slice(), values[metric]))
            .filter(|&(_, weight)| weight != 0)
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
