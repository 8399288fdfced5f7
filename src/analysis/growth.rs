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
        *self = Self { objects: self.objects + other.objects, bytes: self.bytes + other.bytes };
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
        let position_at = |call: u64| leaks.growth_calls.partition_point(|&counted| counted <= call).saturating_sub(1);
        let (half, last_quarter) = (position_at(calls / 2), position_at(calls - calls.div_ceil(4)));
        let trend = |live: &[Blocks]| {
            let since = |start: usize| Rise {
                objects: live[last].objects as i64 - live[start].objects as i64,
                bytes: live[last].bytes as i64 - live[start].bytes as i64,
            };
            // One block that doubles now and then is flat in between, and still climbs.
            let has_filled_up = since(half).objects > 0 && since(last_quarter) == Rise::default();
            Trend { overall: since(0), steady: if has_filled_up { Rise::default() } else { since(half) } }
        };
        let trends = leaks.growth.iter().map(|growth| (growth.sample, trend(&growth.live))).collect();
        Some(Self { calls, later_calls: (calls - leaks.growth_calls[half]).max(1), trends })
    }

    pub fn per_call(&self, amount: i64) -> f64 {
        amount as f64 / self.later_calls as f64
    }
}
