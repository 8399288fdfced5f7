//! The host's end of an instance's event log.

use wasmtime::{AsContextMut, Engine, Extern, Instance, Module, Result, TypedFunc, ensure};

use crate::instrument::{Embedding, Host};
use crate::record::{Detail, Recorder};
use crate::wire::Batch;
use crate::wire::log_memory::{CURSOR, LOG_FULL, LOG_START};

/// Where the cursor is put when the log is emptied. A real host puts it at `LOG_START`, but a
/// random module has too little fuel to fill a log from there.
const NEARLY_FULL: u32 = LOG_FULL - 16;

/// Modules that load and store the words of a log. Rust has no safe way into a shared memory.
#[derive(Clone)]
pub struct LogAccess {
    shared: Module,
    unshared: Module,
}

impl LogAccess {
    pub fn new(engine: &Engine) -> Self {
        let compile = |sharing: &str| {
            let text = format!(
                r#"(module (import "" "log" (memory 1 65536 {sharing}))
                     (func (export "load") (param i32) (result i32) (i32.load (local.get 0)))
                     (func (export "store") (param i32 i32)
                       (i32.store (local.get 0) (local.get 1))))"#
            );
            Module::new(engine, wat::parse_str(text).unwrap()).unwrap()
        };
        Self {
            shared: compile("shared"),
            unshared: compile(""),
        }
    }

    /// Fails unless the memory is shared for Node, which reads it on a second thread, and for no
    /// other host.
    pub fn open(
        &self,
        mut store: impl AsContextMut,
        memory: Extern,
        embedding: Embedding,
        sites: usize,
    ) -> Result<Log> {
        let module = if embedding == Embedding::Hosted(Host::Node) {
            &self.shared
        } else {
            &self.unshared
        };
        let instance = Instance::new(&mut store, module, &[memory])?;
        Ok(Log {
            load: instance.get_typed_func(&mut store, "load")?,
            store: instance.get_typed_func(&mut store, "store")?,
            read_up_to: LOG_START,
            recorder: Recorder::new(sites, Detail::ForLeakScan),
            has_filled: false,
        })
    }
}

/// The figures of all the events that have been read.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Totals {
    pub objects: u64,
    pub bytes: u64,
    pub live_bytes: u64,
    pub linear_memory: u64,
}

pub struct Log {
    load: TypedFunc<u32, u32>,
    store: TypedFunc<(u32, u32), ()>,
    /// The address after the last event that the recorder was given.
    read_up_to: u32,
    recorder: Recorder,
    /// Whether the log was ever full when it was emptied.
    pub has_filled: bool,
}

impl Log {
    pub fn is_full(&self, store: impl AsContextMut) -> Result<bool> {
        Ok(self.load.call(store, CURSOR)? >= LOG_FULL)
    }

    /// Gives the recorder the events that are new, and leaves the cursor where it is.
    pub fn read(&mut self, mut store: impl AsContextMut) -> Result<()> {
        let cursor = self.load.call(&mut store, CURSOR)?;
        ensure!(cursor >= self.read_up_to, "the guest moved the cursor back");
        let mut words = Vec::new();
        for address in (self.read_up_to..cursor).step_by(size_of::<u32>()) {
            words.push(self.load.call(&mut store, address)?);
        }
        self.read_up_to = cursor;
        let replayed = self.recorder.replay(&Batch::untimed(&words));
        replayed.map_err(wasmtime::Error::from_anyhow)
    }

    /// Reads the new events, and makes room for more.
    pub fn empty(&mut self, mut store: impl AsContextMut) -> Result<()> {
        self.has_filled |= self.is_full(&mut store)?;
        self.read(&mut store)?;
        self.read_up_to = NEARLY_FULL;
        self.store.call(store, (CURSOR, NEARLY_FULL))
    }

    pub fn totals(&self) -> Totals {
        let allocated = self.recorder.allocated();
        Totals {
            objects: allocated.objects,
            bytes: allocated.bytes,
            live_bytes: self.recorder.live_bytes(),
            linear_memory: self.recorder.linear_memory().bytes(),
        }
    }
}
