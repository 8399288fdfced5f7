//! The engine's settings, and compiling with it.

use anyhow::{Result, anyhow};
use wasmtime::{Config, Engine, Module, WasmBacktraceDetails};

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
    /// The module as it is, counting instructions.
    Fuel,
    /// The module as it is, with checks at which its stack can be sampled.
    Sampled,
}

pub fn engine(mode: Mode) -> Result<Engine> {
    let mut config = Config::new();
    config
        .max_wasm_stack(if mode == Mode::Plain { PLAIN_STACK_BYTES } else { PROFILED_STACK_BYTES })
        .consume_fuel(mode == Mode::Fuel)
        .epoch_interruption(mode == Mode::Sampled)
        .async_stack_size(THREAD_STACK_BYTES)
        .wasm_backtrace_details(WasmBacktraceDetails::Disable)
        .wasm_backtrace_max_frames(TRAP_FRAMES.try_into().ok())
        .wasm_wide_arithmetic(true)
        .shared_memory(true);
    Ok(Engine::new(&config)?)
}

pub fn validate(engine: &Engine, bytes: &[u8]) -> Result<()> {
    Module::validate(engine, bytes).map_err(explain)
}

pub fn compile(engine: &Engine, bytes: &[u8]) -> Result<Module> {
    Module::from_binary(engine, bytes).map_err(explain)
}

fn explain(error: wasmtime::Error) -> anyhow::Error {
    let cause = error.root_cause().to_string();
    if cause.contains("legacy") {
        anyhow!(
            "the module uses legacy exception handling, which wasmtime cannot run; build with \
             `-mllvm -wasm-use-legacy-eh=false`, or convert it with `wasm-opt --translate-to-exnref`"
        )
    } else if ["enable", "disable", "support", "feature", "proposal"].iter().any(|word| cause.contains(word)) {
        anyhow!("the module uses a feature that wasmtime cannot run: {cause}; build it without that feature")
    } else {
        anyhow!("the module is not valid: {cause}; build or download it again")
    }
}
