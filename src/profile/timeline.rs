//! Memory over time, as a profile holds it.

use super::{Moment, Run};

/// The most moments that a sum of timelines has.
const MOMENTS_IN_A_SUM: u64 = 1024;

impl Run {
    /// The first moment at which live bytes were at their highest.
    pub fn peak_moment(&self) -> Option<&Moment> {
        // Of several maxima, the last is taken.
        let backwards = self.timeline.iter().rev();
        backwards.max_by_key(|moment| moment.highest)
    }

    /// The instance is gone, and holds nothing from then on.
    pub(super) fn end_site_histories_at(&mut self, micros: u64) {
        for history in &mut self.site_histories {
            let last = history.micros.last().copied().unwrap_or(0);
            history.micros.push(micros.max(last.saturating_add(1)));
            history.bytes.push(0);
        }
    }
}

/// The timelines of several instances, which count from one start.
#[derive(Default)]
pub(super) struct TimelineSum {
    changes: Vec<Change>,
    /// When any instance last did something.
    end_micros: u64,
}

/// One instance goes from one of its moments to the next.
struct Change {
    from: Moment,
    to: Moment,
}

impl TimelineSum {
    /// An instance keeps its latest figures until it is gone, if it ever is.
    pub fn add(&mut self, timeline: &[Moment], gone_at_micros: Option<u64>) {
        let mut from = Moment::default();
        for &to in timeline {
            self.changes.push(Change { from, to });
            from = to;
        }
        self.end_micros = self.end_micros.max(from.micros);
        if let Some(micros) = gone_at_micros {
            let to = Moment {
                micros: micros.max(from.micros),
                ..Moment::default()
            };
            self.changes.push(Change { from, to });
        }
    }

    /// Takes the changes in the order of time. So one instance's highest figure is added to what the
    /// others had just then, and not to their own highest.
    pub fn finish(mut self) -> Vec<Moment> {
        self.changes.sort_by_key(|change| change.to.micros);
        let stretch_of = |moment: &Moment| moment.micros * MOMENTS_IN_A_SUM / (self.end_micros + 1);
        let mut moments: Vec<Moment> = Vec::new();
        let mut total = Moment::default();
        // That all instances go with the end of the program is no news.
        for change in self
            .changes
            .iter()
            .filter(|it| it.to.micros <= self.end_micros)
        {
            total = change.applied_to(total);
            match moments.last_mut() {
                Some(last) if stretch_of(last) == stretch_of(&total) => {
                    *last = Moment {
                        highest: last.highest.max(total.highest),
                        linear_memory: last.linear_memory.max(total.linear_memory),
                        ..total
                    };
                }
                _ => moments.push(total),
            }
        }
        moments
    }
}

impl Change {
    fn applied_to(&self, total: Moment) -> Moment {
        let Self { from, to } = self;
        let live_in_others = total.live.saturating_sub(from.live);
        let memory_of_others = total.linear_memory.saturating_sub(from.linear_memory);
        Moment {
            micros: to.micros,
            live: live_in_others.saturating_add(to.live),
            highest: live_in_others.saturating_add(to.highest),
            linear_memory: memory_of_others.saturating_add(to.linear_memory),
        }
    }
}
