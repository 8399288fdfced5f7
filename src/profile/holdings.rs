//! The figures beside the samples: maxima, ages, regrowth, refusals and the use of memory.

use super::{Blocks, GuestStack, Holdings, MemoryUse, Profile, Run, SampleId};

/// One entry of [`Holdings`].
pub struct StackHolding {
    pub sample: SampleId,
    pub most: Blocks,
    pub has_overlapped: bool,
    pub freed_ages: f64,
    pub live_ages: f64,
    /// A position in [`Holdings::groups`].
    pub group: usize,
}

impl Holdings {
    pub fn push(&mut self, stack: &StackHolding) {
        self.samples.push(stack.sample.0);
        self.most_objects.push(stack.most.objects);
        self.most_bytes.push(stack.most.bytes);
        self.overlaps.push(stack.has_overlapped);
        self.freed_ages.push(stack.freed_ages);
        self.live_ages.push(stack.live_ages);
        self.group.push(stack.group as u32);
    }

    pub fn stacks(&self) -> impl Iterator<Item = StackHolding> {
        (0..self.samples.len()).map(|entry| StackHolding {
            sample: SampleId(self.samples[entry]),
            most: Blocks {
                objects: self.most_objects[entry],
                bytes: self.most_bytes[entry],
            },
            has_overlapped: self.overlaps[entry],
            freed_ages: self.freed_ages[entry],
            live_ages: self.live_ages[entry],
            group: self.group[entry] as usize,
        })
    }

    /// Whether the lists run in step, every group exists, and every age is a number.
    pub(super) fn is_consistent(&self) -> bool {
        let lengths = [
            self.most_objects.len(),
            self.most_bytes.len(),
            self.overlaps.len(),
            self.freed_ages.len(),
            self.live_ages.len(),
            self.group.len(),
        ];
        let mut ages = self.freed_ages.iter().chain(&self.live_ages);
        lengths.iter().all(|&length| length == self.samples.len())
            && self
                .group
                .iter()
                .all(|&it| (it as usize) < self.groups.len())
            && ages.all(|age| (0.0..=u128::MAX as f64).contains(age))
    }

    fn append(&mut self, other: Self) {
        let first_group = self.groups.len();
        for stack in other.stacks() {
            let group = first_group + stack.group;
            self.push(&StackHolding { group, ..stack });
        }
        self.groups.extend(other.groups);
        self.watched.extend(other.watched);
        self.allocated_at_peak = self
            .allocated_at_peak
            .saturating_add(other.allocated_at_peak);
    }
}

impl MemoryUse {
    fn append(&mut self, other: Self) {
        for (sum, bytes) in [
            (&mut self.asked_at_peak, other.asked_at_peak),
            (&mut self.taken_at_peak, other.taken_at_peak),
            (&mut self.below_heap, other.below_heap),
            (&mut self.live, other.live),
            (&mut self.between_blocks, other.between_blocks),
            (&mut self.above_heap, other.above_heap),
            (&mut self.without_blocks, other.without_blocks),
        ] {
            *sum = sum.saturating_add(bytes);
        }
        let sum_if_known = |one: Option<u64>, other| Some(one?.saturating_add(other?));
        self.stack = sum_if_known(self.stack, other.stack);
        self.overhead = sum_if_known(self.overhead, other.overhead);
        self.pins.extend(other.pins);
    }
}

impl GuestStack {
    /// How many bytes calls have left on it.
    pub fn left(&self) -> u64 {
        let leftovers = self.leftovers.iter();
        leftovers.fold(0, |sum, it| sum.saturating_add(it.bytes))
    }

    fn append(&mut self, mut other: Self) {
        if other.deepest > self.deepest {
            std::mem::swap(self, &mut other);
        }
        self.leftovers.extend(other.leftovers);
    }
}

impl Run {
    /// Takes over those of another instance, whose samples have their ids in the whole already.
    pub(super) fn take_holdings_from(&mut self, other: &mut Self) {
        join(&mut self.holdings, &mut other.holdings, Holdings::append);
        join(&mut self.memory, &mut other.memory, MemoryUse::append);
        join(&mut self.stack, &mut other.stack, GuestStack::append);
        self.regrowth.append(&mut other.regrowth);
        self.refusals.append(&mut other.refusals);
    }
}

fn join<T>(whole: &mut Option<T>, part: &mut Option<T>, append: fn(&mut T, T)) {
    match (whole.as_mut(), part.take()) {
        (Some(whole), Some(part)) => append(whole, part),
        (None, part) => *whole = part,
        (Some(_), None) => {}
    }
}

impl Profile {
    /// Absent where frees are not seen, and in a profile from before they were kept.
    pub fn holdings(&self) -> Option<&Holdings> {
        let holdings = self.run.as_ref()?.holdings.as_ref();
        holdings.filter(|_| self.has_live_figures())
    }
}
