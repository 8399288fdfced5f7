//! Tells WebAssembly's binary format from its text format, and both from other files.

use std::path::Path;

use anyhow::{Result, anyhow, bail};
use wasmparser::BinaryReaderError;

/// The limit that browsers put on a module.
pub const MAX_MODULE_BYTES: u64 = 1 << 30;

const MAGIC: &[u8] = b"\0asm";
/// How much of a file's start must be free of control characters for the file to count as text.
const CHARACTERS_TO_CHECK: usize = 64;
/// How much of an unknown file's start the error quotes.
const BYTES_TO_QUOTE: usize = 16;

/// Whether `content` starts as a binary module or component does.
pub fn is_binary(content: &[u8]) -> bool {
    content.starts_with(MAGIC)
}

/// Decodes `content`, if it starts as the text format does: with a parenthesis or a comment.
pub fn as_text(content: &[u8]) -> Option<String> {
    let (text, _, _) = encoding_rs::UTF_8.decode(content);
    // A raw pprof file can start with a newline and a parenthesis too, but it holds control bytes.
    let has_control_characters = text
        .chars()
        .take(CHARACTERS_TO_CHECK)
        .any(|character| character.is_control() && !character.is_whitespace());
    if has_control_characters || !text.trim_start().starts_with(['(', ';']) {
        return None;
    }
    Some(text.into_owned())
}

/// The binary form of a file in either format. `path` is only for error messages.
pub fn into_binary(path: &Path, content: Vec<u8>) -> Result<Vec<u8>> {
    if is_binary(&content) {
        return Ok(content);
    }
    if let Some(text) = as_text(&content) {
        let parsed = wat::Parser::new().parse_str(Some(path), text);
        return parsed.map_err(invalid_text);
    }
    if content.is_empty() {
        bail!("the file is empty; build or download it again");
    }
    let start = &content[..content.len().min(BYTES_TO_QUOTE)];
    bail!(
        "this is not a WebAssembly module (it starts with \"{}\"); pass the .wasm or .wat file \
         that your build makes",
        start.escape_ascii()
    )
}

fn invalid_text(error: wat::Error) -> anyhow::Error {
    // The first two lines give the cause and the place. The rest quotes the source.
    let message = error.to_string();
    let lines: Vec<_> = message.lines().take(2).map(str::trim).collect();
    let cause = lines.join(" ");
    anyhow!("this is not valid WebAssembly text: {cause}; correct it there")
}

/// The error for a binary that cannot be parsed.
pub fn damaged(error: BinaryReaderError) -> anyhow::Error {
    anyhow!("the module is cut short or damaged: {error}; build or download it again")
}
