//! Memories that we map ourselves, for components.
//!
//! wasmtime gives a host no way to reach a memory inside a component, and the event log is one.

use std::sync::atomic::{AtomicPtr, Ordering};

use region::{Allocation, Protection};
use wasmtime::{LinearMemory, MemoryCreator, MemoryType, Result, ensure};

use crate::wire::log_memory;

/// Makes a component's memories, and remembers where the log and the guest's heap are.
#[derive(Default)]
pub struct HostMemories {
    log: AtomicPtr<u8>,
    /// The last memory that was made before the log, which belongs to the same module.
    heap: AtomicPtr<u8>,
}

impl HostMemories {
    /// The start of the log memory, or null. It is valid for as long as the memory's store.
    pub(super) fn log(&self) -> *mut u8 {
        self.log.load(Ordering::SeqCst)
    }

    /// The start of the guest's own memory, or null. It is valid for as long as the memory's store.
    pub(super) fn heap(&self) -> *mut u8 {
        self.heap.load(Ordering::SeqCst)
    }
}

// SAFETY: each memory is zeroed, is page-aligned, never moves, and has the reservation and the
// guard that wasmtime asks for, with all that lies past its size inaccessible.
unsafe impl MemoryCreator for HostMemories {
    fn new_memory(
        &self,
        _: MemoryType,
        minimum: usize,
        maximum: Option<usize>,
        reserved: Option<usize>,
        guard: usize,
    ) -> Result<Box<dyn LinearMemory>, String> {
        let capacity = reserved.unwrap_or(0).max(minimum);
        let mut memory =
            MappedMemory::reserve(capacity, guard).map_err(|error| error.to_string())?;
        memory.grow_to(minimum).map_err(|error| error.to_string())?;

        // wasmtime does not say which memory it is making, so the log is known by its fixed size.
        let is_log = minimum == log_memory::BYTES as usize && maximum == Some(minimum);
        if is_log {
            let earlier_log = self.log.swap(memory.as_ptr(), Ordering::SeqCst);
            if !earlier_log.is_null() {
                return Err(
                    "it makes two instances of its main module, and only one can be profiled"
                        .to_owned(),
                );
            }
        } else if self.log().is_null() {
            self.heap.store(memory.as_ptr(), Ordering::SeqCst);
        }
        Ok(Box::new(memory))
    }
}

/// A range of addresses, of which only the first `size` bytes are accessible.
struct MappedMemory {
    mapping: Allocation,
    /// The most that `size` can grow to. The guard lies beyond it.
    capacity: usize,
    size: usize,
}

impl MappedMemory {
    fn reserve(capacity: usize, guard: usize) -> region::Result<Self> {
        let capacity = capacity.next_multiple_of(region::page::size());
        Ok(Self {
            mapping: region::alloc(capacity + guard, Protection::NONE)?,
            capacity,
            size: 0,
        })
    }
}

// SAFETY: a mapping belongs to no thread.
unsafe impl Send for MappedMemory {}
// SAFETY: a shared reference gives only its address and its sizes.
unsafe impl Sync for MappedMemory {}

// SAFETY: the mapping never moves, starts zeroed, and is accessible exactly as far as `size`.
unsafe impl LinearMemory for MappedMemory {
    fn byte_size(&self) -> usize {
        self.size
    }

    fn byte_capacity(&self) -> usize {
        self.capacity
    }

    fn grow_to(&mut self, size: usize) -> Result<()> {
        ensure!(
            size <= self.capacity,
            "a component's memory cannot grow past its reservation"
        );
        if size > self.size {
            let added_bytes = size - self.size;
            // SAFETY: the range is inside this mapping, and only gains access.
            unsafe {
                let old_end = self.as_ptr().add(self.size);
                region::protect(old_end, added_bytes, Protection::READ_WRITE)?;
            }
        }
        self.size = size;
        Ok(())
    }

    fn as_ptr(&self) -> *mut u8 {
        self.mapping.as_ptr::<u8>().cast_mut()
    }
}
