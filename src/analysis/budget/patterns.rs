//! Compiles a budget's patterns within a limit on their size in all.
//!
//! A short pattern can be huge once it is compiled: `\w` stands for 140,000 characters, and each
//! repeat of it is spelled out.

use anyhow::{Result, anyhow, ensure};
use bytesize::ByteSize;
use regex::{Error, Regex, RegexBuilder};

const MOST_BYTES_IN_ALL: usize = 256 << 20;
/// The regex crate tells only whether a pattern fits a limit, so each counts as the first of these
/// that it fits. The last is that crate's default.
const SIZE_CLASSES: [usize; 6] = [
    10 << 10,
    40 << 10,
    160 << 10,
    640 << 10,
    2560 << 10,
    10 << 20,
];

#[derive(Default)]
pub struct Patterns {
    bytes: usize,
}

impl Patterns {
    pub fn compile(&mut self, text: &str) -> Result<Regex> {
        let mut compiled = Err(Error::CompiledTooBig(0));
        let mut bytes = 0;
        for size in SIZE_CLASSES {
            if let Err(Error::CompiledTooBig(_)) = compiled {
                compiled = RegexBuilder::new(text).size_limit(size).build();
                bytes = size;
            }
        }
        let pattern = compiled.map_err(|error| explain(text, &error))?;
        self.bytes += bytes;
        ensure!(
            self.bytes <= MOST_BYTES_IN_ALL,
            "the patterns up to here take more than the limit of {} once compiled; write \
             [[:word:]] for \\w, or use fewer",
            ByteSize(MOST_BYTES_IN_ALL as u64)
        );
        Ok(pattern)
    }
}

fn explain(text: &str, error: &Error) -> anyhow::Error {
    // The lines before the last only draw the pattern.
    let message = error.to_string();
    let last_line = message.lines().last().unwrap_or_default();
    let cause = last_line.trim_start_matches("error: ");
    anyhow!(
        "match = \"{text}\" is not a regular expression: {cause}; put \\ before a literal bracket"
    )
}
