//! A program that Cargo would have run.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// The hidden command that stands in for a runner, and prints its call as a line of JSON.
pub const CALL_COMMAND: &str = "cargo-call";
/// Cargo ends the name of a test or a benchmark with a dash and this many hexadecimal digits.
const HASH_DIGITS: usize = 16;

#[derive(Serialize, Deserialize)]
pub struct Call {
    /// The current folder. For a test, that is its package's.
    pub folder: PathBuf,
    pub module: PathBuf,
    pub arguments: Vec<String>,
}

impl Call {
    /// The module's file name without Cargo's hash, which changes from one build to another.
    pub fn lasting_name(&self) -> String {
        let stem = self.module.file_stem().unwrap_or_default();
        let stem = stem.to_string_lossy();
        let is_hash = |it: &str| it.len() == HASH_DIGITS && u64::from_str_radix(it, 16).is_ok();
        match stem.rsplit_once('-') {
            Some((name, hash)) if is_hash(hash) => format!("{name}.wasm"),
            _ => format!("{stem}.wasm"),
        }
    }
}
