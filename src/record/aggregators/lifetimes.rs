//! How long do each stack's blocks live?
//!
//! The clock is the number of bytes that have been allocated, so that ages repeat from run to run.

#[derive(Clone, Copy, Default)]
pub struct StackAges {
    /// The sum of the freed blocks' ages. It can pass what an integer holds.
    freed: f64,
    /// The sum of the live blocks' births. It wraps.
    live_births: u64,
}

/// Sums of ages, in bytes that were allocated meanwhile.
#[derive(Clone, Copy)]
pub struct Ages {
    pub of_freed: f64,
    pub of_live: f64,
}

impl StackAges {
    #[inline(always)]
    pub fn allocate(&mut self, birth: u64) {
        self.live_births = self.live_births.wrapping_add(birth);
    }

    #[inline(always)]
    pub fn free(&mut self, birth: u64, now: u64) {
        self.live_births = self.live_births.wrapping_sub(birth);
        // A signed number is quicker to convert.
        self.freed += now.wrapping_sub(birth).cast_signed() as f64;
    }

    pub fn as_of(&self, now: u64, live_blocks: u64) -> Ages {
        let ends = now.wrapping_mul(live_blocks);
        Ages {
            of_freed: self.freed.max(0.0),
            of_live: ends.wrapping_sub(self.live_births) as f64,
        }
    }
}
