//! Is there a sign of a bug in the guest, or of an allocator that is not wholly seen?

use crate::record::ContextId;
use crate::wire::threads::Disorder;

/// A recording could name any number.
const MOST_COPIES: usize = 1000;

#[derive(Clone, Default, Debug, PartialEq)]
pub struct Anomalies {
    /// Frees of a block that had already been freed.
    pub double_frees: u64,
    /// Frees of an address at which no block was seen.
    pub unknown_frees: u64,
    /// Allocations at an address whose block had not been seen to be freed.
    pub unseen_frees: u64,
    /// How many of those were an arena's.
    pub unseen_arena_frees: u64,
    /// How often memory grew without the allocator asking for it.
    pub foreign_growths: u64,
    /// By how many bytes it grew at those times.
    pub foreign_bytes: u64,
    /// The index of each function in which an inlined copy of the allocator ran, in the order of
    /// their first runs, up to [`MOST_COPIES`].
    pub copies_run: Vec<u32>,
    /// The first reason why the events of other threads are missing or out of order.
    pub disorder: Option<Disorder>,
}

/// A free of an address at which no block is live.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct InvalidFree {
    /// The stack of the call, where the guest logs that.
    pub context: Option<ContextId>,
    /// Whether a block had been freed there before.
    pub is_double: bool,
}

impl Anomalies {
    pub(in crate::record) fn note_invalid_free(&mut self, free: InvalidFree) {
        if free.is_double {
            self.double_frees += 1;
        } else {
            self.unknown_frees += 1;
        }
    }

    pub(in crate::record) fn note_foreign_growth(&mut self, bytes: u64) {
        if bytes > 0 {
            self.foreign_growths += 1;
            self.foreign_bytes += bytes;
        }
    }

    pub(in crate::record) fn note_bypass(&mut self, function: u32) {
        if self.copies_run.len() < MOST_COPIES && !self.copies_run.contains(&function) {
            self.copies_run.push(function);
        }
    }
}
