//! The hook, which a guest calls on its own thread when it starts and when its log is full.

use std::sync::Arc;

use wasmtime::{Caller, Linker, Result, format_err};

use super::forwarder::LogForwarder;
use crate::hosts::wasmtime::host_memory::HostMemories;
use crate::wire::log_memory::{HEAP_EXPORT, HOOK_MODULE, HOOK_NAME, MEMORY_EXPORT};

/// Defines the hook of a core module, which is an import.
pub fn add_core_hook<T: 'static>(linker: &mut Linker<T>, log: Arc<LogForwarder>) -> Result<()> {
    linker.func_wrap(HOOK_MODULE, HOOK_NAME, move |mut caller: Caller<T>| {
        let log_memory = exported_memory(&mut caller, MEMORY_EXPORT)
            .ok_or_else(|| format_err!("the module has no event log"))?;
        let heap = exported_memory(&mut caller, HEAP_EXPORT);
        // SAFETY: the log memory cannot grow, so it does not move. The guest's memory moves only as
        // it outgrows its reservation, and the limiter has it forgotten before that. The guest's
        // thread detaches the forwarder before it drops the store.
        unsafe { log.attach(log_memory.cast(), heap.map(<*mut [u8]>::cast_const)) };
        log.flush();
        Ok(())
    })?;
    Ok(())
}

fn exported_memory<T: 'static>(caller: &mut Caller<T>, export: &str) -> Option<*mut [u8]> {
    let memory = caller.get_export(export)?.into_memory()?;
    let (start, length) = (memory.data_ptr(&*caller), memory.data_size(&*caller));
    Some(std::ptr::slice_from_raw_parts_mut(start, length))
}

/// The hook of a component, which calls it by trying to grow its log memory.
///
/// # Safety
///
/// `memories` made the memories of the running guest, whose thread detaches `log` before it drops
/// the store.
pub unsafe fn run_component_hook(log: &LogForwarder, memories: &HostMemories) {
    // SAFETY: these are the log memory and another of that store. They never move, and the caller
    // vouches that they outlive the attachment.
    unsafe { log.attach(memories.log(), memories.heap()) };
    log.flush();
}
