//! Rewrites and compiles a core module. One cache entry holds the results of both.

use std::sync::Arc;

use anyhow::Result;
use wasmtime::{Engine, Module};

use super::engine::fingerprint;
use super::{Artifact, Code, Compiled, Mode, engine, validate};
use crate::cache;
use crate::hosts::wasmtime::host_memory::{HostMemories, is_address_space_limited};
use crate::hosts::{Console, Silence};
use crate::instrument::{
    Compiler, Embedding, Preparation, Rewriting, SavedCode, is_cached, prepare,
};
use crate::module::{Original, embed};

pub fn compile(
    original: &Arc<Original>,
    mode: Mode,
    preparation: &Preparation,
    console: &dyn Console,
) -> Result<Compiled> {
    let rewriting = rewriting(mode, preparation);
    let compiler = Wasmtime::new(original, mode, console)?;
    let (prepared, code) = prepare(original, rewriting, &compiler, preparation.cache.as_ref())?;
    Ok(Compiled {
        rewritten: vec![mode.rewrites().then(|| Arc::new(prepared))],
        code,
        memories: None,
    })
}

/// Whether [`compile`] would find the code in the cache.
pub fn is_compiled(original: &Original, mode: Mode, preparation: &Preparation) -> Result<bool> {
    let compiler = Wasmtime::new(original, mode, &Silence(None))?;
    is_cached(
        original,
        rewriting(mode, preparation),
        &compiler,
        preparation.cache.as_ref(),
    )
}

fn rewriting(mode: Mode, preparation: &Preparation) -> Option<Rewriting<'_>> {
    mode.rewrites().then_some(Rewriting {
        embedding: Embedding::Alone,
        options: &preparation.options,
    })
}

/// Turns a core module into machine code, and that into a cache entry and back.
struct Wasmtime<'a> {
    engine: Engine,
    console: &'a dyn Console,
}

impl<'a> Wasmtime<'a> {
    fn new(original: &Original, mode: Mode, console: &'a dyn Console) -> Result<Self> {
        let needs_small_log = mode.rewrites() && is_address_space_limited();
        let memories = needs_small_log.then(|| HostMemories::for_runs_of(original).ok());
        let engine = engine(mode, memories.flatten())?;
        Ok(Self { engine, console })
    }
}

impl Compiler for Wasmtime<'_> {
    type Code = Code;

    fn fingerprint(&self) -> u64 {
        fingerprint(&self.engine)
    }

    fn admit(&self, original: &Original) -> Result<()> {
        self.console
            .step(&format!("Rewriting {}", original.wasm().file_name()));
        validate(&self.engine, original.layout().bytes)
    }

    fn compile(&self, original: &Original, core: Vec<u8>) -> Result<Code> {
        self.console
            .step(&format!("Compiling {}", original.wasm().file_name()));
        Code::compile(&self.engine, embed::export_memory(core, original.layout()))
    }

    fn save<'a>(&self, code: &'a Code) -> Result<SavedCode<'a>> {
        Ok(SavedCode {
            bytes: code.serialize()?.into(),
            details: postcard::to_stdvec(&code.cores)?,
        })
    }

    fn load(&self, bytes: &cache::Part, details: &[u8]) -> Result<Code> {
        // SAFETY: wasmtime requires that these bytes are what it serialised, and that a mapped file
        // does not change. The entry's checksum shows the first, and the file is a copy that has
        // no name. Compiling again takes about a minute for a 69 MB module.
        let module = unsafe { Module::deserialize_open_file(&self.engine, bytes.file()?) }?;
        Ok(Code {
            artifact: Artifact::Module(module),
            cores: postcard::from_bytes(details)?,
        })
    }
}
