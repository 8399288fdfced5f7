//! How a run ended.

use std::time::Duration;

use wasmtime::{Error, ThrownException, WasmBacktrace};
use wasmtime_wasi::I32Exit;

use crate::hosts::Exit;
use crate::hosts::wasmtime::compile::{Code, WasmFrame};
use crate::hosts::wasmtime::halted::Halted;
use crate::hosts::wasmtime::traffic::Traffic;

#[derive(Default)]
pub struct Outcome {
    pub exit: Exit,
    /// The stack of a trap, innermost first.
    pub trap_frames: Vec<WasmFrame>,
    /// Rounds of calls that returned, warm-up included.
    pub calls_returned: u64,
    /// What the last round of calls returned, for people.
    pub returned: Vec<String>,
    /// The instructions that ran after the warm-up, if they were counted.
    pub fuel: Option<u64>,
    pub hit_memory_limit: bool,
    pub traffic: Traffic,
    /// Whether the guest ended while it was being initialised.
    pub ended_at_start: bool,
    pub duration: Duration,
    /// Absent if the guest may still be running.
    pub halted: Option<Halted>,
}

impl Outcome {
    /// The outcome of a guest that did not return. wasmtime reports an exit as an error too.
    pub(super) fn of_error(error: &Error, code: &Code) -> Self {
        if let Some(&I32Exit(status)) = error.downcast_ref() {
            return Self {
                exit: Exit::Exited { status },
                ..Self::default()
            };
        }
        Self {
            exit: Exit::Trapped {
                cause: trap_cause(error),
            },
            trap_frames: trap_frames(error, code),
            ..Self::default()
        }
    }
}

fn trap_cause(error: &Error) -> String {
    if error.is::<ThrownException>() {
        return "an exception was not caught".to_owned();
    }
    let message = error.root_cause().to_string();
    message.trim_start_matches("wasm trap: ").to_owned()
}

fn trap_frames(error: &Error, code: &Code) -> Vec<WasmFrame> {
    let Some(backtrace) = error.downcast_ref::<WasmBacktrace>() else {
        return Vec::new();
    };
    backtrace
        .frames()
        .iter()
        .filter_map(|frame| code.frame_at(frame.func_index(), frame.module_offset()))
        .collect()
}
