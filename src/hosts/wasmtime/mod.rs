//! Compiles a module and runs it under wasmtime, until it ends or is stopped.
//!
//! # Threads
//!
//! | Thread | Exists | What it does |
//! | --- | --- | --- |
//! | the caller's | always | Supervises: watches for the end, the timeout and a request to stop. |
//! | `guest` | always | Owns the store, and runs the guest's code, its host calls and the hook. |
//! | `recorder` | for allocations, with two cores or more | Passes copies of the guest's log to the sink, in order. |
//! | `sampler` | for CPU time | Advances the epoch, at which the guest samples its own stack. |
//!
//! The guest has a thread of its own so that a run can end while the guest spins or is blocked.
//! That thread is never joined. Once the guest has ended, it keeps the store until the caller
//! drops the run's [`Halted`], so that a leak scan can read the guest's memory.
//!
//! # Parts
//!
//! | Part | Its job |
//! | --- | --- |
//! | `settings`, `request`, `stubs` | What the guest is given, and how it is called |
//! | `compile` | From a module to machine code, in one of several modes |
//! | `measurement` | What is measured in a run: allocations, instructions or CPU time |
//! | `run` | The supervisor, the guest's thread and the outcome |
//! | `entry`, `values`, `traffic` | Finds the exports to call, converts their arguments, calls them and keeps their answers |
//! | `imports`, `stdio`, `store` | The world as the guest sees it |
//! | `log`, `host_memory` | The way from the guest's log to the sink |
//! | `pause`, `halted` | Holding the guest still, so that its memory can be read |
//! | `recorded_engine` | The same way for a component, in an engine that the user's Rust program drives |

mod compile;
mod entry;
mod halted;
mod host_memory;
mod imports;
mod log;
mod measurement;
mod pause;
mod recorded_engine;
mod request;
mod run;
mod settings;
mod stdio;
mod store;
mod stubs;
mod traffic;
mod values;
mod wasi_threads;

#[cfg(any(test, fuzzing))]
pub use compile::Code;
pub use compile::{Compiled, Mode, TRAP_FRAMES, WasmFrame, compile, engine, is_compiled, validate};
pub use entry::check_entry;
#[cfg(any(test, fuzzing))]
pub use entry::prepare_call;
pub use halted::Halted;
pub use imports::{is_provided_to_components, provided_imports};
pub use measurement::{AllocationTracing, CpuSamples, Measurement, Sampler};
pub use recorded_engine::RecordedEngine;
pub use request::{Header, Request};
pub use run::{Outcome, run};
pub use settings::{GuestSettings, Invocation};
pub use stubs::Stubs;
pub use wasi_threads::refuse_threads;
