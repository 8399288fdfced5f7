//! What has each stack allocated, what does it hold, and what did it hold at the peak?
//!
//! A growing heap reaches a new peak with nearly every allocation, so the stacks cannot all be
//! visited at each. Instead a stack remembers which peak its share belongs to. If a newer one has
//! come by the time the stack next changes, then what it holds just before that change is what it
//! held at that peak.

use super::peak::PeakId;
use crate::record::heap::Freed;
use crate::record::{Amount, ContextId};

#[derive(Clone, Copy, Default, Debug, PartialEq, Eq)]
pub struct Figures {
    pub allocated: Amount,
    pub live: Amount,
    /// Live at the first moment when total live bytes were highest.
    pub peak: Amount,
    /// How many blocks were freed before the next allocation.
    pub temporary: u64,
}

/// Aligned so that an event touches one cache line.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Entry {
    figures: Figures,
    /// The peak that `figures.peak` belongs to.
    settled_for: PeakId,
}

impl Entry {
    /// The figures, with the share of the peak brought up to date.
    #[inline(always)]
    fn settle(&mut self, latest_peak: PeakId) -> &mut Figures {
        if self.settled_for != latest_peak {
            self.settled_for = latest_peak;
            self.figures.peak = self.figures.live;
        }
        &mut self.figures
    }
}

#[derive(Clone, Default)]
pub struct StackFigures {
    by_context: Vec<Entry>,
}

impl StackFigures {
    #[inline(always)]
    pub fn allocate(&mut self, context: ContextId, size: u64, latest_peak: PeakId) {
        if context.index() >= self.by_context.len() {
            self.by_context
                .resize(context.index() + 1, Entry::default());
        }
        let figures = self.by_context[context.index()].settle(latest_peak);
        figures.allocated.add(size);
        // Live bytes wrap, so that a free undoes even an absurd size.
        figures.live.objects += 1;
        figures.live.bytes = figures.live.bytes.wrapping_add(size);
    }

    #[inline(always)]
    pub fn free(&mut self, freed: &Freed, latest_peak: PeakId) {
        let figures = self.by_context[freed.block.context().index()].settle(latest_peak);
        figures.live.objects -= 1;
        figures.live.bytes = figures.live.bytes.wrapping_sub(freed.block.size);
        figures.temporary += u64::from(freed.was_temporary);
    }

    pub fn allocated(&self) -> Amount {
        self.by_context
            .iter()
            .map(|entry| entry.figures.allocated)
            .sum()
    }

    pub fn live_by_context(&self) -> Vec<Amount> {
        self.by_context
            .iter()
            .map(|entry| entry.figures.live)
            .collect()
    }

    /// The figures of each context that has allocated.
    pub fn figures(&self, latest_peak: PeakId) -> Vec<(ContextId, Figures)> {
        ContextId::all()
            .zip(self.by_context.iter().copied())
            .filter(|(_, entry)| entry.figures.allocated.objects > 0)
            .map(|(context, mut entry)| (context, *entry.settle(latest_peak)))
            .collect()
    }
}
