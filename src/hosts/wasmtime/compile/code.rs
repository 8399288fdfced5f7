//! Machine code for a module or a component.

use std::ops::Range;

use anyhow::{Result, anyhow};
use wasmtime::component::Component;
use wasmtime::{Engine, FrameInfo, Module};

use super::frame::WasmFrame;
use crate::module::embed::Embedded;

/// wasmtime has no error type for a feature that it lacks, but its message has one of these words.
const WORDS_OF_A_MISSING_FEATURE: [&str; 5] =
    ["enable", "disable", "support", "feature", "proposal"];

/// What wasmtime has compiled.
#[derive(Clone)]
pub enum Artifact {
    Module(Module),
    Component(Component),
}

/// A compiled module or component, which knows which part of it is profiled.
#[derive(Clone)]
pub struct Code {
    pub(super) artifact: Artifact,
    /// Where the profiled core module lies in the bytes that were compiled.
    pub(super) core: Range<usize>,
}

impl Code {
    pub fn compile(engine: &Engine, Embedded { bytes, core }: Embedded) -> Result<Self> {
        let artifact = if wasmparser::Parser::is_component(&bytes) {
            Artifact::Component(Component::from_binary(engine, &bytes).map_err(explain_refusal)?)
        } else {
            Artifact::Module(Module::from_binary(engine, &bytes).map_err(explain_refusal)?)
        };
        Ok(Self { artifact, core })
    }

    pub fn artifact(&self) -> &Artifact {
        &self.artifact
    }

    pub fn engine(&self) -> &Engine {
        match &self.artifact {
            Artifact::Module(module) => module.engine(),
            Artifact::Component(component) => component.engine(),
        }
    }

    pub(super) fn serialize(&self) -> Result<Vec<u8>> {
        Ok(match &self.artifact {
            Artifact::Module(module) => module.serialize()?,
            Artifact::Component(component) => component.serialize()?,
        })
    }

    /// Converts a frame of a backtrace. Gives nothing for a frame in one of a component's other
    /// core modules.
    pub fn profiled_frame(&self, info: &FrameInfo) -> Option<WasmFrame> {
        let frame = self.frame_at(info.func_index(), info.module_offset());
        let is_only_module = matches!(self.artifact, Artifact::Module(_));
        (is_only_module || frame.offset.is_some()).then_some(frame)
    }

    /// A frame in the profiled module. `offset` counts from the start of all that was compiled.
    pub fn frame_at(&self, function: u32, offset: Option<usize>) -> WasmFrame {
        let offset = match offset {
            Some(offset) if self.core.contains(&offset) => Some((offset - self.core.start) as u32),
            _ => None,
        };
        WasmFrame { function, offset }
    }
}

/// Checks that wasmtime can run a core module, without compiling it.
pub fn validate(engine: &Engine, bytes: &[u8]) -> Result<()> {
    Module::validate(engine, bytes).map_err(explain_refusal)
}

/// Says why wasmtime has refused a module, and what the user can do about it.
fn explain_refusal(error: wasmtime::Error) -> anyhow::Error {
    let cause = error.root_cause().to_string();
    if cause.contains("legacy") {
        return anyhow!(
            "the module uses legacy exception handling, which wasmtime cannot run; run it under \
             Node with `memprofile exec`, build with `-mllvm -wasm-use-legacy-eh=false`, or \
             convert it with `wasm-opt --translate-to-exnref`"
        );
    }
    let lacks_feature = WORDS_OF_A_MISSING_FEATURE
        .iter()
        .any(|word| cause.contains(word));
    if lacks_feature {
        return anyhow!(
            "the module uses a feature that wasmtime cannot run: {cause}; build it without that \
             feature"
        );
    }
    anyhow!("the module is not valid: {cause}; build or download it again")
}
