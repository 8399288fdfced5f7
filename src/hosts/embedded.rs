//! The user's own Rust program as the host, with its own wasmtime engine, stores and imports.
//!
//! We hold no store, so an instance is known by a number that is kept in its own log memory.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use anyhow::{Context, Result};
use rustc_hash::FxHashMap;
use wasmtime::{
    AsContextMut, Caller, Extern, Instance, Linker, Module, SharedMemory, WasmBacktrace, format_err,
};

use super::{InstanceHandle, LogSink, ModuleHandle};
use crate::instrument::Prepared;
use crate::sync::lock;
use crate::wire::log_memory::{
    self, COLLECTED_EXPORT, COPIES_START, GuestState, HEAP_EXPORT, HOOK_NAME, HOST_BYTES,
    MEMORY_EXPORT, OFFERS_HEAP, REENTERED_NAME,
};
use crate::wire::threads::Disorder;
use crate::wire::{Batch, event};

const NOT_OURS: &str = "the instance is not being recorded by this profiler; instantiate \
                        Profiler::wasm through a linker that has its hook, and do not release it";

/// No two logs in a process get one number, so a host cannot mistake another's for its own.
static LOGS_SEEN: AtomicU64 = AtomicU64::new(0);

/// Records the instances of one module.
pub struct EmbeddedHost {
    sink: Arc<dyn LogSink>,
    module: ModuleHandle,
    hook_module: String,
    logs: Mutex<FxHashMap<LogNumber, OpenLog>>,
}

struct OpenLog {
    instance: InstanceHandle,
    started: Instant,
    /// When it was last emptied, in microseconds after `started`.
    emptied_at: u64,
    /// It is held so that no other memory comes to have its address.
    shared_heap: Option<SharedMemory>,
}

