//! For a runtime that is recognised as a whole, so that nothing of it is tried out.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::role::Role;
use crate::module::FunctionIndex;

pub struct WholeRuntime {
    /// As [`Toolchain::name`](super::Toolchain::name) gives it.
    pub toolchain: &'static str,
    /// The one function that makes every block, those of the runtime's `malloc` too.
    pub allocator: FunctionIndex,
    pub role: Role,
    pub reclaiming: Reclaiming,
}

/// What becomes of the blocks that the program drops.
pub enum Reclaiming {
    Never {
        /// Tells the user why, and what to do about it.
        note: &'static str,
    },
    /// A collector frees them, and nothing tells when.
    Unseen,
    Traced(TracedRuntime),
}

/// A runtime that does not log what it frees. The host traces its heap as each collection starts.
#[derive(Clone, Serialize, Deserialize)]
pub struct TracedRuntime {
    /// A collection enters one of these before it frees anything.
    pub marking: Vec<FunctionIndex>,
    /// The stack lies below this address, and the statics above it.
    pub stack_top: u64,
    /// The addresses of the allocator's own statics, which keep no block, whatever their values.
    pub bookkeeping: BTreeSet<u32>,
}
