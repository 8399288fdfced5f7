//! The figures of one site in two profiles.

use crate::analysis::holding::{Derived, Holding};
use crate::profile::add_values;
use crate::profile::attribution::Place;

/// Each list has a value for every sample type of the diff.
#[derive(Clone, Debug)]
pub struct Change {
    pub before: Vec<i64>,
    pub after: Vec<i64>,
}

/// A site, and how its figures changed.
pub struct Row<'a> {
    /// Where most of it is in the later profile, or was in the earlier one if it vanished.
    pub site: Place<'a>,
    /// Innermost first. Empty unless grouped by stack.
    pub callers: Vec<Place<'a>>,
    pub change: Change,
    pub holdings: Holdings,
}

/// What a site has held in each profile. It is empty in one that lacks the site, or such figures.
#[derive(Clone, Copy, Default)]
pub struct Holdings {
    pub before: Holding,
    pub after: Holding,
}

impl Holdings {
    /// Whether the maximum has doubled or halved for certain, though each side may have only bounds.
    /// Less can be the compiler's doing: a `realloc` that it has inlined holds both blocks at once.
    pub fn has_other_maximum(&self) -> bool {
        let (before, after) = (self.before.most(), self.after.most());
        let is_double = |larger: i64, smaller: i64| larger > 0 && larger / 2 >= smaller;
        is_double(after.least_bytes, before.bytes) || is_double(before.least_bytes, after.bytes)
    }

    /// How much a figure rose.
    pub fn change_of(&self, derived: Derived) -> i64 {
        derived.of(&self.after) - derived.of(&self.before)
    }
}

impl Change {
    pub(super) fn sum_of(rows: &[Row], type_count: usize) -> Self {
        let mut before = vec![0; type_count];
        let mut after = vec![0; type_count];
        for row in rows {
            add_values(&mut before, &row.change.before);
            add_values(&mut after, &row.change.after);
        }
        Self { before, after }
    }

    /// How much the sample type at this position rose.
    pub fn of(&self, metric: usize) -> i64 {
        self.after[metric] - self.before[metric]
    }

    /// Whether the earlier profile has nothing here.
    pub fn is_new(&self) -> bool {
        self.before.iter().all(|&value| value == 0)
    }

    /// Whether the later profile has nothing here.
    pub fn is_gone(&self) -> bool {
        self.after.iter().all(|&value| value == 0)
    }
}
