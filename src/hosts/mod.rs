//! The places where a rewritten module can run. A host runs a [`Prepared`] module and hands the
//! words of each instance's log to a [`LogSink`]. It knows nothing of profiles.
//!
//! | Host | Runs the module | Its logs arrive |
//! | --- | --- | --- |
//! | [`wasmtime`] | in this process, with WASI | from the log memory, on a second thread |
//! | [`node`] | in the user's Node processes | as recordings, through named pipes |
//! | [`page`] | in a browser | as one recording in a file, or from a development server |
//! | [`embedded`] | in the user's Rust program | from the log memory, inside the hook |

mod command;
mod console;
pub mod embedded;
mod exit;
mod js;
mod loaded;
#[cfg(unix)]
pub mod node;
pub mod page;
mod recording_reader;
mod threads;
pub mod wasmtime;

use std::sync::Arc;

use anyhow::Result;

use crate::instrument::Prepared;
use crate::wire::Batch;
use crate::wire::log_memory::{GuestState, HeapImage};
use crate::wire::recording::ScriptSource;
pub use command::{CommandLine, CommandOutput};
pub use console::{Console, Silence, Stream};
pub use exit::{Exit, StopRequest};
#[cfg(any(test, fuzzing))]
pub use recording_reader::{RecordingReader, RecordingState};

/// A module that a sink has been told of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ModuleHandle(pub usize);

/// An instance that a sink has been told of. A later instance has a higher number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct InstanceHandle(pub u64);

/// Tells apart the measurements that are under way in an instance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct MeasurementId(pub u64);

/// Takes in the logs of any number of instances, from any thread.
pub trait LogSink: Send + Sync {
    fn add_module(&self, module: Arc<Prepared>) -> ModuleHandle;

    fn add_instance(&self, module: ModuleHandle) -> InstanceHandle;

    /// An instance's batches must come in order. Fails if the events are damaged.
    fn add_events(&self, instance: InstanceHandle, batch: &Batch) -> Result<()>;

    /// Takes a script that callers lie in. It may come before their events or after.
    fn add_script(&self, script: &ScriptSource);

    /// Lends the memory of an instance whose heap has a collector, as it is after the events so far.
    /// What no root leads to then no longer counts as live.
    fn collect_garbage(&self, instance: InstanceHandle, guest: &GuestState);

    /// As [`Self::collect_garbage`] for a copy of the memory, which is also scanned for leaks.
    fn add_heap(&self, instance: InstanceHandle, image: HeapImage) -> Result<()>;

    /// Says that an instance and its memory are gone, this long after the start of the run.
    fn end_instance(&self, instance: InstanceHandle, micros: u64);
}
