//! What a host can tell a profiler.

use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::cache::{self, Cache};
use crate::instrument::{self, Preparation};

/// What a profiler is told about the module. Most modules need none of it.
#[derive(Clone, Debug, Default)]
pub struct Options {
    allocators: Vec<String>,
    debug_files: Vec<PathBuf>,
    cache_folder: Option<PathBuf>,
    watches_stack: bool,
}

impl Options {
    /// Names one function of an allocator that is not found by itself, as `--allocator` does:
    /// `malloc=take`, or `free=give(_, ptr)`. Only the named functions are then recorded, unless
    /// `auto` is given too.
    #[must_use]
    pub fn allocator(mut self, role_and_function: &str) -> Self {
        self.allocators.push(role_and_function.to_owned());
        self
    }

    /// Takes names and lines from an unstripped build, a DWARF file or a source map.
    #[must_use]
    pub fn debug_file(mut self, path: impl Into<PathBuf>) -> Self {
        self.debug_files.push(path.into());
        self
    }

    /// Keeps the rewritten module in this folder, so that a later process need not rewrite it
    /// again. Once the folder holds 2 GiB, the modules that were used longest ago are removed.
    /// Without this, a profiler writes nothing to disk.
    #[must_use]
    pub fn cache_folder(mut self, path: impl Into<PathBuf>) -> Self {
        self.cache_folder = Some(path.into());
        self
    }

    /// Also measures the stack that the guest keeps in its memory, as `--stack` does. A profile's
    /// text and its file then have those figures.
    #[must_use]
    pub fn stack(mut self) -> Self {
        self.watches_stack = true;
        self
    }

    pub(super) fn preparation(&self) -> Result<Preparation> {
        let mut options = instrument::Options {
            watches_stack: self.watches_stack,
            ..instrument::Options::default()
        };
        for text in &self.allocators {
            let allocator = text
                .parse()
                .with_context(|| format!("the allocator {text}"))?;
            options.choose_allocator(allocator);
        }
        let cache = self.cache_folder.clone().map(|folder| Cache {
            folder,
            max_bytes: cache::DEFAULT_MAX_BYTES,
        });
        Ok(Preparation {
            options,
            debug_files: self.debug_files.clone(),
            cache,
            ..Preparation::default()
        })
    }
}
