//! How much has each garbage collection kept, and is there garbage among the blocks now?

/// What the host has found in one look at the heap.
pub struct Garbage {
    /// Sorted.
    pub addresses: Vec<u64>,
    /// With stale words among the roots, there may be more.
    pub has_stale_words: bool,
    /// Of this and of earlier garbage, what the guest's own collector fails to free.
    pub bytes_kept_by_chance: u64,
}

#[derive(Clone, Copy, Default)]
pub struct Collections {
    /// What the latest collection has kept.
    pub kept_bytes: u64,
    /// The most that any has kept.
    peak_bytes: Option<u64>,
    /// Whether anything was allocated since the host last looked for garbage.
    pub may_hold_garbage: bool,
    /// How many marks were made while that was so.
    pub marks_with_garbage: u64,
    /// Whether the host last looked without knowing which part of a stack was in use.
    pub has_stale_words: bool,
    /// As in the latest [`Garbage`].
    pub bytes_kept_by_chance: u64,
    /// While the collector sweeps, what has been allocated since its marking ended.
    new_bytes: Option<u64>,
}

impl Collections {
    /// None until there has been a collection, or the host has looked for garbage.
    pub fn peak(&self) -> Option<u64> {
        self.peak_bytes
    }

    pub fn allocate(&mut self, size: u64) {
        self.may_hold_garbage = true;
        if let Some(bytes) = &mut self.new_bytes {
            *bytes = bytes.saturating_add(size);
        }
    }

    pub fn end_marking(&mut self) {
        self.new_bytes = Some(0);
    }

    pub fn is_sweeping(&self) -> bool {
        self.new_bytes.is_some()
    }

    pub fn end_sweeping(&mut self, live_bytes: u64) {
        if let Some(new_bytes) = self.new_bytes.take() {
            self.keep(live_bytes.saturating_sub(new_bytes));
        }
    }

    /// The host has removed the garbage.
    pub fn settle(&mut self, live_bytes: u64, garbage: &Garbage) {
        self.has_stale_words = garbage.has_stale_words;
        self.bytes_kept_by_chance = garbage.bytes_kept_by_chance;
        self.may_hold_garbage = false;
        self.keep(live_bytes);
    }

    fn keep(&mut self, bytes: u64) {
        self.kept_bytes = bytes;
        self.peak_bytes = self.peak_bytes.max(Some(bytes));
    }
}
