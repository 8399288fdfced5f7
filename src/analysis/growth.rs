//! What each call leaves behind, from the live blocks that were counted after some of the calls.
//! Where a program makes the same mark again and again, each round between two counts as a call.
//!
//! A leak and a cache both rise at first. They differ in whether the rise goes on to the end:
//!
//! ```text
//! a leak            0 1 2 3 4 5 6 7 8   goes on
//! a rarer leak      0 0 0 1 1 1 2 2 2   goes on: it has rested this long before
//! a cache           0 1 2 3 4 5 5 5 5   has levelled off
//! garbage           5 7 4 6 5 7 4 6 7   goes up and down, and gets nowhere
//! ```

use std::ops::AddAssign;

use super::rounds::{EqualStacks, Rounds};
use crate::profile::{Blocks, Leaks, Profile, SampleId};

/// A change in live blocks.
#[derive(Clone, Copy, Default, Debug, PartialEq)]
pub struct Rise {
    pub objects: i64,
    pub bytes: i64,
}

impl Rise {
    fn between(start: Blocks, end: Blocks) -> Self {
        Self {
            objects: end.objects as i64 - start.objects as i64,
            bytes: end.bytes as i64 - start.bytes as i64,
        }
    }

    fn times(self, factor: f64) -> Self {
        Self {
            objects: (self.objects as f64 * factor).round() as i64,
            bytes: (self.bytes as f64 * factor).round() as i64,
        }
    }
}

impl AddAssign for Rise {
    fn add_assign(&mut self, other: Self) {
        self.objects = self.objects.saturating_add(other.objects);
        self.bytes = self.bytes.saturating_add(other.bytes);
    }
}

/// How the live blocks of one stack or one site went.
#[derive(Clone, Copy, Default)]
pub struct Trend {
    /// Over all the calls.
    pub overall: Rise,
    /// Over the later calls, or zero if it has levelled off.
    pub steady: Rise,
}

impl AddAssign for Trend {
    fn add_assign(&mut self, other: Self) {
        self.overall += other.overall;
        self.steady += other.steady;
    }
}

/// How many calls a [`Trend`] is over.
#[derive(Clone, Copy)]
pub struct Calls {
    pub all: u64,
    /// The later half, which leaves out what only a first call does. It is never zero.
    later: u64,
}

impl Calls {
    /// What one call adds, given the bytes or the blocks of a [`Trend::steady`].
    pub fn rate_of(self, steady_amount: i64) -> f64 {
        steady_amount as f64 / self.later as f64
    }
}

/// The trend of every sample whose live blocks changed.
pub struct Trends<'a> {
    pub calls: Calls,
    /// The name of the marks that the calls lie between. Absent for calls of the entry point.
    pub mark: Option<&'a str>,
    pub by_sample: Vec<(SampleId, Trend)>,
}

impl<'a> Trends<'a> {
    /// Gives nothing unless the entry point was called more than once, or a mark repeats.
    pub fn new(profile: &'a Profile) -> Option<Self> {
        let of_iterations = profile.leaks().and_then(Self::of_iterations);
        of_iterations.or_else(|| Self::of_rounds(profile))
    }

    fn of_iterations(leaks: &Leaks) -> Option<Self> {
        let counts = Counts::new(leaks.growth_calls.clone())?;
        let stacks = leaks.growth.iter();
        Some(Self {
            calls: counts.calls(),
            mark: None,
            by_sample: stacks
                .map(|stack| (stack.sample_id(), counts.trend(&stack.live)))
                .collect(),
        })
    }

    /// The calls are those of the instance with most. The others' rates are put on that scale.
    fn of_rounds(profile: &'a Profile) -> Option<Self> {
        let all_rounds = Rounds::find(profile);
        let counts_of = |rounds: &Rounds| Counts::new((0..=rounds.count()).collect());
        let longest = all_rounds.iter().max_by_key(|rounds| rounds.count())?;
        let calls = counts_of(longest)?.calls();
        let stacks = EqualStacks::new(profile);
        let mut by_sample = Vec::new();
        for rounds in &all_rounds {
            let counts = counts_of(rounds)?;
            let factor = calls.later as f64 / counts.calls().later as f64;
            for (sample, live) in rounds.live_by_stack(&stacks) {
                let mut trend = counts.trend(&live);
                trend.steady = trend.steady.times(factor);
                by_sample.push((sample, trend));
            }
        }
        Some(Self {
            calls,
            mark: Some(longest.name()),
            by_sample,
        })
    }
}

