//! Prepares a module or a component for this host, with machine code as what is cached.

mod code;
mod component;
mod core_module;
mod engine;
mod frame;

use std::sync::Arc;

use anyhow::Result;

use super::host_memory::HostMemories;
use crate::hosts::Console;
use crate::instrument::{Preparation, Prepared};
use crate::module::Original;
pub use code::{Artifact, Code, validate};
pub use component::{compile_rewritten, rewrite_for};
pub use core_module::is_compiled;
pub use engine::{Mode, THREAD_STACK_BYTES, TRAP_FRAMES, engine};
pub use frame::WasmFrame;

/// A module or a component that is ready to run.
pub struct Compiled {
    /// By number. None for a module that runs as it is.
    pub rewritten: Vec<Option<Arc<Prepared>>>,
    pub code: Code,
    /// Present for a rewritten component, whose logs are among the memories that we make.
    pub(super) memories: Option<Arc<HostMemories>>,
}

/// Rewrites the module if `mode` records allocations, and compiles it.
pub fn compile(
    original: &Arc<Original>,
    mode: Mode,
    preparation: &Preparation,
    console: &dyn Console,
) -> Result<Compiled> {
    if original.wasm().is_component() {
        component::compile(original, mode, preparation, console)
    } else {
        core_module::compile(original, mode, preparation, console)
    }
}