impl OpenLog {
    fn shares_heap_with(&self, other: &Self) -> bool {
        match (&self.shared_heap, &other.shared_heap) {
            (Some(own), Some(others)) => own.data().as_ptr() == others.data().as_ptr(),
            _ => false,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct LogNumber(u64);

impl LogNumber {
    /// Gives nothing until the instance has first called the hook.
    fn of(log: &[u8]) -> Option<Self> {
        let bytes = log.get(HOST_BYTES as usize..)?.first_chunk()?;
        let number = u64::from_le_bytes(*bytes);
        (number != 0).then_some(Self(number))
    }

    fn assign(log: &mut [u8]) -> Self {
        let number = LOGS_SEEN.fetch_add(1, Ordering::Relaxed) + 1;
        log[HOST_BYTES as usize..][..size_of::<u64>()].copy_from_slice(&number.to_le_bytes());
        Self(number)
    }
}

impl EmbeddedHost {
    pub fn new(module: Arc<Prepared>, sink: Arc<dyn LogSink>) -> Self {
        Self {
            hook_module: log_memory::own_hook_module(module.original.hash()),
            module: sink.add_module(module),
            sink,
            logs: Mutex::default(),
        }
    }

    /// Defines the imports that the rewriting added.
    pub fn add_to_linker<T: 'static>(self: &Arc<Self>, linker: &mut Linker<T>) -> Result<()> {
        let host = Arc::clone(self);
        let hook = move |caller: Caller<T>| host.on_hook(caller);
        linker.func_wrap(&self.hook_module, HOOK_NAME, hook)?;
        linker.func_wrap(&self.hook_module, REENTERED_NAME, is_reentered::<T>)?;
        Ok(())
    }

    /// Hands the sink all that the instance has logged, and says how the sink knows the instance.
    pub fn catch_up(
        &self,
        mut store: impl AsContextMut,
        instance: Instance,
    ) -> Result<InstanceHandle> {
        let memory = instance
            .get_memory(&mut store, MEMORY_EXPORT)
            .context(NOT_OURS)?;
        let log = memory.data_mut(&mut store);
        let number = LogNumber::of(log)
            .filter(|number| lock(&self.logs).contains_key(number))
            .context(NOT_OURS)?;
        let handle = self.empty_log(number, log)?.context(NOT_OURS)?;
        if let Some(heap) = instance.get_memory(&mut store, COLLECTED_EXPORT) {
            self.collect_garbage(handle, memory.data(&store), heap.data(&store));
        }
        Ok(handle)
    }

    fn collect_garbage(&self, instance: InstanceHandle, log: &[u8], heap: &[u8]) {
        let guest = GuestState {
            memory: heap,
            ..GuestState::of_copies(&log[COPIES_START as usize..], 0)
        };
        self.sink.collect_garbage(instance, &guest);
    }

    /// Stops recording an instance, and says how the sink knew it.
    pub fn release(
        &self,
        mut store: impl AsContextMut,
        instance: Instance,
    ) -> Option<InstanceHandle> {
        let memory = instance.get_memory(&mut store, MEMORY_EXPORT)?;
        let number = LogNumber::of(memory.data(&store))?;
        Some(lock(&self.logs).remove(&number)?.instance)
    }

    fn on_hook<T>(&self, mut caller: Caller<T>) -> wasmtime::Result<()> {
        let memory = caller
            .get_export(MEMORY_EXPORT)
            .and_then(|export| export.into_memory())
            .ok_or_else(|| format_err!("the module has no event log"))?;
        let number = match LogNumber::of(memory.data(&caller)) {
            Some(number) => number,
            None => {
                let heap = caller.get_export(HEAP_EXPORT);
                let shared_heap = heap.and_then(|export| export.into_shared_memory());
                self.open_log(memory.data_mut(&mut caller), shared_heap)
                    .map_err(wasmtime::Error::from_anyhow)?
            }
        };
        let log = memory.data_mut(&mut caller);
        let offers_heap = log[OFFERS_HEAP as usize] != 0;
        let instance = self
            .empty_log(number, log)
            .map_err(wasmtime::Error::from_anyhow)?;
        if offers_heap
            && let Some(instance) = instance
            && let Some(Extern::Memory(heap)) = caller.get_export(COLLECTED_EXPORT)
        {
            self.collect_garbage(instance, memory.data(&caller), heap.data(&caller));
        }
        Ok(())
    }

    fn open_log(&self, log: &mut [u8], shared_heap: Option<SharedMemory>) -> Result<LogNumber> {
        let number = LogNumber::assign(log);
        let open = OpenLog {
            instance: self.sink.add_instance(self.module),
            started: Instant::now(),
            emptied_at: 0,
            shared_heap,
        };
        let mut logs = lock(&self.logs);
        if open.shared_heap.is_some()
            && let Some(other) = logs.values().find(|other| other.shares_heap_with(&open))
        {
            let notice = event::notice(event::DISORDER, Disorder::InLibrary as u64);
            for instance in [other.instance, open.instance] {
                self.sink.add_events(instance, &Batch::untimed(&notice))?;
            }
        }
        logs.insert(number, open);
        Ok(number)
    }

    /// The events of an instance that was released are dropped, and there is then no handle.
    fn empty_log(&self, number: LogNumber, log: &mut [u8]) -> Result<Option<InstanceHandle>> {
        let words = log_memory::take_events(log).context("the event log is damaged")?;
        let mut logs = lock(&self.logs);
        let Some(open) = logs.get_mut(&number) else {
            return Ok(None);
        };
        let instance = open.instance;
        let micros = open.emptied_at..open.started.elapsed().as_micros() as u64;
        open.emptied_at = micros.end;
        // Other threads' instances need not wait for this replay.
        drop(logs);
        self.sink.add_events(
            instance,
            &Batch {
                words: &words,
                micros,
            },
        )?;
        Ok(Some(instance))
    }
}

/// Whether a call of the asking module is under way, apart from the export that asks.
fn is_reentered<T>(caller: Caller<T>) -> i32 {
    let backtrace = WasmBacktrace::force_capture(&caller);
    let Some((asking, outer)) = backtrace.frames().split_first() else {
        return 0;
    };
    let is_own = |frame: &wasmtime::FrameInfo| Module::same(frame.module(), asking.module());
    outer.iter().any(is_own).into()
}
