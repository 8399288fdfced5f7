//! Memories that we map ourselves, for components.
//!
//! wasmtime gives a host no way to reach a memory inside a component, and the event log is one.

use std::sync::atomic::{AtomicPtr, Ordering};

use region::{Allocation, Protection};
use wasmtime::{LinearMemory, MemoryCreator, MemoryType, Result, ensure};

use crate::wire::log_memory;

#[derive(Default)]
pub struct HostMemories {
    log: AtomicPtr<u8>,
    /// The last memory that was made before the log, which belongs to the same module.
    heap: AtomicPtr<u8>,
}

impl HostMemories {
    /// The log memory's start, or null. It is valid for as long as the store that the memory was made for.
    pub(super) fn log(&self) -> *mut u8 {
        self.log.load(Ordering::SeqCst)
    }

    pub(super) fn heap(&self) -> *mut u8 {
        self.heap.load(Ordering::SeqCst)
    }
}

// SAFETY: each memory is zeroed, is page-aligned, never moves, and has the reservation and the guard that
// wasmtime asks for, with all that lies past its size inaccessible.
unsafe impl MemoryCreator for HostMemories {
    fn new_memory(
        &self,
        _: MemoryType,
        minimum: usize,
        maximum: Option<usize>,
        reserved: Option<usize>,
        guard: usize,
    ) -> Result<Box<dyn LinearMemory>, String> {
        let capacity = reserved
            .unwrap_or(0)
            .max(minimum)
            .next_multiple_of(region::page::size());
        let mapping =
            region::alloc(capacity + guard, Protection::NONE).map_err(|error| error.to_string())?;
        let mut memory = Mapped {
            mapping,
            capacity,
            size: 0,
        };
        memory.grow_to(minimum).map_err(|error| error.to_string())?;
        let is_log = (minimum, maximum) == (log_memory::BYTES as usize, Some(minimum));
        if !is_log && self.log().is_null() {
            self.heap.store(memory.as_ptr(), Ordering::SeqCst);
        }
        if is_log && !self.log.swap(memory.as_ptr(), Ordering::SeqCst).is_null() {
            return Err(
                "it makes two instances of its main module, and only one can be profiled"
                    .to_owned(),
            );
        }
        Ok(Box::new(memory))
    }
}

struct Mapped {
    mapping: Allocation,
    capacity: usize,
    size: usize,
}

// SAFETY: a mapping belongs to no thread.
unsafe impl Send for Mapped {}
// SAFETY: a shared reference gives only its address and its sizes.
unsafe impl Sync for Mapped {}

// SAFETY: as for `HostMemories`.
unsafe impl LinearMemory for Mapped {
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
            // SAFETY: the range is inside this mapping, and only gains access.
            unsafe {
                region::protect(
                    self.as_ptr().add(self.size),
                    size - self.size,
                    Protection::READ_WRITE,
                )
            }?;
        }
        self.size = size;
        Ok(())
    }

    fn as_ptr(&self) -> *mut u8 {
        self.mapping.as_ptr::<u8>().cast_mut()
    }
}
