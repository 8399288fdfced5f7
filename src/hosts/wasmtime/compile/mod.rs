//! Prepares a module for this host, with machine code as what is cached.

mod code;
mod engine;
mod frame;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;
use std::sync::Arc;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use wasmtime::component::Component;
use wasmtime::{Engine, Module};

use super::host_memory::{HostMemories, is_address_space_limited};
use crate::cache;
use crate::hosts::Console;
use crate::instrument::{
    Compiler, Embedding, Preparation, Prepared, Rewriting, SavedCode, prepare,
};
use crate::module::{Original, embed};
use crate::wire::log_memory;
pub use code::{Artifact, Code, validate};
pub use engine::{Mode, THREAD_STACK_BYTES, TRAP_FRAMES, engine};
pub use frame::WasmFrame;

/// A module that is ready to run.
pub struct Compiled {
    pub prepared: Arc<Prepared>,
    pub code: Code,
    /// Present for a rewritten component, whose log is found among the memories that we make.
    pub(super) memories: Option<Arc<HostMemories>>,
    /// Whether its engine's memories are made by us, which is done for a single run.
    pub serves_one_run: bool,
}

/// Rewrites the module if `mode` records allocations, and compiles it.
pub fn compile(
    original: &Arc<Original>,
    mode: Mode,
    preparation: &Preparation,
    console: &dyn Console,
) -> Result<Compiled> {
    let wasm = original.wasm();
    let is_rewritten = matches!(mode, Mode::Profiled | Mode::Haltable);
    let embedding = if wasm.is_component() {
        Embedding::Component {
            has_adapter: wasm.has_adapter,
        }
    } else {
        Embedding::Alone
    };
    let rewriting = is_rewritten.then_some(Rewriting {
        embedding,
        options: &preparation.options,
    });
    let needs_memories = is_rewritten && (wasm.is_component() || is_address_space_limited());
    let memories = needs_memories
        .then(|| HostMemories::for_run_of(original))
        .flatten()
        .map(Arc::new);
    let needs_log_found = is_rewritten && wasm.is_component();
    ensure!(
        memories.is_some() || !needs_log_found,
        "one of its memories has a fixed size of {} pages, as memprofile's own has, so the two \
         cannot be told apart; give it one page more",
        log_memory::BYTES / log_memory::PAGE_BYTES
    );
    let compiler = Cranelift {
        engine: engine(mode, memories.clone())?,
        console,
    };
    let (prepared, code) = prepare(original, rewriting, &compiler, preparation.cache.as_ref())?;
    Ok(Compiled {
        prepared: Arc::new(prepared),
        code,
        serves_one_run: memories.is_some(),
        memories: memories.filter(|_| needs_log_found),
    })
}

/// Turns a core module into machine code, and that into a cache entry and back.
struct Cranelift<'a> {
    engine: Engine,
    console: &'a dyn Console,
}

/// What is cached beside the machine code.
#[derive(Serialize, Deserialize)]
struct CodeDetails {
    is_component: bool,
    core: Range<usize>,
}

impl Compiler for Cranelift<'_> {
    type Code = Code;

    fn fingerprint(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        self.engine
            .precompile_compatibility_hash()
            .hash(&mut hasher);
        hasher.finish()
    }

    fn admit(&self, original: &Original) -> Result<()> {
        self.console
            .step(&format!("Rewriting {}", original.wasm().file_name()));
        validate(&self.engine, original.layout().bytes)
    }

    fn compile(&self, original: &Original, core: Vec<u8>) -> Result<Code> {
        let wasm = original.wasm();
        self.console
            .step(&format!("Compiling {}", wasm.file_name()));
        let mut whole = embed::replace_core(&wasm.bytes, wasm.core.clone(), core)?;
        if !wasm.is_component() {
            whole = embed::export_memory(whole, original.layout());
        }
        Code::compile(&self.engine, whole)
    }

    fn save<'a>(&self, code: &'a Code) -> Result<SavedCode<'a>> {
        let details = CodeDetails {
            is_component: matches!(code.artifact, Artifact::Component(_)),
            core: code.core.clone(),
        };
        Ok(SavedCode {
            bytes: code.serialize()?.into(),
            details: postcard::to_stdvec(&details)?,
        })
    }

    fn load(&self, bytes: &cache::Part, details: &[u8]) -> Result<Code> {
        let CodeDetails { is_component, core } = postcard::from_bytes(details)?;
        // SAFETY: wasmtime requires that these bytes are what it serialised, and that a mapped file
        // does not change. The entry's checksum shows the first, and the file is a copy that has
        // no name. Compiling again takes about a minute for a 69 MB
        // module.
        let artifact = if is_component {
            Artifact::Component(unsafe { Component::deserialize(&self.engine, bytes.read()?) }?)
        } else {
            Artifact::Module(unsafe { Module::deserialize_open_file(&self.engine, bytes.file()?) }?)
        };
        Ok(Code { artifact, core })
    }
}
