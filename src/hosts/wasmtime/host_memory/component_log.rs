//! The log memory of one instance in a component. A request to grow it is the guest's hook.

use std::sync::Arc;

use wasmtime::error::Context;
use wasmtime::{LinearMemory, Result, bail};

use super::mapping::Mapping;
use super::{Guests, Run};
use crate::hosts::InstanceHandle;
use crate::module::ModuleNumber;
use crate::wire::log_memory::PAGE_BYTES;

pub struct ComponentLog {
    mapping: Arc<Mapping>,
    run: Run,
    instance: InstanceHandle,
    needs_heap: bool,
    /// The guest's first memory, once it has been found.
    heap: Option<Arc<Mapping>>,
}

impl ComponentLog {
    pub fn open(mapping: Arc<Mapping>, module: ModuleNumber, run: Run) -> Result<Self> {
        let instance = run.forwarder.open_log(module);
        let log = Self {
            mapping,
            instance: instance.context("the log is that of no module")?,
            needs_heap: run.guests == Guests::One && run.forwarder.needs_heap(module),
            run,
            heap: None,
        };
        log.attach();
        Ok(log)
    }

    fn attach(&self) {
        let heap = self.heap.as_deref().map(Mapping::bytes);
        // SAFETY: this value keeps both mappings, which never move, and closes the log as it is
        // dropped.
        unsafe {
            self.run
                .forwarder
                .attach(self.instance, self.mapping.start(), heap)
        };
    }

    fn run_hook(&mut self) {
        if self.needs_heap && self.heap.is_none() {
            // SAFETY: the run has its engine to itself, and its thread is here.
            self.heap = unsafe { self.run.guest_memories.find_marked() };
        }
        // The heap may have grown.
        self.attach();
        self.run.forwarder.flush(self.instance);
    }
}

impl Drop for ComponentLog {
    fn drop(&mut self) {
        self.run.forwarder.close_log(self.instance);
    }
}

// SAFETY: the mapping never moves, starts zeroed, and is accessible exactly as far as its size.
unsafe impl LinearMemory for ComponentLog {
    fn byte_size(&self) -> usize {
        self.mapping.size()
    }

    /// wasmtime would otherwise refuse the request itself, where memories may not move.
    fn byte_capacity(&self) -> usize {
        self.mapping.size() + PAGE_BYTES as usize
    }

    fn grow_to(&mut self, _: usize) -> Result<()> {
        self.run_hook();
        bail!("memprofile's log has been emptied, and does not grow")
    }

    fn as_ptr(&self) -> *mut u8 {
        self.mapping.start()
    }
}
