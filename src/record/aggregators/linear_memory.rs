//! How large is the guest's linear memory, and has it just grown or been refused?

/// After memory has grown, the allocation that needed it is awaited for this many batches.
const BATCHES_TO_AWAIT: u32 = 10;

#[derive(Clone, Default)]
pub struct LinearMemory {
    bytes: u64,
    refused_bytes: Option<u64>,
    /// For how many more batches the allocation that made memory grow is awaited.
    batches_to_await: u32,
}

impl LinearMemory {
    /// Zero until the guest has started.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// The last size that it was not allowed to grow to.
    pub fn refused_bytes(&self) -> Option<u64> {
        self.refused_bytes
    }

    pub(in crate::record) fn resize(&mut self, bytes: u64) {
        let has_grown = self.bytes > 0 && bytes > self.bytes;
        if has_grown {
            self.batches_to_await = BATCHES_TO_AWAIT;
        }
        // A thread may report a size after another has reported a later one.
        self.bytes = self.bytes.max(bytes);
    }

    /// Returns by how much it grew. No allocation follows such growth.
    pub(in crate::record) fn resize_outside_allocator(&mut self, bytes: u64) -> u64 {
        let growth = bytes.saturating_sub(self.bytes);
        self.bytes += growth;
        growth
    }

    pub(in crate::record) fn refuse(&mut self, bytes: u64) {
        self.refused_bytes = Some(bytes);
        self.stop_awaiting();
    }

    /// Whether it has grown for an allocation that is not yet in the figures.
    pub(in crate::record) fn awaits_allocation(&self) -> bool {
        self.batches_to_await > 0
    }

    pub(in crate::record) fn start_batch(&mut self) {
        self.batches_to_await = self.batches_to_await.saturating_sub(1);
    }

    pub(in crate::record) fn stop_awaiting(&mut self) {
        self.batches_to_await = 0;
    }
}
