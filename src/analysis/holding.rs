//! The most that a set of samples has held at once, and how long its blocks have lived.
//!
//! A profile has the maximum of each stack, and of each *group* of stacks, which is meant to be a
//! line. So it is exact for a set that is one of those. For any other it lies between two bounds:
//! the parts may have been at their highest together, or each alone.
//!
//! ```text
//! line 7 held at most 300 B, and line 9 at most 500 B    their function: 500 B to 800 B
//! the whole program at most 600 B                        500 B to 600 B
//! ```

use std::ops::AddAssign;

use rustc_hash::FxHashMap;

use crate::profile::{
    ALLOC_OBJECTS, Blocks, INUSE_OBJECTS, INUSE_SPACE, MODULE_LABEL, PEAK_OBJECTS, PEAK_SPACE,
    Profile, SampleId,
};

/// The most that was live at once.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Most {
    /// No more than this was, and `objects` goes with it.
    pub bytes: i64,
    pub objects: i64,
    pub least_bytes: i64,
}

impl Most {
    pub fn is_exact(self) -> bool {
        self.bytes == self.least_bytes
    }
}

/// What is known of a set of samples. Those of two sets add up to that of both.
#[derive(Clone, Copy, Debug, Default)]
pub struct Holding {
    /// The sum of the parts' maxima.
    parts: Blocks,
    largest_part: u64,
    /// What the set held at the profile's peak and at its end. They are zero in a profile of several
    /// instances, whose moments differ.
    at_peak: Blocks,
    at_end: Blocks,
    /// The peak of the whole profile.
    whole_peak: Blocks,
    freed_blocks: u64,
    freed_ages: f64,
    live_ages: f64,
}

impl AddAssign for Holding {
    fn add_assign(&mut self, other: Self) {
        self.parts += other.parts;
        self.largest_part = self.largest_part.max(other.largest_part);
        self.at_peak += other.at_peak;
        self.at_end += other.at_end;
        self.whole_peak = larger(self.whole_peak, other.whole_peak);
        self.freed_blocks = self.freed_blocks.saturating_add(other.freed_blocks);
        self.freed_ages += other.freed_ages;
        self.live_ages += other.live_ages;
    }
}

impl Holding {
    pub fn most(&self) -> Most {
        let seen = larger(self.at_peak, self.at_end);
        let bound = smaller(self.parts, self.whole_peak);
        // Of one stack or one line, `parts` has the first moment at which it held that much.
        let is_one_part = self.parts.bytes == self.largest_part;
        let most = if seen.bytes >= bound.bytes && !is_one_part {
            seen
        } else {
            bound
        };
        Most {
            bytes: signed(most.bytes),
            objects: signed(most.objects),
            least_bytes: signed(self.largest_part.max(seen.bytes).min(most.bytes)),
        }
    }

    /// The freed blocks' mean age, in bytes that were allocated meanwhile. Absent if none was freed.
    pub fn mean_age(&self) -> Option<f64> {
        (self.freed_blocks > 0).then(|| self.freed_ages / self.freed_blocks as f64)
    }

    /// The sum of all blocks' ages. That of a live one ends with the run.
    pub fn total_age(&self) -> f64 {
        self.freed_ages + self.live_ages
    }

    /// The holding of the samples that are wanted. Gives nothing if the profile has no such figures.
    pub fn of(profile: &Profile, is_wanted: impl Fn(SampleId) -> bool) -> Option<Self> {
        Self::of_sets(profile, 1, |sample| is_wanted(sample).then_some(0))?.pop()
    }

