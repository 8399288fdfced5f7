//! The user's module together with its index, made once and shared by all that need it.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, ensure};

use super::layout::Layout;
use super::wasm::Wasm;

self_cell::self_cell!(
    struct Indexed {
        owner: Wasm,
        #[covariant]
        dependent: Layout,
    }
);

/// A module as the user built it. Profiles name places in this module, never in a rewritten one.
pub struct Original {
    indexed: Indexed,
    hash: blake3::Hash,
    /// A component's other modules that may have a heap. Only its main one has them.
    others: Vec<Arc<Self>>,
}

impl Original {
    /// Indexes a module. The first of `debug_files` that belongs to it gives it names and lines.
    /// They may also be files of split DWARF, or the module's glue.
    pub fn new(mut wasm: Wasm, debug_files: &[PathBuf]) -> Result<Self> {
        for script in debug_files.iter().filter(|path| Wasm::is_script(path)) {
            ensure!(
                script.is_file(),
                "--debug-file {}: there is no such file",
                script.display()
            );
            wasm.scripts.push(script.clone());
        }
        let hash = blake3::hash(&wasm.bytes);
        let index = |core, debug_files: &[PathBuf]| -> Result<Self> {
            Ok(Self {
                indexed: Indexed::try_new(wasm.with_core(core), |wasm| {
                    wasm.read_layout(debug_files)
                })?,
                hash,
                others: Vec::new(),
            })
        };
        let mut modules = Vec::new();
        let mut misfits = Vec::new();
        for core in wasm.cores() {
            // A debug file belongs to only one of a component's modules.
            modules.push(index(core, debug_files).or_else(|misfit| {
                misfits.push(misfit);
                index(core, &[])
            })?);
        }
        if misfits.len() == modules.len() {
            return Err(misfits.remove(0));
        }
        let main = modules.remove(0);
        let others = modules.into_iter().map(Arc::new).collect();
        Ok(Self { others, ..main })
    }

    /// This module, and any others of its component that may have a heap, by number.
    pub fn modules(self: &Arc<Self>) -> impl Iterator<Item = &Arc<Self>> {
        std::iter::once(self).chain(&self.others)
    }

    /// The whole binary, which may be a component.
    pub fn wasm(&self) -> &Wasm {
        self.indexed.borrow_owner()
    }

    /// The index of the core module.
    pub fn layout(&self) -> &Layout<'_> {
        self.indexed.borrow_dependent()
    }

    /// The hash of the module in binary form.
    pub fn hash(&self) -> blake3::Hash {
        self.hash
    }
}
