//! Finds the module that a recording was made with, which alone has its names and lines.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use crate::files;
use crate::instrument::Description;
use crate::module::{MAX_MODULE_BYTES, Original, Wasm};

/// The files that the user named. Where a list is empty, the recording's own paths are tried.
pub struct Originals {
    pub modules: Vec<PathBuf>,
    pub debug_files: Vec<PathBuf>,
}

impl Originals {
    /// `folder` is where the recording lies.
    pub(super) fn find(&self, description: &Description, folder: &Path) -> Result<Original> {
        let candidates = self.candidates(description, folder);
        for path in &candidates {
            let wasm = read_module(path).with_context(|| path.display().to_string())?;
            if blake3::hash(&wasm.bytes).as_bytes()[..] == description.hash {
                return Original::new(wasm, &self.debug_files_for(description));
            }
        }
        let way_out = format!(
            "pass the {} that was given to memprofile instrument with --module",
            file_name(description)
        );
        match candidates.last() {
            Some(path) => bail!(
                "it was made by another module than {}; {way_out}",
                path.display()
            ),
            None => bail!(
                "its module is no longer at {}; {way_out}",
                description.path.display()
            ),
        }
    }

    fn candidates(&self, description: &Description, folder: &Path) -> Vec<PathBuf> {
        if !self.modules.is_empty() {
            return self.modules.clone();
        }
        let name = file_name(description);
        existing(&[folder.join(&name), name.into(), description.path.clone()])
    }

    fn debug_files_for(&self, description: &Description) -> Vec<PathBuf> {
        if self.debug_files.is_empty() {
            existing(&description.debug_files)
        } else {
            self.debug_files.clone()
        }
    }
}

fn read_module(path: &Path) -> Result<Wasm> {
    Wasm::new(path, files::read(path, MAX_MODULE_BYTES)?)
}

fn existing(paths: &[PathBuf]) -> Vec<PathBuf> {
    paths
        .iter()
        .filter(|path| path.is_file())
        .cloned()
        .collect()
}

/// The path may come from another operating system, so either separator counts.
fn file_name(description: &Description) -> String {
    let path = description.path.to_string_lossy();
    path.rsplit(['/', '\\'])
        .next()
        .unwrap_or_default()
        .to_owned()
}
