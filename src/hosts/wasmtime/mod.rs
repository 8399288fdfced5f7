//! Compiles a module and runs it under wasmtime, until it ends or is stopped.

mod code;
mod compile;
mod component_entry;
mod component_values;
mod core_entry;
mod engine;
mod entry;
mod feed;
mod gate;
mod guest;
mod halted;
mod host;
mod host_memory;
mod imports;
mod probe;
mod sampler;
mod stdin;
mod stdout;
mod supervise;

use std::path::PathBuf;
use std::time::Duration;

use super::{Console, Silence, Stream};
pub use code::{Code, WasmFrame, validate};
pub use compile::{Compiled, compile};
pub use component_entry::is_provided as is_provided_to_components;
pub use engine::{Mode, TRAP_FRAMES, engine};
pub use entry::{Invocation, check_entry};
pub use feed::Feed;
pub use gate::Gate;
pub use guest::Outcome;
#[cfg(any(test, fuzzing))]
pub use guest::prepare_call;
pub use halted::Halted;
pub use host_memory::HostMemories;
pub use imports::{check_imports, provided_imports};
pub use probe::{Events, Probe};
pub use sampler::{CpuSamples, Sampler};
use stdin::RepeatableStdin;
pub use supervise::run;

/// What the guest is given, and how it is called.
#[derive(Clone, Debug, Default)]
pub struct GuestSettings {
    /// Starting with `argv[0]`.
    pub arguments: Vec<String>,
    pub environment: Vec<(String, String)>,
    /// Each folder on the host, and its name in the guest.
    pub folders: Vec<(PathBuf, String)>,
    /// Present when more than one run must read the same input.
    pub stdin: Option<RepeatableStdin>,
    /// Set when the terminal's keys are ours.
    pub has_no_stdin: bool,
    pub seed: u64,
    pub invocation: Option<Invocation>,
    pub iterations: u64,
    pub warmup: u64,
    pub timeout: Option<Duration>,
    pub max_memory: Option<u64>,
}

impl GuestSettings {
    /// Tells apart runs that were asked to do different things. It is short, so that it gives no secret away.
    pub fn call_hash(&self) -> u32 {
        let call = self
            .invocation
            .iter()
            .map(|call| format!("{}({})", call.name, call.arguments.replace(' ', "")));
        let words: Vec<_> = self.arguments.iter().skip(1).cloned().chain(call).collect();
        crc32fast::hash(words.join("\0").as_bytes()) >> 16
    }

    /// Replaces a placeholder in the arguments, the variables and the call. Says whether there was one.
    pub fn replace(&mut self, placeholder: &str, value: &str) -> bool {
        let variables = self.environment.iter_mut().map(|variable| &mut variable.1);
        let texts = self
            .arguments
            .iter_mut()
            .chain(variables)
            .chain(self.invocation.iter_mut().map(|call| &mut call.arguments));
        texts
            .filter(|text| text.contains(placeholder))
            .map(|text| *text = text.replace(placeholder, value))
            .count()
            > 0
    }
}
