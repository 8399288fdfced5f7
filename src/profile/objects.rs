//! The objects that JavaScript has held, and what finalizers have freed, as a profile holds them.

use super::{Blocks, FinalizedBlocks, ObjectGroup, Profile, SUM_LIMIT, SampleId, ScriptObjects};

impl ObjectGroup {
    pub fn sample_id(&self) -> SampleId {
        SampleId(self.sample)
    }

    /// How many of the objects the program has not freed itself.
    pub fn forgotten(&self) -> u64 {
        self.made - self.freed
    }
}

impl FinalizedBlocks {
    pub fn sample_id(&self) -> SampleId {
        SampleId(self.sample)
    }
}

impl ScriptObjects {
    /// Whether every position is one that exists, and the figures can be added up.
    pub(super) fn is_consistent(&self, sample_count: usize) -> bool {
        let mut sum = Blocks::default();
        for group in &self.groups {
            let is_valid = group.sample_id().index() < sample_count
                && (group.class as usize) < self.classes.len()
                && group.freed.saturating_add(group.finalized) <= group.made;
            if !is_valid {
                return false;
            }
            sum.objects = sum.objects.saturating_add(group.made);
        }
        for finalized in &self.finalized {
            if finalized.sample_id().index() >= sample_count {
                return false;
            }
            sum += finalized.blocks.unwrap_or_default();
        }
        sum.objects < SUM_LIMIT && sum.bytes < SUM_LIMIT
    }

    /// Adds another instance's, whose samples have their ids in the whole already.
    pub(super) fn append(&mut self, other: Self) {
        let positions: Vec<_> = other.classes.into_iter().map(|it| self.class(it)).collect();
        for group in other.groups {
            let class = positions[group.class as usize];
            self.groups.push(ObjectGroup { class, ..group });
        }
        self.finalized.extend(other.finalized);
    }

    /// The position of a class, which is added if it is new.
    pub fn class(&mut self, name: String) -> u32 {
        let known = self.classes.iter().position(|known| *known == name);
        let position = known.unwrap_or_else(|| {
            self.classes.push(name);
            self.classes.len() - 1
        });
        position as u32
    }
}

impl Profile {
    /// Present if the JavaScript around the guest was watched.
    pub fn script_objects(&self) -> Option<&ScriptObjects> {
        self.run.as_ref()?.script_objects.as_ref()
    }

    pub fn has_finalized_blocks(&self) -> bool {
        self.script_objects()
            .is_some_and(|objects| !objects.finalized.is_empty())
    }

    /// By sample, the bytes that finalizers have freed.
    pub fn finalized_bytes(&self) -> Vec<i64> {
        let mut by_sample = vec![0; self.samples.len()];
        for finalized in self.script_objects().iter().flat_map(|it| &it.finalized) {
            let bytes = finalized.blocks.unwrap_or_default().bytes;
            by_sample[finalized.sample_id().index()] += bytes as i64;
        }
        by_sample
    }
}
