//! Prepares a module for a host that compiles it itself: Node, a page or a Rust program.

use std::sync::Arc;

use anyhow::{Result, ensure};
use wasm_encoder::{CustomSection, Section};

use super::prepared::KeepAsWasm;
use super::{Description, Embedding, Host, Preparation, Prepared, Rewriting, limits, prepare};
use crate::module::{Original, Wasm};
use crate::wire::log_memory::{ALL_CALLERS_SECTION, RECORDING_SECTION};
use crate::wire::recording::ModuleId;

pub struct HostedModule {
    pub prepared: Arc<Prepared>,
    /// How a recording names the module.
    pub id: ModuleId,
    /// What the host compiles in place of the original.
    pub rewritten: Vec<u8>,
}

pub fn prepare_for_host(wasm: Wasm, host: Host, preparation: &Preparation) -> Result<HostedModule> {
    ensure!(
        !wasm.is_component(),
        "this is a component; pass one of its core modules, or run it with memprofile run"
    );
    let original = Arc::new(Original::new(wasm, &preparation.debug_files)?);
    let rewriting = Rewriting {
        embedding: Embedding::Hosted(host),
        options: &preparation.options,
    };
    let (prepared, mut rewritten) = prepare(
        &original,
        Some(rewriting),
        // Whether it runs is for the host's engine to say, which may know more than wasmtime does.
        &KeepAsWasm(&|original| limits::check_original(original.layout().bytes)),
        preparation.cache.as_ref(),
    )?;
    // The description holds paths, so it is added after the cache, which goes by content alone.
    let description = Description::encode(&prepared, &preparation.debug_files);
    let id = ModuleId::of_description(&description);
    let mut data = id.0.to_vec();
    // Only a page's recording is read without the rewriter at hand.
    if host == Host::Page {
        data.extend(description);
    }
    let section = CustomSection {
        name: RECORDING_SECTION.into(),
        data: data.into(),
    };
    section.append_to(&mut rewritten);
    if preparation.captures_all_callers {
        let section = CustomSection {
            name: ALL_CALLERS_SECTION.into(),
            data: [].as_slice().into(),
        };
        section.append_to(&mut rewritten);
    }
    limits::check_size(rewritten.len(), rewriting.embedding)?;
    Ok(HostedModule {
        prepared: Arc::new(prepared),
        id,
        rewritten,
    })
}
