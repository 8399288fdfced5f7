//! Finds the marks that a program makes round after round, so that growth can be told from them.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::profile::{Blocks, EMPTY_STACK, Mark, Profile, SampleId, StackId};

/// Two marks show a rise, and it takes a third to show that it goes on.
const FEWEST_MARKS: usize = 3;

/// The marks of one instance that have one name, or one name with a number after it.
pub struct Rounds<'a> {
    /// In order of time. Each but the first ends a round.
    marks: Vec<&'a Mark>,
}

impl<'a> Rounds<'a> {
    /// For each instance that has any, those that it has made most often.
    pub fn find(profile: &'a Profile) -> Vec<Self> {
        if !profile.has_live_figures() {
            return Vec::new();
        }
        let mut by_instance = BTreeMap::<&str, BTreeMap<&str, Vec<&Mark>>>::new();
        for mark in profile.run.iter().flat_map(|run| &run.marks) {
            // A mark without a name only ends a phase, and garbage would pass for growth.
            if !mark.name.is_empty() && !mark.has_garbage {
                let by_name = by_instance.entry(&mark.instance).or_default();
                by_name.entry(name_of(mark)).or_default().push(mark);
            }
        }
        by_instance
            .into_values()
            .filter_map(|by_name| by_name.into_values().max_by_key(Vec::len))
            .filter(|marks| marks.len() >= FEWEST_MARKS)
            .map(|marks| Self { marks })
            .collect()
    }

    pub fn name(&self) -> &'a str {
        name_of(self.marks[0])
    }

    pub fn count(&self) -> u64 {
        self.marks.len() as u64 - 1
    }

    /// What each stack had live at each of the marks, for those where that changed. A stack has a
    /// sample for each phase, and the first of those stands for all.
    pub fn live_by_stack(
        &self,
        stacks: &EqualStacks,
    ) -> impl Iterator<Item = (SampleId, Vec<Blocks>)> {
        let mut first_samples = FxHashMap::default();
        let mut entries = BTreeMap::<SampleId, Vec<(usize, Blocks)>>::new();
        for (position, mark) in self.marks.iter().enumerate() {
            for (sample, live) in mark.live_by_sample() {
                let first = *first_samples.entry(stacks.of(sample)).or_insert(sample);
                entries.entry(first).or_default().push((position, live));
            }
        }
        // One sample at a time, since a table of all would be far larger than the marks.
        entries.into_iter().filter_map(|(sample, entries)| {
            let mut live = vec![Blocks::default(); self.marks.len()];
            for (position, blocks) in entries {
                live[position] += blocks;
            }
            let has_changed = live.iter().any(|blocks| *blocks != live[0]);
            has_changed.then_some((sample, live))
        })
    }
}

/// Tells which of a profile's stacks have the same frames.
pub struct EqualStacks<'a> {
    profile: &'a Profile,
    /// By stack, the first that is equal to it.
    first: Vec<StackId>,
}

impl<'a> EqualStacks<'a> {
    pub fn new(profile: &'a Profile) -> Self {
        let mut seen = FxHashMap::default();
        let mut first = vec![EMPTY_STACK];
        for stack in profile.nonempty_stacks() {
            let own = StackId::from_index(first.len());
            let frames = (first[stack.parent.index()], stack.location);
            first.push(*seen.entry(frames).or_insert(own));
        }
        Self { profile, first }
    }

    fn of(&self, sample: SampleId) -> StackId {
        self.first[self.profile.sample(sample).stack.index()]
    }
}

/// A mark's name without its instance before it, and without a number after it.
fn name_of(mark: &Mark) -> &str {
    let after_instance = mark.name.strip_prefix(&mark.instance);
    let own_name = after_instance
        .filter(|_| !mark.instance.is_empty())
        .and_then(|rest| rest.strip_prefix(':'));
    let name = own_name.unwrap_or(&mark.name);
    name.trim_end_matches(|letter: char| letter.is_ascii_digit())
        .trim_end_matches([' ', '-', '_', '#'])
}