    /// The holdings of `count` sets. `set_of` gives the position of a sample's set, if it is in one.
    pub fn of_sets(
        profile: &Profile,
        count: usize,
        set_of: impl Fn(SampleId) -> Option<usize>,
    ) -> Option<Vec<Self>> {
        let holdings = profile.holdings()?;
        let mut sets = from_values(profile, count, &set_of)?;
        let mut group_sizes = vec![0; holdings.groups.len()];
        let mut parts = FxHashMap::<(usize, usize), PartOfGroup>::default();
        for stack in holdings.stacks() {
            group_sizes[stack.group] += 1;
            let Some(set) = set_of(stack.sample) else {
                continue;
            };
            sets[set].freed_ages += stack.freed_ages;
            sets[set].live_ages += stack.live_ages;
            let part = parts.entry((set, stack.group)).or_default();
            part.stacks += 1;
            part.sum += stack.most;
            part.largest = part.largest.max(stack.most.bytes);
        }
        for ((set, group), part) in parts {
            let of_group = holdings.groups[group];
            let (bound, least) = if part.stacks == group_sizes[group] {
                (of_group, of_group.bytes)
            } else {
                (smaller(part.sum, of_group), part.largest)
            };
            sets[set].parts += bound;
            sets[set].largest_part = sets[set].largest_part.max(least);
        }
        Some(sets)
    }
}

/// Those stacks of a group that are in one set.
#[derive(Default)]
struct PartOfGroup {
    stacks: usize,
    sum: Blocks,
    largest: u64,
}

/// The holdings with all that the samples' own values give.
fn from_values(
    profile: &Profile,
    count: usize,
    set_of: &impl Fn(SampleId) -> Option<usize>,
) -> Option<Vec<Holding>> {
    let position = |name| profile.type_index(name);
    let allocated = position(ALLOC_OBJECTS)?;
    let live = (position(INUSE_OBJECTS)?, position(INUSE_SPACE)?);
    let peak = (position(PEAK_OBJECTS)?, position(PEAK_SPACE)?);
    let blocks = |values: &[i64], (objects, bytes): (usize, usize)| Blocks {
        objects: values[objects].max(0) as u64,
        bytes: values[bytes].max(0) as u64,
    };
    let empty = Holding {
        whole_peak: blocks(&profile.totals(), peak),
        ..Holding::default()
    };
    let is_one_heap = profile.label_values(MODULE_LABEL).is_empty();
    let mut sets = vec![empty; count];
    for (sample, (_, values)) in profile.sample_ids().zip(profile.samples_and_values()) {
        let Some(set) = set_of(sample) else {
            continue;
        };
        let at_end = blocks(values, live);
        let set = &mut sets[set];
        set.freed_blocks += (values[allocated].max(0) as u64).saturating_sub(at_end.objects);
        if is_one_heap {
            set.at_peak += blocks(values, peak);
            set.at_end += at_end;
        }
    }
    Some(sets)
}

/// The first, if they have as many bytes.
fn larger(one: Blocks, other: Blocks) -> Blocks {
    if other.bytes > one.bytes { other } else { one }
}

/// The first, if they have as many bytes.
fn smaller(one: Blocks, other: Blocks) -> Blocks {
    if other.bytes < one.bytes { other } else { one }
}

pub(super) fn signed(figure: u64) -> i64 {
    figure.try_into().unwrap_or(i64::MAX)
}

/// A figure to rank by that is no sample type, since it does not add up.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Derived {
    Max,
    Lifetime,
}

impl Derived {
    pub const ALL: [Self; 2] = [Self::Max, Self::Lifetime];

    pub fn word(self) -> &'static str {
        match self {
            Self::Max => "max",
            Self::Lifetime => "lifetime",
        }
    }

    pub fn with_the_other(self) -> [Self; 2] {
        match self {
            Self::Max => [self, Self::Lifetime],
            Self::Lifetime => [self, Self::Max],
        }
    }

    pub fn named(word: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|it| it.word() == word)
    }

    /// In bytes. It is zero where no block was freed.
    pub fn of(self, holding: &Holding) -> i64 {
        match self {
            Self::Max => holding.most().bytes,
            Self::Lifetime => holding.mean_age().unwrap_or(0.0).round() as i64,
        }
    }
}
