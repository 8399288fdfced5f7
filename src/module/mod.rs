//! The user's module as it is on disk.

mod layout;

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail};

pub use layout::Layout;

/// The limit that browsers put on a module.
pub const MAX_MODULE_BYTES: u64 = 1 << 30;

const MAGIC: &[u8] = b"\0asm";

/// A module in binary form.
pub struct Wasm {
    pub path: PathBuf,
    pub bytes: Vec<u8>,
}

impl Wasm {
    /// Takes a file's content, which is a binary module or its text format.
    pub fn new(path: &Path, content: Vec<u8>) -> Result<Self> {
        let bytes = if content.starts_with(MAGIC) {
            content
        } else if let Some(text) = as_text_format(&content) {
            wat::Parser::new().parse_str(Some(path), text).map_err(|error| {
                // The first two lines give the cause and the place.
                let cause = error.to_string().lines().take(2).map(str::trim).collect::<Vec<_>>().join(" ");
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
        Ok(Self { path: path.to_owned(), bytes })
    }

    /// Whether a file that starts with `head` is meant to be a module.
    pub fn is_start_of_module(head: &[u8]) -> bool {
        head.starts_with(MAGIC) || as_text_format(head).is_some()
    }

    pub fn file_name(&self) -> String {
        self.path.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }
}

fn as_text_format(content: &[u8]) -> Option<String> {
    let (text, _, _) = encoding_rs::UTF_8.decode(content);
    // A raw pprof file can start with a newline and a parenthesis too, but it holds control bytes.
    let is_text = !text.chars().take(64).any(|c| c.is_control() && !c.is_whitespace());
    (is_text && text.trim_start().starts_with(['(', ';'])).then(|| text.into_owned())
}
