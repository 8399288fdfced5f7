//! The figures of each context, with its share of the peak.

use super::contexts::ContextId;
use super::sizes::Sizes;

#[derive(Clone, Copy, Default, Debug, PartialEq, Eq)]
pub struct Amount {
    pub objects: u64,
    pub bytes: u64,
}

impl Amount {
    /// Counts one more block.
    pub fn add(&mut self, size: u64) {
        *self += Self {
            objects: 1,
            bytes: size,
        };
    }
}

impl std::ops::AddAssign for Amount {
    fn add_assign(&mut self, other: Self) {
        *self = Self {
            objects: self.objects + other.objects,
            bytes: self.bytes.saturating_add(other.bytes),
        };
    }
}

#[derive(Clone, Copy, Default, Debug, PartialEq, Eq)]
pub struct Figures {
    pub allocated: Amount,
    pub live: Amount,
    /// Live at the first moment when total live bytes were highest.
    pub peak: Amount,
    /// Freed before the next allocation.
    pub temporary: u64,
}

/// Aligned so that an event touches one cache line.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Tally {
    figures: Figures,
    /// The peak that `figures.peak` belongs to.
    settled_for: u64,
}

impl Tally {
    /// If a new peak came since this context last changed, what it holds now is what it held then.
    /// Settling late spares a walk over every context at each peak.
    #[inline(always)]
    fn settle(&mut self, peaks: u64) -> &mut Figures {
        if self.settled_for != peaks {
            self.settled_for = peaks;
            self.figures.peak = self.figures.live;
        }
        &mut self.figures
    }
}

#[derive(Clone, Default)]
pub struct Tallies {
    by_context: Vec<Tally>,
    live_bytes: u64,
    /// The most that was live since [`Self::take_highest`].
    highest: u64,
    peak_bytes: u64,
    /// How often `peak_bytes` has risen.
    peaks: u64,
    pub sizes: Sizes,
}

impl Tallies {
    #[inline(always)]
    pub fn allocate(&mut self, context: ContextId, size: u64) {
        if context as usize >= self.by_context.len() {
            self.by_context
                .resize(context as usize + 1, Tally::default());
        }
        let figures = self.by_context[context as usize].settle(self.peaks);
        figures.allocated.objects += 1;
        figures.allocated.bytes = figures.allocated.bytes.saturating_add(size);
        figures.live.objects += 1;
        figures.live.bytes = figures.live.bytes.wrapping_add(size);
        self.live_bytes = self.live_bytes.wrapping_add(size);
        self.sizes.count(size);
        if self.live_bytes > self.highest {
            self.highest = self.live_bytes;
            self.peaks += u64::from(self.live_bytes > self.peak_bytes);
            self.peak_bytes = self.peak_bytes.max(self.live_bytes);
        }
    }

    #[inline(always)]
    pub fn free(&mut self, context: ContextId, size: u64, temporary: bool) {
        let figures = self.by_context[context as usize].settle(self.peaks);
        figures.live.objects -= 1;
        figures.live.bytes = figures.live.bytes.wrapping_sub(size);
        figures.temporary += u64::from(temporary);
        self.live_bytes = self.live_bytes.wrapping_sub(size);
    }

    pub fn live_bytes(&self) -> u64 {
        self.live_bytes
    }

    pub fn take_highest(&mut self) -> u64 {
        std::mem::replace(&mut self.highest, self.live_bytes)
    }

    pub fn peak_bytes(&self) -> u64 {
        self.peak_bytes
    }

    /// By context.
    pub fn live(&self) -> Vec<Amount> {
        self.by_context
            .iter()
            .map(|tally| tally.figures.live)
            .collect()
    }

    pub fn figures(&self) -> impl Iterator<Item = (ContextId, Figures)> {
        (0..)
            .zip(self.by_context.iter().copied())
            .filter(|(_, tally)| tally.figures.allocated.objects > 0)
            .map(|(context, mut tally)| (context, *tally.settle(self.peaks)))
    }
}
