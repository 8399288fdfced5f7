//! Decides each time that a memory is to be made or to grow.
//!
//! wasmtime does not say which memory it asks about, so the log memory is known by its fixed size.

use wasmtime::{ResourceLimiter, Result};

use crate::hosts::wasmtime::log::run_component_hook;
use crate::hosts::wasmtime::measurement::AllocationTracing;
use crate::wire::{event, log_memory};

/// wasmtime moves a memory only when it grows past this.
const RESERVED_BYTES: u64 = 1 << 32;
const LOG_BYTES: usize = log_memory::BYTES as usize;

/// Applies `--max-memory` to each of the guest's memories, and runs the hook of a component.
pub struct MemoryLimiter {
    max_bytes: Option<u64>,
    tracing: Option<AllocationTracing>,
    /// Whether the log memory, to which the limit does not apply, has yet to be made.
    awaits_log: bool,
    /// The last size that the limit has refused.
    pub refused_bytes: Option<u64>,
}

impl MemoryLimiter {
    pub fn new(max_bytes: Option<u64>, tracing: Option<AllocationTracing>) -> Self {
        Self {
            max_bytes,
            awaits_log: tracing.is_some(),
            tracing,
            refused_bytes: None,
        }
    }

    /// Returns whether the limit lets one of the guest's own memories have `desired` bytes.
    /// `maximum` is what the memory's type allows, which wasmtime itself enforces.
    fn allows_guest_memory(&mut self, desired: usize, maximum: Option<usize>) -> bool {
        let desired_bytes = desired as u64;
        let is_within_limit = self.max_bytes.is_none_or(|limit| desired_bytes <= limit);
        if !is_within_limit {
            self.refused_bytes = Some(desired_bytes);
        }
        if let Some(AllocationTracing { log, .. }) = &self.tracing {
            let will_grow = is_within_limit && maximum.is_none_or(|maximum| desired <= maximum);
            if !will_grow {
                log.add_host_events(&event::notice(event::MEMORY_REFUSED, desired_bytes));
            } else if desired_bytes > RESERVED_BYTES {
                log.forget_heap();
            }
        }
        is_within_limit
    }
}

impl ResourceLimiter for MemoryLimiter {
    fn memory_growing(
        &mut self,
        current: usize,
        desired: usize,
        maximum: Option<usize>,
    ) -> Result<bool> {
        let has_maximum_of_log = maximum == Some(LOG_BYTES);

        let makes_log = has_maximum_of_log && current == 0 && desired == LOG_BYTES;
        if makes_log && self.awaits_log {
            self.awaits_log = false;
            return Ok(true);
        }

        let grows_log = has_maximum_of_log && current == LOG_BYTES;
        if grows_log
            && let Some(tracing) = &self.tracing
            && let Some(memories) = &tracing.memories
        {
            // SAFETY: the memories are those of this store's engine, and the guest's thread
            // detaches the forwarder before it drops the store.
            unsafe { run_component_hook(&tracing.log, memories) };
            return Ok(false);
        }

        Ok(self.allows_guest_memory(desired, maximum))
    }

    fn table_growing(&mut self, _: usize, _: usize, _: Option<usize>) -> Result<bool> {
        Ok(true)
    }
}
