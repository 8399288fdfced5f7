//! The user's module together with its index, made once and shared by all that need it.

use std::path::PathBuf;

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
        let indexed = Indexed::try_new(wasm, |wasm| wasm.read_layout(debug_files))?;
        Ok(Self { indexed, hash })
    }

    /// The whole binary, which may be a component.
    pub fn wasm(&self) -> &Wasm {
        self.indexed.borrow_owner()
    }

    /// The index of the core module that is profiled.
    pub fn layout(&self) -> &Layout<'_> {
        self.indexed.borrow_dependent()
    }

    /// The hash of the module in binary form.
    pub fn hash(&self) -> blake3::Hash {
        self.hash
    }
}
