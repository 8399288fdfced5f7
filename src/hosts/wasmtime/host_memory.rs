//! Memories that we map ourselves.
//!
//! wasmtime gives a host no way to reach a memory inside a component, and the event log is one. It
//! also reserves 4 GiB of address space for each memory, which the log does not need and
//! `ulimit -v` may not allow.

use std::ptr;
use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use region::{Allocation, Protection};
use wasmparser::{Parser, Payload, TypeRef};
use wasmtime::{LinearMemory, MemoryCreator, MemoryType, Result, ensure};

use crate::module::Original;
use crate::sync::lock;
use crate::wire::log_memory;

const LOG_BYTES: usize = log_memory::BYTES as usize;

/// Makes the memories of one run, and remembers where the log and the guest's heap are.
pub struct HostMemories {
    /// How many memories the profiled module defines, and whether it imports its first.
    defined: usize,
    imports_first: bool,
    before_log: Mutex<Vec<Arc<Extent>>>,
    log: OnceLock<Arc<Extent>>,
}

/// The accessible part of a memory.
struct Extent {
    start: AtomicPtr<u8>,
    size: AtomicUsize,
}

pub fn is_address_space_limited() -> bool {
    #[cfg(unix)]
    return rustix::process::getrlimit(rustix::process::Resource::As)
        .current
        .is_some();
    #[cfg(not(unix))]
    false
}

impl HostMemories {
    /// wasmtime does not say which memory it is making, so the log is known by its fixed size. This
    /// gives nothing if one of the guest's own memories has just that size.
    pub fn for_run_of(original: &Original) -> Option<Self> {
        let has_size_of_log = |memory: &wasmparser::MemoryType| {
            let page_bits = memory
                .page_size_log2
                .unwrap_or(log_memory::PAGE_BYTES.ilog2());
            let is_fixed = memory.maximum == Some(memory.initial);
            is_fixed && u128::from(memory.initial) << page_bits == LOG_BYTES as u128
        };
        let layout = original.layout();
        let mut memories = layout.memories.clone();
        for payload in Parser::new(0).parse_all(&original.wasm().bytes).flatten() {
            if let Payload::MemorySection(section) = payload {
                memories.extend(section.into_iter().flatten());
            }
        }
        let imports = layout.imports.iter();
        let imported = imports
            .filter(|it| matches!(it.ty, TypeRef::Memory(_)))
            .count();
        (!memories.iter().any(has_size_of_log)).then(|| Self {
            defined: layout.memories.len() - imported,
            imports_first: imported > 0,
            before_log: Mutex::default(),
            log: OnceLock::new(),
        })
    }

    /// The start of the log memory, or null. It is valid for as long as the memory's store.
    pub(super) fn log(&self) -> *mut u8 {
        let log = self.log.get();
        log.map_or(ptr::null_mut(), |log| log.start.load(Ordering::SeqCst))
    }

    /// The first memory of the profiled module, if it is sure which that is. It is valid for as long
    /// as the memory's store.
    pub(super) fn heap(&self) -> Option<*const [u8]> {
        // A module's own memories are made in their order, and the log is the last of them.
        let before_log = lock(&self.before_log);
        let (others, own) = before_log.split_at(before_log.len().checked_sub(self.defined)?);
        let heap = match (self.imports_first, others) {
            (false, _) => own.first()?,
            (true, [only]) => only,
            (true, _) => return None,
        };
        let (start, size) = (
            heap.start.load(Ordering::SeqCst),
            heap.size.load(Ordering::SeqCst),
        );
        Some(ptr::slice_from_raw_parts(start, size))
    }
}

// SAFETY: each memory is zeroed, is page-aligned, never moves, and has the guard that wasmtime asks
// for, with all that lies past its size inaccessible. Compiled code relies on the reservation in
// place of checking addresses, and each of the guest's memories has it. The log does not: only our
// own code can name that memory, and it steps through it in order, so it would meet the guard.
unsafe impl MemoryCreator for HostMemories {
    fn new_memory(
        &self,
        _: MemoryType,
        minimum: usize,
        maximum: Option<usize>,
        reserved: Option<usize>,
        guard: usize,
    ) -> Result<Box<dyn LinearMemory>, String> {
        let is_log = minimum == LOG_BYTES && maximum == Some(minimum);
        let capacity = reserved.filter(|_| !is_log).unwrap_or(0).max(minimum);
        let mut memory =
            MappedMemory::reserve(capacity, guard).map_err(|error| error.to_string())?;
        memory.grow_to(minimum).map_err(|error| error.to_string())?;

        let extent = Arc::clone(&memory.extent);
        if is_log {
            self.log.set(extent).map_err(|_| {
                "it makes two instances of its main module, and only one can be profiled".to_owned()
            })?;
        } else if self.log.get().is_none() {
            lock(&self.before_log).push(extent);
        }
        Ok(Box::new(memory))
    }
}

/// A range of addresses, of which only the extent is accessible.
struct MappedMemory {
    mapping: Allocation,
    /// The most that the extent can grow to. The guard lies beyond it.
    capacity: usize,
    extent: Arc<Extent>,
}

impl MappedMemory {
    fn reserve(capacity: usize, guard: usize) -> region::Result<Self> {
        let capacity = capacity.next_multiple_of(region::page::size());
        let mut mapping = region::alloc(capacity + guard, Protection::NONE)?;
        let extent = Extent {
            start: mapping.as_mut_ptr::<u8>().into(),
            size: 0.into(),
        };
        Ok(Self {
            mapping,
            capacity,
            extent: Arc::new(extent),
        })
    }
}

// SAFETY: a mapping belongs to no thread.
unsafe impl Send for MappedMemory {}
// SAFETY: a shared reference gives only its address and its sizes.
unsafe impl Sync for MappedMemory {}

// SAFETY: the mapping never moves, starts zeroed, and is accessible exactly as far as its extent.
unsafe impl LinearMemory for MappedMemory {
    fn byte_size(&self) -> usize {
        self.extent.size.load(Ordering::SeqCst)
    }

    fn byte_capacity(&self) -> usize {
        self.capacity
    }

    fn grow_to(&mut self, size: usize) -> Result<()> {
        ensure!(
            size <= self.capacity,
            "the memory cannot grow past its reservation"
        );
        let old_size = self.byte_size();
        if size > old_size {
            let added_bytes = size - old_size;
            // SAFETY: the range is inside this mapping, and only gains access.
            unsafe {
                let old_end = self.as_ptr().add(old_size);
                region::protect(old_end, added_bytes, Protection::READ_WRITE)?;
            }
        }
        self.extent.size.store(size, Ordering::SeqCst);
        Ok(())
    }

    fn as_ptr(&self) -> *mut u8 {
        self.mapping.as_ptr::<u8>().cast_mut()
    }
}
