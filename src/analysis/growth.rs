//! What each call leaves behind, from the live blocks that were counted after some of the calls.

use crate::profile::{Blocks, Leaks};

/// A change in live blocks.
#[derive(Clone, Copy, Default, Debug, PartialEq)]
pub struct Rise {
    pub objects: i64,
    pub bytes: i64,
}

impl std::ops::AddAssign for Rise {
    fn add_assign(&mut self, other: Self) {
        *self = Self {
            objects: self.objects + other.objects,
            bytes: self.bytes + other.bytes,
        };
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

impl std::ops::AddAssign for Trend {
    fn add_assign(&mut self, other: Self) {
        self.overall += other.overall;
        self.steady += other.steady;
    }
}

pub struct Trends {
    pub calls: u64,
    /// How many calls `steady` is over. It is the later half, which leaves out what only a first call does.
    pub later_calls: u64,
    /// By sample.
    pub trends: Vec<(u32, Trend)>,
}

impl Trends {
    /// None unless the entry point was called more than once.
    pub fn new(leaks: &Leaks) -> Option<Self> {
        let calls = *leaks.growth_calls.last().filter(|&&calls| calls > 0)?;
        let last = leaks.growth_calls.len() - 1;
        let half = leaks
            .growth_calls
            .partition_point(|&counted| counted <= calls / 2)
            .saturating_sub(1);
        let trend = |live: &[Blocks]| {
            let since = |start: usize| Rise {
                objects: live[last].objects as i64 - live[start].objects as i64,
                bytes: live[last].bytes as i64 - live[start].bytes as i64,
            };
            Trend {
                overall: since(0),
                steady: if goes_on(&leaks.growth_calls, live, half) {
                    since(half)
                } else {
                    Rise::default()
                },
            }
        };
        let trends = leaks
            .growth
            .iter()
            .map(|growth| (growth.sample, trend(&growth.live)))
            .collect();
        Some(Self {
            calls,
            later_calls: (calls - leaks.growth_calls[half]).max(1),
            trends,
        })
    }

    pub fn per_call(&self, amount: i64) -> f64 {
        amount as f64 / self.later_calls as f64
    }
}

/// Whether a change in live bytes is a trend that has not ended.
fn goes_on(calls: &[u64], live: &[Blocks], half: usize) -> bool {
    let bytes: Vec<_> = live.iter().map(|blocks| blocks.bytes).collect();
    let later = &bytes[half..];
    if !later.is_sorted() && !later.iter().rev().is_sorted() {
        // A full cache or garbage goes up and down. It climbs only if it ends above all that it was earlier.
        return later[later.len() / 2..].iter().min() > bytes[..=half].iter().max();
    }
    // A leak in every tenth call, or a buffer that doubles, also rests between changes.
    let changes: Vec<_> = (1..calls.len())
        .filter(|&position| live[position] != live[position - 1])
        .map(|position| calls[position])
        .collect();
    let longest_rest = changes
        .windows(2)
        .map(|pair| pair[1] - pair[0])
        .max()
        .unwrap_or(0);
    changes
        .last()
        .is_some_and(|latest| calls[calls.len() - 1] - latest <= 2 * longest_rest)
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
