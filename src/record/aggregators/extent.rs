//! Over which addresses has the heap spread, and how far had it at the peak?

#[derive(Clone, Copy)]
pub struct Extent {
    /// The lowest address that any block has had.
    pub start: u64,
    /// The address after the highest that any has had.
    pub end: u64,
    pub bytes_at_peak: u64,
    /// How many bytes had been allocated at the peak.
    pub clock_at_peak: u64,
}

impl Default for Extent {
    fn default() -> Self {
        Self {
            start: u64::MAX,
            end: 0,
            bytes_at_peak: 0,
            clock_at_peak: 0,
        }
    }
}

impl Extent {
    /// Whether there has been a block.
    pub fn has_start(&self) -> bool {
        self.start <= self.end
    }

    pub fn bytes(&self) -> u64 {
        self.end.saturating_sub(self.start)
    }

    #[inline(always)]
    pub fn allocate(&mut self, address: u64, size: u64) {
        let end = address.wrapping_add(size);
        if address < self.start || end > self.end {
            self.start = self.start.min(address);
            self.end = self.end.max(end);
        }
    }

    #[inline(always)]
    pub fn note_peak(&mut self, clock: u64) {
        self.bytes_at_peak = self.bytes();
        self.clock_at_peak = clock;
    }
}
