//! Machine code for a module or a component.

use std::ops::Range;

use anyhow::{Result, anyhow};
use wasmtime::component::Component;
use wasmtime::{Engine, Module};

use super::frame::WasmFrame;
use crate::module::ModuleNumber;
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

/// A compiled module or component, which knows where its core modules lie.
#[derive(Clone)]
pub struct Code {
    pub(super) artifact: Artifact,
    /// Where each module that may be profiled lies in the bytes that were compiled, by number.
    pub(super) cores: Vec<Range<usize>>,
}

impl Code {
    pub fn compile(engine: &Engine, Embedded { bytes, cores }: Embedded) -> Result<Self> {
        let artifact = if wasmparser::Parser::is_component(&bytes) {
            Artifact::Component(Component::from_binary(engine, &bytes).map_err(explain_refusal)?)
        } else {
            Artifact::Module(Module::from_binary(engine, &bytes).map_err(explain_refusal)?)
        };
        Ok(Self { artifact, cores })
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

    /// `offset` counts from the start of all that was compiled. Gives nothing for a frame in a
    /// module that only serves a component's others.
    pub fn frame_at(&self, function: u32, offset: Option<usize>) -> Option<WasmFrame> {
        let module = match self.artifact {
            Artifact::Module(_) => ModuleNumber::default(),
            Artifact::Component(_) => self.module_at(offset?)?,
        };
        let core = &self.cores[module.index()];
        let offset = offset.filter(|offset| core.contains(offset));
        Some(WasmFrame {
            module,
            function,
            offset: offset.map(|offset| (offset - core.start) as u32),
        })
    }

    fn module_at(&self, offset: usize) -> Option<ModuleNumber> {
        let position = self.cores.iter().position(|core| core.contains(&offset))?;
        Some(ModuleNumber(position as u32))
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
