//! The log memory of one instance in a component. A request to grow it is the guest's hook.

use std::sync::Arc;

use wasmtime::error::Context;
use wasmtime::{LinearMemory, Result, bail};

use super::GuestMemories;
use super::mapping::Mapping;
use crate::hosts::InstanceHandle;
use crate::hosts::wasmtime::log::LogForwarder;
use crate::module::ModuleNumber;
use crate::wire::log_memory::{MODULE_NUMBER, MOST_BYTES_IN_COMPONENT};

pub struct ComponentLog {
    mapping: Arc<Mapping>,
    forwarder: Arc<LogForwarder>,
    guest_memories: GuestMemories,
    /// Present once the guest has called the hook, which is when it says which module it is.
    instance: Option<InstanceHandle>,
    /// The guest's first memory, once it has been found for a leak scan.
    heap: Option<Arc<Mapping>>,
}

impl ComponentLog {
    pub fn new(
        mapping: Arc<Mapping>,
        forwarder: Arc<LogForwarder>,
        guest_memories: GuestMemories,
    ) -> Self {
        Self {
            mapping,
            forwarder,
            guest_memories,
            instance: None,
            heap: None,
        }
    }

    fn run_hook(&mut self) -> Result<()> {
        let module = self.module_number();
        if self.instance.is_none() {
            self.instance = self.forwarder.open_log(module);
        }
        let instance = self.instance.context("the log is that of no module")?;
        if self.heap.is_none() && self.forwarder.is_scanned(module) {
            // SAFETY: a scan is made only of a run that has its engine to itself, and that run's
            // thread is here.
            self.heap = unsafe { self.guest_memories.find_marked() };
        }
        let heap = self.heap.as_deref().map(Mapping::bytes);
        // SAFETY: this value keeps both mappings, which never move, and closes the log as it is
        // dropped.
        unsafe { self.forwarder.attach(instance, self.mapping.start(), heap) };
        self.forwarder.flush(instance);
        Ok(())
    }

    fn module_number(&self) -> ModuleNumber {
        // SAFETY: the word is inside the mapping and aligned, and only this thread writes to it.
        let word = unsafe {
            let address = self.mapping.start().add(MODULE_NUMBER as usize);
            address.cast::<u32>().read()
        };
        ModuleNumber(u32::from_le(word))
    }
}

impl Drop for ComponentLog {
    fn drop(&mut self) {
        if let Some(instance) = self.instance {
            self.forwarder.close_log(instance);
        }
    }
}

// SAFETY: the mapping never moves, starts zeroed, and is accessible exactly as far as its size.
unsafe impl LinearMemory for ComponentLog {
    fn byte_size(&self) -> usize {
        self.mapping.size()
    }

    /// wasmtime would otherwise refuse the request itself, where memories may not move.
    fn byte_capacity(&self) -> usize {
        MOST_BYTES_IN_COMPONENT as usize
    }

    fn grow_to(&mut self, _: usize) -> Result<()> {
        self.run_hook()?;
        bail!("memprofile's log has been emptied, and does not grow")
    }

    fn as_ptr(&self) -> *mut u8 {
        self.mapping.start()
    }
}
