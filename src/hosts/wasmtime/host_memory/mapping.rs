//! A range of addresses that serves as one linear memory.

use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use region::{Allocation, Protection};
use wasmtime::{LinearMemory, Result, ensure};

/// It starts zeroed and never moves, and only its first `size` bytes are accessible.
pub struct Mapping {
    allocation: Allocation,
    /// The most that it can grow to. The guard lies beyond it.
    capacity: usize,
    size: AtomicUsize,
}

// SAFETY: a mapping belongs to no thread.
unsafe impl Send for Mapping {}
// SAFETY: a shared reference gives only its address and its size, and can only add access.
unsafe impl Sync for Mapping {}

impl Mapping {
    pub fn new(size: usize, capacity: usize, guard: usize) -> Result<Arc<Self>> {
        let capacity = capacity.max(size).next_multiple_of(region::page::size());
        let mapping = Self {
            allocation: region::alloc(capacity + guard, Protection::NONE)?,
            capacity,
            size: 0.into(),
        };
        mapping.grow_to(size)?;
        Ok(Arc::new(mapping))
    }

    pub fn start(&self) -> *mut u8 {
        self.allocation.as_ptr::<u8>().cast_mut()
    }

    pub fn size(&self) -> usize {
        self.size.load(Ordering::SeqCst)
    }

    /// The accessible part.
    pub fn bytes(&self) -> *const [u8] {
        ptr::slice_from_raw_parts(self.start(), self.size())
    }

    fn grow_to(&self, size: usize) -> Result<()> {
        ensure!(
            size <= self.capacity,
            "the memory cannot grow past its reservation"
        );
        let old_size = self.size();
        if size > old_size {
            // SAFETY: the range is inside this mapping, and only gains access.
            unsafe {
                let old_end = self.start().add(old_size);
                region::protect(old_end, size - old_size, Protection::READ_WRITE)?;
            }
        }
        self.size.store(size, Ordering::SeqCst);
        Ok(())
    }
}

/// A memory that behaves as one of wasmtime's own.
pub struct PlainMemory(pub Arc<Mapping>);

// SAFETY: the mapping never moves, starts zeroed, and is accessible exactly as far as its size.
unsafe impl LinearMemory for PlainMemory {
    fn byte_size(&self) -> usize {
        self.0.size()
    }

    fn byte_capacity(&self) -> usize {
        self.0.capacity
    }

    fn grow_to(&mut self, size: usize) -> Result<()> {
        self.0.grow_to(size)
    }

    fn as_ptr(&self) -> *mut u8 {
        self.0.start()
    }
}
