//! Rewrites and compiles a component. Each core module's rewriting has a cache entry, and the
//! machine code of the whole has another.

use std::sync::Arc;

use anyhow::Result;
use wasmtime::Engine;
use wasmtime::component::Component;

use super::engine::fingerprint;
use super::{Artifact, Code, Compiled, Mode, engine, validate};
use crate::cache::{Cache, Key};
use crate::hosts::Console;
use crate::hosts::wasmtime::host_memory::HostMemories;
use crate::instrument::{Preparation, RewrittenComponent, not_compiled, rewrite_component};
use crate::module::Original;
use crate::module::embed::Embedded;

pub fn compile(
    original: &Arc<Original>,
    mode: Mode,
    preparation: &Preparation,
    console: &dyn Console,
) -> Result<Compiled> {
    let name = original.wasm().file_name();
    let cache = preparation.cache.as_ref();
    if !mode.rewrites() {
        console.step(&format!("Compiling {name}"));
        let binary = Embedded::of_component(original);
        return Ok(Compiled {
            rewritten: original.modules().map(|_| None).collect(),
            code: compile_or_load(&engine(mode, None)?, binary, cache)?,
            memories: None,
        });
    }
    let memories = HostMemories::for_runs_of(original)?;
    let engine = engine(mode, Some(Arc::clone(&memories)))?;
    console.step(&format!("Rewriting {name}"));
    let RewrittenComponent { modules, binary } = rewrite_for(&engine, original, preparation)?;
    console.step(&format!("Compiling {name}"));
    Ok(Compiled {
        rewritten: modules,
        code: compile_rewritten(&engine, original, binary, cache)?,
        memories: Some(memories),
    })
}

pub fn rewrite_for(
    engine: &Engine,
    original: &Arc<Original>,
    preparation: &Preparation,
) -> Result<RewrittenComponent> {
    let admit = |module: &Original| validate(engine, module.layout().bytes);
    rewrite_component(original, preparation, &admit)
}

pub fn compile_rewritten(
    engine: &Engine,
    original: &Arc<Original>,
    rewritten: Embedded,
    cache: Option<&Cache>,
) -> Result<Code> {
    compile_or_load(engine, rewritten, cache).or_else(|_| {
        // Only this shows whose fault the failure is.
        Code::compile(engine, Embedded::of_component(original))?;
        Err(not_compiled())
    })
}

/// The cache is only an aid, so a fault in it is a miss, and a failure to store is ignored.
fn compile_or_load(engine: &Engine, binary: Embedded, cache: Option<&Cache>) -> Result<Code> {
    let Some(cache) = cache else {
        return Code::compile(engine, binary);
    };
    let identity = (*blake3::hash(&binary.bytes).as_bytes(), fingerprint(engine));
    let key = Key::new(&postcard::to_stdvec(&identity)?);
    if let Ok(component) = load(engine, cache, &key) {
        return Ok(Code {
            artifact: Artifact::Component(component),
            cores: binary.cores,
        });
    }
    let code = Code::compile(engine, binary)?;
    _ = code
        .serialize()
        .and_then(|saved| cache.store(&key, [&saved]));
    Ok(code)
}

fn load(engine: &Engine, cache: &Cache, key: &Key) -> Result<Component> {
    let [saved] = cache.load(key)?;
    // SAFETY: wasmtime requires that these bytes are what it serialised, which the entry's checksum
    // shows. Compiling again takes as long as it does for a core module.
    Ok(unsafe { Component::deserialize(engine, saved.read()?) }?)
}
