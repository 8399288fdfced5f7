//! The findings of a leak scan, as a profile holds them.

use super::{Blocks, Growth, InvalidFree, LeakClass, LeakGroup, LeakRoot, LeakStep, Leaks};
use super::{SUM_LIMIT, SampleId};

impl LeakClass {
    /// In the order of their numbers, which is from the worst to the most harmless.
    pub const ALL: [Self; 4] = [
        Self::DefinitelyLost,
        Self::IndirectlyLost,
        Self::PossiblyLost,
        Self::StillReachable,
    ];

    /// The name in JSON, such as `definitely_lost`.
    pub fn key(self) -> String {
        self.as_str_name().to_lowercase()
    }

    /// Whether it is certain that no root reaches the blocks.
    pub fn is_lost(self) -> bool {
        matches!(self, Self::DefinitelyLost | Self::IndirectlyLost)
    }
}

/// Saturates.
impl std::ops::AddAssign for Blocks {
    fn add_assign(&mut self, other: Self) {
        self.objects = self.objects.saturating_add(other.objects);
        self.bytes = self.bytes.saturating_add(other.bytes);
    }
}

impl LeakGroup {
    pub fn sample_id(&self) -> SampleId {
        SampleId(self.sample)
    }
}

impl LeakStep {
    pub fn sample_id(&self) -> SampleId {
        SampleId(self.sample)
    }
}

impl Growth {
    pub fn sample_id(&self) -> SampleId {
        SampleId(self.sample)
    }
}

impl InvalidFree {
    /// Gives nothing if the stack is not known.
    pub fn sample_id(&self) -> Option<SampleId> {
        self.sample.map(SampleId)
    }
}

impl LeakRoot {
    fn has_parents_before_children(&self) -> bool {
        (0..)
            .zip(&self.steps)
            .all(|(position, step)| step.parent.is_none_or(|parent| parent < position))
    }
}

impl Leaks {
    /// The roots that hold a group's blocks.
    pub fn holders_of(&self, group: &LeakGroup) -> impl Iterator<Item = &LeakRoot> {
        let positions = group.holders.iter();
        positions.map(|&root| &self.roots[root as usize])
    }

    /// Whether every position in the scan is one that exists, and its figures can be added up.
    pub(super) fn is_consistent(&self, sample_count: usize) -> bool {
        self.sample_ids().all(|id| id.index() < sample_count)
            && self.can_be_summed()
            && self.all_holders_exist()
            && self.roots.iter().all(LeakRoot::has_parents_before_children)
            && self.is_growth_consistent()
    }

    fn steps(&self) -> impl Iterator<Item = &LeakStep> {
        self.roots.iter().flat_map(|root| &root.steps)
    }

    /// Every sample that the scan names.
    fn sample_ids(&self) -> impl Iterator<Item = SampleId> {
        let of_groups = self.groups.iter().map(LeakGroup::sample_id);
        let of_steps = self.steps().map(LeakStep::sample_id);
        let of_frees = self.invalid_frees.iter().filter_map(InvalidFree::sample_id);
        let of_growth = self.growth.iter().map(Growth::sample_id);
        of_groups.chain(of_steps).chain(of_frees).chain(of_growth)
    }

    fn can_be_summed(&self) -> bool {
        let mut sum = Blocks::default();
        for group in &self.groups {
            sum += group.blocks.unwrap_or_default();
        }
        for step in self.steps() {
            sum += step.blocks.unwrap_or_default();
        }
        for live in self.growth.iter().flat_map(|growth| &growth.live) {
            sum += *live;
        }
        sum.bytes < SUM_LIMIT && sum.objects < SUM_LIMIT
    }

    fn all_holders_exist(&self) -> bool {
        let mut holders = self.groups.iter().flat_map(|group| &group.holders);
        holders.all(|&root| (root as usize) < self.roots.len())
    }

    /// Whether the counted calls rise, and each stack has a count for every one.
    fn is_growth_consistent(&self) -> bool {
        let calls = &self.growth_calls;
        let mut stacks = self.growth.iter();
        calls.is_sorted_by(|earlier, later| earlier < later)
            && stacks.all(|growth| growth.live.len() == calls.len())
    }
}
