//! A module or a component that has been read from a file.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::Result;
use bytes::Bytes;
use wasmparser::Parser;

use super::component::CoreModule;
use super::debug_file::DebugFile;
use super::layout::Layout;
use super::{format, split_dwarf};

/// A module or a component, in binary form.
pub struct Wasm {
    pub path: PathBuf,
    pub bytes: Bytes,
    /// The core module that this stands for. Only in a component is it less than all.
    pub core: CoreModule,
    /// A component's other modules that may have a heap. Only its main one lists them.
    other_cores: Vec<CoreModule>,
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
        let mut cores = if Parser::is_component(&bytes) {
            CoreModule::all_in(&bytes, &file_name(path))?
        } else {
            vec![CoreModule::whole(&bytes)]
        };
        Ok(Self {
            path: path.to_owned(),
            bytes: bytes.into(),
            core: cores.remove(0),
            other_cores: cores,
            debug_file: OnceLock::new(),
            split_dwarf: OnceLock::new(),
            scripts: Vec::new(),
        })
    }

    /// The core modules that may have a heap, by number.
    pub(super) fn cores(&self) -> impl Iterator<Item = &CoreModule> {
        std::iter::once(&self.core).chain(&self.other_cores)
    }

    /// The same binary, standing for one of its core modules alone.
    pub(super) fn with_core(&self, core: &CoreModule) -> Self {
        Self {
            path: self.path.clone(),
            bytes: self.bytes.clone(),
            core: core.clone(),
            other_cores: Vec::new(),
            debug_file: OnceLock::new(),
            split_dwarf: OnceLock::new(),
            scripts: self.scripts.clone(),
        }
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
        file_name(&self.path)
    }

    /// What tells the core module from others in one profile.
    pub fn module_name(&self) -> String {
        self.core.name.clone().unwrap_or_else(|| self.file_name())
    }

    /// The module's separate debug information. It is None until the module is part of an
    /// [`Original`](super::Original).
    pub fn debug_file(&self) -> Option<&DebugFile> {
        self.debug_file.get()
    }

    /// Indexes the core module, with the names and the DWARF of the debug file that
    /// [`DebugFile::find`] chooses.
    pub(super) fn read_layout(&self, debug_files: &[PathBuf]) -> Result<Layout<'_>> {
        let mut layout = Layout::read(&self.bytes[self.core.range.clone()])?;
        layout.keeping_imports = &self.core.keeping_imports;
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

fn file_name(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default();
    name.to_string_lossy().into_owned()
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    let extension = path.extension().and_then(|extension| extension.to_str());
    extension.is_some_and(|extension| extensions.contains(&extension))
}
