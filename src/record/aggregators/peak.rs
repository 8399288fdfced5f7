//! How many bytes are live, and what is the most that ever was?

/// Names one of the peaks of a run. Each time live bytes pass their highest value so far, that is
/// a new peak.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct PeakId(u64);

#[derive(Clone, Default)]
pub struct Peak {
    live_bytes: u64,
    /// The most that was live since [`Self::take_recent_high`]. It is never above `bytes`.
    recent_high: u64,
    bytes: u64,
    id: PeakId,
}

impl Peak {
    /// Says whether that makes a new peak.
    #[inline(always)]
    pub fn allocate(&mut self, size: u64) -> bool {
        self.live_bytes = self.live_bytes.wrapping_add(size);
        if self.live_bytes <= self.recent_high {
            return false;
        }
        let is_peak = self.live_bytes > self.bytes;
        self.recent_high = self.live_bytes;
        self.id.0 += u64::from(is_peak);
        self.bytes = self.bytes.max(self.live_bytes);
        is_peak
    }

    #[inline(always)]
    pub fn free(&mut self, size: u64) {
        self.live_bytes = self.live_bytes.wrapping_sub(size);
    }

    pub fn live_bytes(&self) -> u64 {
        self.live_bytes
    }

    /// The most that was ever live.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// The latest peak, which is the highest.
    #[inline(always)]
    pub fn id(&self) -> PeakId {
        self.id
    }

    /// The most that was live since this was last called.
    pub fn take_recent_high(&mut self) -> u64 {
        std::mem::replace(&mut self.recent_high, self.live_bytes)
    }
}
