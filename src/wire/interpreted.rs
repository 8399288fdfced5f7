//! What a log says of the code that an interpreter runs.

use anyhow::{Context, Result};

/// A longer part of a code's definition is cut to this many bytes.
pub const LONGEST_CODE_PART: u32 = 1 << 20;

/// The address by which the guest knows a piece of code.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct CodeKey(pub u32);

impl CodeKey {
    pub const CUT: Self = Self(0);
}

/// The constants in [`event`](super::event) say what each means.
pub enum InterpreterNotice {
    CodePart(CodePart),
    Code(CodeKey),
    Run { depth: u32, frames_kept: u32 },
    Frame { code: CodeKey, position: u32 },
}

#[derive(Clone)]
pub struct CodePart {
    detail: u32,
    bytes: Vec<u8>,
}

impl CodePart {
    /// Splits a part from the words that follow it.
    pub(super) fn split(length: u32, detail: u32, words: &[u32]) -> Result<(Self, &[u32])> {
        let (padded, rest) = words
            .split_at_checked(length.div_ceil(4) as usize)
            .context("the event log ends inside a piece of code")?;
        let bytes = padded.iter().flat_map(|word| word.to_le_bytes());
        let bytes = bytes.take(length as usize).collect();
        Ok((Self { detail, bytes }, rest))
    }

    /// Each character is one little-endian number.
    fn into_text(self) -> String {
        let character = |bytes: &[u8]| {
            let number = bytes
                .iter()
                .rfold(0, |high, &low| high << 8 | u32::from(low));
            char::from_u32(number).unwrap_or(char::REPLACEMENT_CHARACTER)
        };
        let characters = self.bytes.chunks_exact(self.detail.clamp(1, 4) as usize);
        characters.map(character).collect()
    }
}

/// A function of the interpreted program, or the top level of one of its files.
#[derive(PartialEq, Eq, Hash)]
pub struct Code {
    pub name: String,
    pub file: String,
    pub first_line: u32,
    /// In the interpreter's own format.
    pub line_table: Vec<u8>,
}

impl Code {
    pub fn new([name, file, lines]: [CodePart; 3]) -> Self {
        Self {
            name: name.into_text(),
            file: file.into_text(),
            first_line: lines.detail,
            line_table: lines.bytes,
        }
    }
}
