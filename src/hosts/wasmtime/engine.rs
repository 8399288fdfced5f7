//! The engine's settings.

use std::sync::Arc;

use anyhow::Result;
use wasmtime::{Config, Engine, WasmBacktraceDetails};

use super::HostMemories;

/// wasmtime's default.
const PLAIN_STACK_BYTES: usize = 512 << 10;
/// Bookkeeping makes frames larger, and a guest that fits the default must still fit.
const PROFILED_STACK_BYTES: usize = 4 * PLAIN_STACK_BYTES;
/// For the thread that runs the guest and its host calls.
pub const THREAD_STACK_BYTES: usize = PROFILED_STACK_BYTES + (6 << 20);

/// Each capture reserves room for this many frames.
pub const TRAP_FRAMES: usize = 128;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    /// The module as it is, with no cost of ours.
    Plain,
    Profiled,
    /// The same, with checks at which it can be halted, so that its memory holds still.
    Haltable,
    /// The module as it is, counting instructions.
    Fuel,
    /// The module as it is, with checks at which its stack can be sampled.
    Sampled,
}

/// `memories` makes the guest's memories, if wasmtime is not to.
pub fn engine(mode: Mode, memories: Option<Arc<HostMemories>>) -> Result<Engine> {
    let mut config = Config::new();
    config
        .max_wasm_stack(if mode == Mode::Plain {
            PLAIN_STACK_BYTES
        } else {
            PROFILED_STACK_BYTES
        })
        .consume_fuel(mode == Mode::Fuel)
        .epoch_interruption(matches!(mode, Mode::Sampled | Mode::Haltable))
        .async_stack_size(THREAD_STACK_BYTES)
        .wasm_backtrace_details(WasmBacktraceDetails::Disable)
        .wasm_backtrace_max_frames(TRAP_FRAMES.try_into().ok())
        .wasm_wide_arithmetic(true)
        .shared_memory(true);
    if let Some(memories) = memories {
        config.with_host_memory(memories).memory_init_cow(false);
    }
    Ok(Engine::new(&config)?)
}
