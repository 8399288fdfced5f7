//! Decides each time that a memory is to be made or to grow.
//!
//! wasmtime does not say which memory it asks about, so a log is known by its limits.

use wasmtime::{ResourceLimiter, Result};

use crate::hosts::wasmtime::host_memory::{LogLimits, RESERVED_BYTES};
use crate::hosts::wasmtime::measurement::AllocationTracing;

/// Applies `--max-memory` to each of the guest's memories.
pub struct MemoryLimiter {
    max_bytes: Option<u64>,
    tracing: Option<AllocationTracing>,
    /// Whether a core module's log has yet to be made.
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

    fn is_log(&mut self, size: usize, maximum: Option<usize>) -> bool {
        let Some(tracing) = &self.tracing else {
            return false;
        };
        match LogLimits::of(size as u64, maximum.map(|bytes| bytes as u64)) {
            Some(LogLimits::InComponent(_)) => tracing.is_of_component,
            Some(LogLimits::OfCoreModule) => std::mem::take(&mut self.awaits_log),
            None => false,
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
                log.note_refusal(desired_bytes);
            } else if desired_bytes > RESERVED_BYTES {
                // wasmtime moves a memory only when it grows past that.
                log.forget_heaps();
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
        // A memory that is being made has no size yet.
        let size = if current == 0 { desired } else { current };
        Ok(self.is_log(size, maximum) || self.allows_guest_memory(desired, maximum))
    }

    fn table_growing(&mut self, _: usize, _: usize, _: Option<usize>) -> Result<bool> {
        Ok(true)
    }
}
