//! A frame as wasmtime reports it, and the way back to the user's module.

use crate::instrument::{OffsetMap, RewrittenFunction, RewrittenOffset};
use crate::module::{FunctionIndex, Layout, ModuleNumber, OriginalOffset};

/// A frame of a core module that may be profiled. Its numbers are those of the module that ran, which may be
/// the original or the rewritten one.
#[derive(Clone, Copy)]
pub struct WasmFrame {
    pub module: ModuleNumber,
    pub(super) function: u32,
    /// From the start of the core module. Absent if wasmtime does not know the instruction.
    pub(super) offset: Option<u32>,
}

impl WasmFrame {
    /// For a run of the original module: where the frame is, or else the start of its function.
    pub fn offset_in_original(self, layout: &Layout) -> Option<OriginalOffset> {
        let body = layout.body(FunctionIndex(self.function))?;
        match self.offset.map(OriginalOffset) {
            Some(offset) if body.contains(offset) => Some(offset),
            _ => Some(body.start),
        }
    }

    /// For a run of the rewritten module: where the frame would be in the original. Gives nothing
    /// for a function that the rewriter added.
    pub fn offset_before_rewriting(
        self,
        layout: &Layout,
        map: &OffsetMap,
    ) -> Option<OriginalOffset> {
        map.original(
            layout,
            RewrittenFunction(self.function),
            self.offset.map(RewrittenOffset),
        )
    }
}