/// The moments at which live blocks were counted.
struct Counts {
    /// How many calls had been made at each.
    calls: Vec<u64>,
    /// The position of the last count in the earlier half of the calls.
    half: usize,
}

impl Counts {
    /// Gives nothing if no call was made.
    fn new(calls: Vec<u64>) -> Option<Self> {
        let all = *calls.last().filter(|&&all| all > 0)?;
        let half = calls
            .partition_point(|&call| call <= all / 2)
            .saturating_sub(1);
        Some(Self { calls, half })
    }

    fn calls(&self) -> Calls {
        let all = self.calls[self.calls.len() - 1];
        let later = (all - self.calls[self.half]).max(1);
        Calls { all, later }
    }

    fn trend(&self, live: &[Blocks]) -> Trend {
        trend(&self.calls, live, self.half)
    }
}

/// `live` has a count for each of `calls`, and `half` is a position in both.
fn trend(calls: &[u64], live: &[Blocks], half: usize) -> Trend {
    let last = live[live.len() - 1];
    let steady = if goes_on(calls, live, half) {
        Rise::between(live[half], last)
    } else {
        Rise::default()
    };
    Trend {
        overall: Rise::between(live[0], last),
        steady,
    }
}

/// Whether a change in live bytes is a trend that has not ended.
fn goes_on(calls: &[u64], live: &[Blocks], half: usize) -> bool {
    let bytes: Vec<_> = live.iter().map(|blocks| blocks.bytes).collect();
    let later = &bytes[half..];
    let moves_one_way = later.is_sorted() || later.iter().rev().is_sorted();
    if moves_one_way {
        return has_changed_lately(calls, live);
    }
    // A full cache or garbage goes up and down. It climbs only if it ends above all that it was.
    let lowest_at_end = later[later.len() / 2..].iter().min();
    let highest_earlier = bytes[..=half].iter().max();
    lowest_at_end > highest_earlier
}

/// A leak in every tenth call, or a buffer that doubles, also rests between changes. So a stack has
/// stopped only once it has rested for more than twice as long as it ever did before.
fn has_changed_lately(calls: &[u64], live: &[Blocks]) -> bool {
    let calls_with_change: Vec<_> = (1..calls.len())
        .filter(|&position| live[position] != live[position - 1])
        .map(|position| calls[position])
        .collect();
    let Some(latest_change) = calls_with_change.last() else {
        return false;
    };
    let rests = calls_with_change.windows(2).map(|pair| pair[1] - pair[0]);
    let longest_rest = rests.max().unwrap_or(0);
    let present_rest = calls[calls.len() - 1] - latest_change;
    present_rest <= 2 * longest_rest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_leak_goes_on_and_a_cache_or_a_single_allocation_does_not() {
        for (bytes, expected) in [
            (&[0, 1, 2, 3, 4, 5, 6, 7, 8][..], true),
            (&[0, 0, 0, 1, 1, 1, 2, 2, 2], true),
            (&[0, 1, 2, 4, 4, 8, 8, 8, 8], true),
            (&[0, 3, 2, 5, 4, 7, 6, 9, 8], true),
            (&[0, 1, 2, 3, 4, 5, 5, 5, 5], false),
            (&[0, 0, 0, 0, 0, 0, 9, 9, 9], false),
            (&[5, 7, 4, 6, 5, 7, 4, 6, 7], false),
        ] {
            let live: Vec<_> = bytes
                .iter()
                .map(|&bytes| Blocks { objects: 1, bytes })
                .collect();
            assert_eq!(
                goes_on(&[0, 1, 2, 3, 4, 5, 6, 7, 8], &live, 4),
                expected,
                "{bytes:?}"
            );
        }
    }
}
