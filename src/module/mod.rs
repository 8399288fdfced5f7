//! The user's module as it is on disk.

mod debug_file;
pub mod embed;
mod ids;
mod layout;
mod original;

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Context, Result, anyhow, bail};

pub use debug_file::{DebugFile, beside};
pub use ids::{BodyRange, FunctionIndex, OriginalOffset};
pub use layout::Layout;
pub use original::Original;

use crate::diagnostic::Diagnostic;

/// The limit that browsers put on a module.
pub const MAX_MODULE_BYTES: u64 = 1 << 30;

const MAGIC: &[u8] = b"\0asm";

/// A module or a component, in binary form.
pub struct Wasm {
    pub path: PathBuf,
    pub bytes: Vec<u8>,
    /// Where the core module that is profiled lies. That is everywhere, unless this is a component.
    pub core: Range<usize>,
    pub has_adapter: bool,
    /// How many more of a component's modules have a heap of their own.
    other_heaps: usize,
    debug_file: OnceLock<DebugFile>,
}

impl Wasm {
    /// Takes a file's content, which is a binary module or its text format.
    pub fn new(path: &Path, content: Vec<u8>) -> Result<Self> {
        let bytes = if content.starts_with(MAGIC) {
            content
        } else if let Some(text) = as_text_format(&content) {
            wat::Parser::new()
                .parse_str(Some(path), text)
                .map_err(|error| {
                    // The first two lines give the cause and the place.
                    let cause = error
                        .to_string()
                        .lines()
                        .take(2)
                        .map(str::trim)
                        .collect::<Vec<_>>()
                        .join(" ");
                    anyhow!("this is not valid WebAssembly text: {cause}; correct it there")
                })?
        } else if content.is_empty() {
            bail!("the file is empty; build or download it again");
        } else {
            bail!(
                "this is not a WebAssembly module (it starts with \"{}\"); pass the .wasm or .wat file that your build makes",
                content[..content.len().min(16)].escape_ascii()
            );
        };
        let (core, debug_file) = (0..bytes.len(), OnceLock::new());
        let mut wasm = Self {
            path: path.to_owned(),
            bytes,
            core,
            has_adapter: false,
            other_heaps: 0,
            debug_file,
        };
        if wasm.is_component() {
            wasm.choose_core()?;
        }
        Ok(wasm)
    }

    /// Beside the program, a component holds small modules that wire it up, and often an adapter for WASI.
    fn choose_core(&mut self) -> Result<()> {
        let mut programs = Vec::new();
        for range in embed::core_modules(&self.bytes)? {
            let layout = Layout::read(
                self.bytes
                    .get(range.clone())
                    .context("the component is cut short; build it again")?,
            )?;
            if layout
                .imports
                .iter()
                .any(|import| import.module == "__main_module__")
            {
                self.has_adapter = true;
            } else if layout.has_code() {
                let has_heap = layout.exports_memory || layout.export("malloc").is_some();
                programs.push((has_heap, range.len(), range.start));
            }
        }
        let (_, length, start) = *programs
            .iter()
            .max()
            .context("the component holds no code to profile")?;
        self.core = start..start + length;
        self.other_heaps = programs
            .iter()
            .filter(|program| program.0)
            .count()
            .saturating_sub(1);
        Ok(())
    }

    /// The profiled core module, with the debug information of `debug_files` or of the file that it points to.
    fn layout(&self, debug_files: &[PathBuf]) -> Result<Layout<'_>> {
        let mut layout = Layout::read(&self.bytes[self.core.clone()])?;
        if self.debug_file.get().is_none() {
            _ = self
                .debug_file
                .set(DebugFile::find(&self.path, &layout, debug_files)?);
        }
        if let Some(debug) = self.debug_file().and_then(|file| file.module.as_ref()) {
            layout.add_debug_file(Layout::read(debug)?);
        }
        Ok(layout)
    }

    /// Known once the module is part of an [`Original`].
    pub fn debug_file(&self) -> Option<&DebugFile> {
        self.debug_file.get()
    }

    pub fn diagnostic(&self) -> Option<Diagnostic> {
        let modules = self.other_heaps;
        (modules > 0).then_some(Diagnostic::OtherHeapsInComponent { modules })
    }

    /// Whether a file that starts with `head` is meant to be a module.
    pub fn is_start_of_module(head: &[u8]) -> bool {
        head.starts_with(MAGIC) || as_text_format(head).is_some()
    }

    pub fn is_component(&self) -> bool {
        wasmparser::Parser::is_component(&self.bytes)
    }

    pub fn file_name(&self) -> String {
        self.path
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned()
    }
}

fn as_text_format(content: &[u8]) -> Option<String> {
    let (text, _, _) = encoding_rs::UTF_8.decode(content);
    // A raw pprof file can start with a newline and a parenthesis too, but it holds control bytes.
    let is_text = !text
        .chars()
        .take(64)
        .any(|c| c.is_control() && !c.is_whitespace());
    (is_text && text.trim_start().starts_with(['(', ';'])).then(|| text.into_owned())
}
