//! The hook of a core module, which it calls on its own thread when it starts and when its log is full.

use std::sync::Arc;

use wasmtime::{Caller, Linker, Result, format_err};

use super::forwarder::LogForwarder;
use crate::module::ModuleNumber;
use crate::wire::log_memory::{
    COLLECTED_EXPORT, HEAP_EXPORT, HOOK_MODULE, HOOK_NAME, MEMORY_EXPORT,
};

pub fn add_core_hook<T: 'static>(linker: &mut Linker<T>, log: Arc<LogForwarder>) -> Result<()> {
    let instance = log.open_log(ModuleNumber::default());
    let instance = instance.ok_or_else(|| format_err!("the module was not rewritten"))?;
    linker.func_wrap(HOOK_MODULE, HOOK_NAME, move |mut caller: Caller<T>| {
        let log_memory = exported_memory(&mut caller, MEMORY_EXPORT)
            .ok_or_else(|| format_err!("the module has no event log"))?;
        let heap = exported_memory(&mut caller, HEAP_EXPORT)
            .or_else(|| exported_memory(&mut caller, COLLECTED_EXPORT));
        // SAFETY: the log memory cannot grow, so it does not move. The guest's memory moves only as
        // it outgrows its reservation, and the limiter has it forgotten before that. The guest's
        // thread detaches the forwarder before it drops the store.
        unsafe {
            log.attach(
                instance,
                log_memory.cast(),
                heap.map(<*mut [u8]>::cast_const),
            )
        };
        log.flush(instance);
        Ok(())
    })?;
    Ok(())
}

fn exported_memory<T: 'static>(caller: &mut Caller<T>, export: &str) -> Option<*mut [u8]> {
    let memory = caller.get_export(export)?.into_memory()?;
    let (start, length) = (memory.data_ptr(&*caller), memory.data_size(&*caller));
    Some(std::ptr::slice_from_raw_parts_mut(start, length))
}
