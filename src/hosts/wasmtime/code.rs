//! Machine code for a module or a component.

use std::ops::Range;

use anyhow::{Result, anyhow};
use wasmtime::component::Component;
use wasmtime::{Engine, FrameInfo, Module};

use crate::instrument::{OffsetMap, RewrittenFunction, RewrittenOffset};
use crate::module::embed::Embedded;
use crate::module::{FunctionIndex, Layout, OriginalOffset};

/// A frame of the profiled core module as it was run, which may be after rewriting.
#[derive(Clone, Copy)]
pub struct WasmFrame {
    pub(super) function: u32,
    pub(super) offset: Option<u32>,
}

impl WasmFrame {
    /// For a run of the original module: where the frame is, or at least the start of its function.
    pub fn offset_in_original(self, layout: &Layout) -> Option<OriginalOffset> {
        let body = layout.body(FunctionIndex(self.function))?;
        let offset = self.offset.map(OriginalOffset);
        Some(
            offset
                .filter(|&offset| body.contains(offset))
                .unwrap_or(body.start),
        )
    }

    /// For a run of the rewritten module. None for a function that the rewriter added.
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

#[derive(Clone)]
pub enum Kind {
    Module(Module),
    Component(Component),
}

#[derive(Clone)]
pub struct Code {
    pub(super) kind: Kind,
    /// Where the profiled core module lies in what was compiled.
    pub(super) core: Range<usize>,
}

impl Code {
    pub fn compile(engine: &Engine, Embedded { bytes, core }: Embedded) -> Result<Self> {
        let kind = match wasmparser::Parser::is_component(&bytes) {
            true => Component::from_binary(engine, &bytes).map(Kind::Component),
            false => Module::from_binary(engine, &bytes).map(Kind::Module),
        };
        Ok(Self {
            kind: kind.map_err(explain)?,
            core,
        })
    }

    pub fn engine(&self) -> &Engine {
        match &self.kind {
            Kind::Module(module) => module.engine(),
            Kind::Component(component) => component.engine(),
        }
    }

    pub(super) fn serialize(&self) -> Result<Vec<u8>> {
        Ok(match &self.kind {
            Kind::Module(module) => module.serialize(),
            Kind::Component(component) => component.serialize(),
        }?)
    }

    /// From an offset in what was compiled to one in the profiled module, if it is in that.
    pub(super) fn offset_in_core(&self, offset: usize) -> Option<u32> {
        self.core
            .contains(&offset)
            .then(|| (offset - self.core.start) as u32)
    }

    /// None for a frame of another of a component's modules.
    pub(super) fn frame(&self, frame: &FrameInfo) -> Option<WasmFrame> {
        let offset = frame
            .module_offset()
            .and_then(|offset| self.offset_in_core(offset));
        (offset.is_some() || matches!(self.kind, Kind::Module(_))).then_some(WasmFrame {
            function: frame.func_index(),
            offset,
        })
    }
}

/// For a core module.
pub fn validate(engine: &Engine, bytes: &[u8]) -> Result<()> {
    Module::validate(engine, bytes).map_err(explain)
}

fn explain(error: wasmtime::Error) -> anyhow::Error {
    let cause = error.root_cause().to_string();
    if cause.contains("legacy") {
        anyhow!(
            "the module uses legacy exception handling, which wasmtime cannot run; run it under Node with \
             `memprofile exec`, build with \
             `-mllvm -wasm-use-legacy-eh=false`, or convert it with `wasm-opt --translate-to-exnref`"
        )
    } else if ["enable", "disable", "support", "feature", "proposal"]
        .iter()
        .any(|word| cause.contains(word))
    {
        anyhow!(
            "the module uses a feature that wasmtime cannot run: {cause}; build it without that feature"
        )
    } else {
        anyhow!("the module is not valid: {cause}; build or download it again")
    }
}
