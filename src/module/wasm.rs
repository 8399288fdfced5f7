//! A module or a component that has been read from a file.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::Result;
use wasmparser::Parser;

use super::component::CoreChoice;
use super::debug_file::DebugFile;
use super::layout::Layout;
use super::{format, split_dwarf};
use crate::diagnostic::Diagnostic;

/// A module or a component, in binary form.
pub struct Wasm {
    pub path: PathBuf,
    pub bytes: Vec<u8>,
    /// Where the profiled core module lies in `bytes`. Only in a component is it less than all.
    pub core: Range<usize>,
    /// Whether it is a component that holds the adapter from WASI preview 1.
    pub has_adapter: bool,
    /// How many of a component's modules have a heap, apart from the profiled one.
    other_heaps: usize,
    /// Set when the layout is first read, since a layout borrows from the debug file.
    debug_file: OnceLock<DebugFile>,
    /// The contents of the files of split DWARF, which are set along with `debug_file`.
    split_dwarf: OnceLock<Vec<Vec<u8>>>,
    /// The scripts that are known to load the module, one of which may be its glue.
    pub scripts: Vec<PathBuf>,
}

impl Wasm {
    /// Takes a file's content, in the binary format or the text format.
    pub fn new(path: &Path, content: Vec<u8>) -> Result<Self> {
        let bytes = format::into_binary(path, content)?;
        let core = if Parser::is_component(&bytes) {
            CoreChoice::in_component(&bytes)?
        } else {
            CoreChoice::whole(&bytes)
        };
        Ok(Self {
            path: path.to_owned(),
            bytes,
            core: core.range,
            has_adapter: core.has_adapter,
            other_heaps: core.other_heaps,
            debug_file: OnceLock::new(),
            split_dwarf: OnceLock::new(),
            scripts: Vec::new(),
        })
    }

    /// Whether a file that starts with `head` is meant to be a module.
    pub fn is_start_of_module(head: &[u8]) -> bool {
        format::is_binary(head) || format::as_text(head).is_some()
    }

    /// Whether a file is JavaScript, to judge by its name.
    pub fn is_script(path: &Path) -> bool {
        has_extension(path, &["js", "cjs", "mjs"])
    }

    pub fn is_component(&self) -> bool {
        Parser::is_component(&self.bytes)
    }

    /// The last part of the path.
    pub fn file_name(&self) -> String {
        let name = self.path.file_name().unwrap_or_default();
        name.to_string_lossy().into_owned()
    }

    /// The warning that a component has heaps which are not profiled, if it has any.
    pub fn diagnostic(&self) -> Option<Diagnostic> {
        if self.other_heaps == 0 {
            return None;
        }
        Some(Diagnostic::OtherHeapsInComponent {
            modules: self.other_heaps,
        })
    }

    /// The module's separate debug information. It is None until the module is part of an
    /// [`Original`](super::Original).
    pub fn debug_file(&self) -> Option<&DebugFile> {
        self.debug_file.get()
    }

    /// Indexes the profiled core module, with the names and the DWARF of the debug file that
    /// [`DebugFile::find`] chooses.
    pub(super) fn read_layout(&self, debug_files: &[PathBuf]) -> Result<Layout<'_>> {
        let mut layout = Layout::read(&self.bytes[self.core.clone()])?;
        let (split_files, whole_files): (Vec<_>, Vec<_>) = debug_files
            .iter()
            .filter(|path| !Self::is_script(path))
            .cloned()
            .partition(|path| has_extension(path, &["dwo", "dwp"]));
        if self.debug_file.get().is_none() {
            let found = DebugFile::find(&self.path, &layout, &whole_files)?;
            self.debug_file.get_or_init(|| found);
        }
        if let Some(debug_file) = self.debug_file()
            && let Some(unstripped) = &debug_file.module
        {
            layout.add_debug_file(Layout::read(unstripped)?);
        }
        let contents = split_dwarf::read_files(&self.path, &layout, &split_files)?;
        layout.split_dwarf = self.split_dwarf.get_or_init(|| contents);
        Ok(layout)
    }
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    let extension = path.extension().and_then(|extension| extension.to_str());
    extension.is_some_and(|extension| extensions.contains(&extension))
}
