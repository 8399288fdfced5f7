//! Reads a guest's memories from any thread, without its store.

use std::ptr::{self, NonNull};
use std::slice;
use std::sync::atomic::{AtomicU32, Ordering};

use crate::hosts::wasmtime::halted::Halted;
use crate::wire::log_memory::{
    COPIES_START, COPY_BYTES, CURSOR, FIRST_GLOBAL, GuestState, HEAP_SIZE, LOG_START, STACK_LOWEST,
    STACK_TOP,
};

const WORD_BYTES: usize = size_of::<u32>();

/// Where a guest's log memory is, and the guest's own first memory if that is exposed.
pub struct LogMemory {
    start: NonNull<u32>,
    /// The start of the guest's first memory, for a leak scan. Null if it cannot be reached.
    heap: *const u8,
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
    /// `log` is the start of a rewritten module's log memory, and `heap` is null or the start of
    /// its first memory. Both stay where they are for as long as the value is used.
    pub unsafe fn new(log: *mut u8, heap: *const u8) -> Option<Self> {
        let start = NonNull::new(log.cast())?;
        Some(Self { start, heap })
    }

    pub fn forget_heap(&mut self) {
        self.heap = ptr::null();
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

    /// Empties the log. Only the guest's own thread may call this, or events would be lost.
    pub fn rewind(&mut self) {
        self.cursor().store(LOG_START.to_le(), Ordering::Relaxed);
    }

    /// What a leak scan needs of a guest that was rewritten for one. Gives nothing if the guest's
    /// first memory cannot be reached.
    pub fn guest_state(&self, _: &Halted, global_count: usize) -> Option<GuestState<'_>> {
        if self.heap.is_null() {
            return None;
        }
        let heap_bytes = self.read_copy(HEAP_SIZE) as usize;
        // SAFETY: the guest has logged this size, the store outlives this borrow, and no guest code
        // runs. A host call that was blocked may still fill a buffer, which a conservative scan
        // reads as any other bytes.
        let memory = unsafe { slice::from_raw_parts(self.heap, heap_bytes) };
        let globals = (FIRST_GLOBAL..)
            .take(global_count)
            .map(|position| self.read_copy(position))
            .collect();
        Some(GuestState {
            memory,
            globals,
            stack_top: self.read_copy(STACK_TOP),
            stack_lowest: self.read_copy(STACK_LOWEST),
        })
    }

    /// Reads one of the values that the guest copies into its log memory for a leak scan.
    fn read_copy(&self, position: u32) -> u64 {
        let address = (COPIES_START + position * COPY_BYTES) as usize;
        // SAFETY: the rewriter copies no more globals than the log memory has room for.
        u64::from_le(unsafe { self.start.byte_add(address).cast().read() })
    }
}
