//! Memory over time, as a profile holds it.

use super::{Moment, Run};

/// How many moments a sum of timelines has.
const MOMENTS_IN_A_SUM: u64 = 1024;

impl Run {
    /// The first moment at which live bytes were at their highest.
    pub fn peak_moment(&self) -> Option<&Moment> {
        // Of several maxima, the last is taken.
        let backwards = self.timeline.iter().rev();
        backwards.max_by_key(|moment| moment.highest)
    }
}

/// Adds up the timelines of runs that count from one start, at evenly spaced moments.
pub(super) fn sum_of_timelines(runs: &[Run]) -> Vec<Moment> {
    let last_moments = runs.iter().filter_map(|run| run.timeline.last());
    let Some(end) = last_moments.map(|moment| moment.micros).max() else {
        return Vec::new();
    };
    let mut sums: Vec<_> = (1..=MOMENTS_IN_A_SUM)
        .map(|step| Moment {
            micros: end * step / MOMENTS_IN_A_SUM,
            ..Moment::default()
        })
        .collect();
    for run in runs {
        add_timeline(&mut sums, &run.timeline);
    }
    sums
}

/// A timeline keeps its latest figures until its next moment.
fn add_timeline(sums: &mut [Moment], timeline: &[Moment]) {
    let mut moments = timeline.iter().peekable();
    let mut latest = Moment::default();
    for sum in sums {
        let mut highest = latest.live;
        while let Some(moment) = moments.next_if(|moment| moment.micros <= sum.micros) {
            highest = highest.max(moment.highest);
            latest = *moment;
        }
        sum.linear_memory = sum.linear_memory.saturating_add(latest.linear_memory);
        sum.live = sum.live.saturating_add(latest.live);
        sum.highest = sum.highest.saturating_add(highest);
    }
}
