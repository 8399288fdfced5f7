//! The findings of a leak scan, as a profile holds them.

use super::{Blocks, LeakClass, Leaks};

impl LeakClass {
    pub const ALL: [Self; 4] = [
        Self::DefinitelyLost,
        Self::IndirectlyLost,
        Self::PossiblyLost,
        Self::StillReachable,
    ];

    pub fn key(self) -> String {
        self.as_str_name().to_lowercase()
    }

    pub fn is_lost(self) -> bool {
        matches!(self, Self::DefinitelyLost | Self::IndirectlyLost)
    }
}

impl std::ops::AddAssign for Blocks {
    fn add_assign(&mut self, other: Self) {
        *self = Self {
            objects: self.objects.saturating_add(other.objects),
            bytes: self.bytes.saturating_add(other.bytes),
        };
    }
}

impl Leaks {
    /// Whether every position in it is one that exists, and its figures can be added up.
    pub(super) fn is_consistent(&self, samples: usize) -> bool {
        let steps = || self.roots.iter().flat_map(|root| &root.steps);
        let named = self
            .groups
            .iter()
            .map(|group| group.sample)
            .chain(steps().map(|step| step.sample));
        let mut named = named
            .chain(self.invalid_frees.iter().filter_map(|free| free.sample))
            .chain(self.growth.iter().map(|growth| growth.sample));
        let mut sum = Blocks::default();
        let groups = self
            .groups
            .iter()
            .flat_map(|group| group.blocks)
            .chain(steps().flat_map(|step| step.blocks));
        groups
            .chain(
                self.growth
                    .iter()
                    .flat_map(|growth| growth.live.iter().copied()),
            )
            .for_each(|blocks| sum += blocks);
        named.all(|sample| (sample as usize) < samples)
            && sum.bytes.max(sum.objects) < 1 << 62
            && self
                .groups
                .iter()
                .flat_map(|group| &group.holders)
                .all(|&root| (root as usize) < self.roots.len())
            && self.roots.iter().all(|root| {
                (0..)
                    .zip(&root.steps)
                    .all(|(position, step)| step.parent.is_none_or(|parent| parent < position))
            })
            && self
                .growth
                .iter()
                .all(|growth| growth.live.len() == self.growth_calls.len())
            && self
                .growth_calls
                .is_sorted_by(|earlier, later| earlier < later)
    }
}
