//! The engine's settings.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use anyhow::Result;
use wasmtime::{Config, Engine, Strategy, WasmBacktraceDetails};

use crate::hosts::wasmtime::host_memory::HostMemories;

/// wasmtime's default.
const PLAIN_STACK_BYTES: usize = 512 << 10;
/// Bookkeeping makes frames larger, and a guest that fits the default must still fit.
const PROFILED_STACK_BYTES: usize = 4 * PLAIN_STACK_BYTES;
/// The stack of the guest's thread, which also runs the guest's host calls.
pub const THREAD_STACK_BYTES: usize = PROFILED_STACK_BYTES + (6 << 20);

/// The most frames in the stack of a trap. Every backtrace reserves room for as many.
pub const TRAP_FRAMES: usize = 128;

/// What a module is compiled for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    /// The module as it is, with no cost of ours.
    Plain,
    /// The module rewritten to log its allocations.
    Profiled,
    /// The rewritten module, with epoch checks at which it can be halted for a leak scan.
    Haltable,
    /// As [`Self::Haltable`], by Winch. That compiles several times faster than Cranelift, to code that
    /// is two or three times slower.
    Quick,
    /// The module as it is, counting instructions.
    Fuel,
    /// The module as it is, with epoch checks at which its stack can be sampled.
    Sampled,
}

impl Mode {
    pub(super) fn rewrites(self) -> bool {
        matches!(self, Self::Profiled | Self::Haltable | Self::Quick)
    }
}

/// Tells apart engines that cannot use each other's machine code.
pub(super) fn fingerprint(engine: &Engine) -> u64 {
    let mut hasher = DefaultHasher::new();
    engine.precompile_compatibility_hash().hash(&mut hasher);
    hasher.finish()
}

/// An engine for `mode`. With `memories`, the guest's memories are made by us and not by wasmtime.
pub fn engine(mode: Mode, memories: Option<Arc<HostMemories>>) -> Result<Engine> {
    let stack_bytes = if mode == Mode::Plain {
        PLAIN_STACK_BYTES
    } else {
        PROFILED_STACK_BYTES
    };
    let mut config = Config::new();
    config
        .max_wasm_stack(stack_bytes)
        .consume_fuel(mode == Mode::Fuel)
        .epoch_interruption(matches!(mode, Mode::Sampled | Mode::Haltable | Mode::Quick))
        .async_stack_size(THREAD_STACK_BYTES)
        .wasm_backtrace_details(WasmBacktraceDetails::Disable)
        .wasm_backtrace_max_frames(TRAP_FRAMES.try_into().ok())
        .wasm_wide_arithmetic(true)
        .wasm_component_model_async_stackful(true)
        .wasm_component_model_more_async_builtins(true)
        .wasm_component_model_error_context(true)
        .shared_memory(true);
    // Only native debuggers read it, and making it keeps all cores but one waiting. Windows needs it.
    if mode.rewrites() && cfg!(unix) {
        config.native_unwind_info(false);
    }
    if mode == Mode::Quick {
        config.strategy(Strategy::Winch);
    }
    if let Some(memories) = memories {
        memories.install(&mut config);
    }
    Ok(Engine::new(&config)?)
}
