//! What has each stack allocated, what does it hold, and what did it hold at the peak?
//!
//! A growing heap reaches a new peak with nearly every allocation, so the stacks cannot all be
//! visited at each. Instead a stack remembers which peak its share belongs to. If a newer one has
//! come by the time the stack next changes, then what it holds just before that change is what it
//! held at that peak.

use super::peak::PeakId;
use crate::record::Amount;
use crate::record::heap::Freed;

#[derive(Clone, Copy, Default, Debug, PartialEq, Eq)]
pub struct Figures {
    pub allocated: Amount,
    pub live: Amount,
    /// Live at the first moment when total live bytes were highest.
    pub peak: Amount,
    /// How many blocks were freed before the next allocation.
    pub temporary: u64,
}

#[derive(Clone, Copy, Default)]
pub struct StackFigures {
    figures: Figures,
    /// The peak that `figures.peak` belongs to.
    settled_for: PeakId,
}

impl StackFigures {
    /// The figures, with the share of the peak brought up to date.
    #[inline(always)]
    fn settle(&mut self, latest_peak: PeakId) -> &mut Figures {
        if self.settled_for != latest_peak {
            self.settled_for = latest_peak;
            self.figures.peak = self.figures.live;
        }
        &mut self.figures
    }

    /// Returns what the stack then holds.
    #[inline(always)]
    pub fn allocate(&mut self, size: u64, latest_peak: PeakId) -> Amount {
        let figures = self.settle(latest_peak);
        figures.allocated.add(size);
        // Live bytes wrap, so that a free undoes even an absurd size.
        figures.live.objects += 1;
        figures.live.bytes = figures.live.bytes.wrapping_add(size);
        figures.live
    }

    #[inline(always)]
    pub fn free(&mut self, freed: &Freed, latest_peak: PeakId) {
        let figures = self.settle(latest_peak);
        figures.live.objects -= 1;
        figures.live.bytes = figures.live.bytes.wrapping_sub(freed.block.size);
        figures.temporary += u64::from(freed.was_temporary);
    }

    pub fn allocated(&self) -> Amount {
        self.figures.allocated
    }

    pub fn live(&self) -> Amount {
        self.figures.live
    }

    pub fn as_of(mut self, latest_peak: PeakId) -> Figures {
        *self.settle(latest_peak)
    }
}
