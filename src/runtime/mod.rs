//! Compiles a module and runs it under wasmtime, until it ends or is stopped.

mod cache;
mod engine;
mod entry;
mod feed;
mod guest;
mod host;
mod imports;
mod moonbit;
mod sampler;
mod stdin;
mod stdout;
mod supervise;

use std::io;
use std::path::PathBuf;
use std::time::Duration;

pub use cache::{Cache, Compiled};
pub use engine::{Mode, TRAP_FRAMES, compile, engine, validate};
pub use entry::{Invocation, check_entry};
pub use feed::Feed;
pub use guest::{Outcome, Probe, WasmFrame};
pub use sampler::{CpuSamples, Sampler};
use stdin::RepeatableStdin;
pub use supervise::run;

use crate::profile::EndingKind;

/// What the guest is given, and how it is called.
#[derive(Clone, Debug)]
pub struct GuestSettings {
    /// Starting with `argv[0]`.
    pub arguments: Vec<String>,
    pub environment: Vec<(String, String)>,
    /// Each folder on the host, and its name in the guest.
    pub folders: Vec<(PathBuf, String)>,
    /// Present when more than one run must read the same input.
    pub stdin: Option<RepeatableStdin>,
    pub seed: u64,
    pub invocation: Option<Invocation>,
    pub iterations: u64,
    pub warmup: u64,
    pub timeout: Option<Duration>,
    pub max_memory: Option<u64>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Stream {
    Stdout,
    Stderr,
}

/// The world outside a run: where output and progress go, and where a stop comes from.
pub trait Console: Send + Sync {
    fn write(&self, stream: Stream, bytes: &[u8]) -> io::Result<()>;

    fn is_terminal(&self, stream: Stream) -> bool;

    /// A step that may take long has begun.
    fn step(&self, description: &str);

    /// From here on, a request to stop must wait for [`Self::stop_request`] to pick it up.
    fn guest_starts(&self);

    /// Called again and again while the guest runs. `describe` says how far it has come.
    fn running(&self, describe: &dyn Fn() -> String);

    fn stop_request(&self) -> Option<EndingKind>;
}
