//! Reads a guest's memories from any thread, without its store.

use std::borrow::Cow;
use std::ptr::{self, NonNull};
use std::slice;
use std::sync::atomic::{AtomicU32, Ordering};

use super::racing_copy;
use crate::hosts::wasmtime::halted::Halted;
use crate::wire::log_memory::{
    COPIES_START, COPY_BYTES, CURSOR, FIRST_GLOBAL, GuestState, HEAP_SIZE, LOG_START, MOST_COPIES,
    OFFERS_HEAP, STACK_LOWEST, STACK_TOP,
};

const WORD_BYTES: usize = size_of::<u32>();

/// Where a guest's log memory is, and the guest's own first memory if that is exposed.
pub struct LogMemory {
    start: NonNull<u32>,
    /// The guest's first memory, for a leak scan. Absent if it cannot be reached.
    heap: Option<*const [u8]>,
}

// SAFETY: the memories belong to no thread, and `LogMemory::new` has its caller keep them alive.
unsafe impl Send for LogMemory {}

/// The events that a guest has logged since some address.
pub struct NewEvents<'a> {
    /// Little-endian, as in the log.
    pub words: &'a [u32],
    /// The address after the last of the words.
    pub end: u32,
}

impl LogMemory {
    /// Gives nothing if `log` is null.
    ///
    /// # Safety
    ///
    /// `log` is the start of a rewritten module's log memory, and `heap` is all of a memory of the
    /// same store. Both stay where they are for as long as the value is used.
    pub unsafe fn new(log: *mut u8, heap: Option<*const [u8]>) -> Option<Self> {
        let start = NonNull::new(log.cast())?;
        Some(Self { start, heap })
    }

    pub fn forget_heap(&mut self) {
        self.heap = None;
    }

    fn cursor(&self) -> &AtomicU32 {
        // SAFETY: the word is inside the memory and aligned, and the guest only stores it whole.
        unsafe { AtomicU32::from_ptr(self.start.as_ptr().add(CURSOR as usize / WORD_BYTES)) }
    }

    /// The events from the address `start` up to the cursor. The guest may be running.
    pub fn events_from(&self, start: u32) -> NewEvents<'_> {
        let cursor = u32::from_le(self.cursor().load(Ordering::Acquire));
        let end = cursor.clamp(start, COPIES_START);
        let word_count = (end - start) as usize / WORD_BYTES;
        // SAFETY: the range is inside the memory. The guest writes only at or above the cursor, and
        // the cursor goes back only in `rewind`, which cannot be called during this borrow.
        let words = unsafe {
            let first_word = self.start.as_ptr().add(start as usize / WORD_BYTES);
            slice::from_raw_parts(first_word, word_count)
        };
        NewEvents { words, end }
    }

    /// Whether the guest wants its garbage found. Only the guest's own thread may call this.
    pub fn offers_heap(&self) -> bool {
        // SAFETY: the word is inside the memory and aligned, and only this thread writes it.
        unsafe { self.start.byte_add(OFFERS_HEAP as usize).read() != 0 }
    }

    /// Empties the log. Only the guest's own thread may call this, or events would be lost.
    pub fn rewind(&mut self) {
        self.cursor().store(LOG_START.to_le(), Ordering::Relaxed);
    }

    /// The first memory of a guest that was rewritten for a leak scan, if that can be reached.
    pub fn heap(&self, halted: &Halted) -> Option<Cow<'_, [u8]>> {
        let mapped = self.heap?;
        let length = mapped.len().min(self.read_copy(HEAP_SIZE) as usize);
        let heap = ptr::slice_from_raw_parts(mapped.cast::<u8>(), length);
        if halted.is_in_host {
            // SAFETY: the range is inside the memory, which outlives this value.
            return unsafe { racing_copy::copy(heap) }.ok().map(Cow::Owned);
        }
        // SAFETY: the range is inside the memory, which outlives this borrow. The guest's thread
        // waits in our own code, so nothing writes to it.
        Some(Cow::Borrowed(unsafe { &*heap }))
    }

    /// Adds to `memory` the rest of what a leak scan needs.
    pub fn guest_state<'a>(
        &self,
        _: &Halted,
        memory: &'a [u8],
        global_count: usize,
    ) -> GuestState<'a> {
        let globals = (FIRST_GLOBAL..)
            .take(global_count)
            .map(|position| self.read_copy(position))
            .collect();
        GuestState {
            memory,
            globals,
            stack_top: self.read_copy(STACK_TOP),
            stack_lowest: self.read_copy(STACK_LOWEST),
        }
    }

    /// Reads one of the values that the guest copies into its log memory for a leak scan.
    fn read_copy(&self, position: u32) -> u64 {
        assert!(position < MOST_COPIES, "the log memory has no such copy");
        let address = (COPIES_START + position * COPY_BYTES) as usize;
        // SAFETY: the address is inside the memory and aligned. Only the guest's code writes there,
        // and each caller has proof that it is halted.
        u64::from_le(unsafe { self.start.byte_add(address).cast().read() })
    }
}
