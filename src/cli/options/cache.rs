//! Where the cache is and how large it may grow, which the environment decides.

use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::cache::{Cache, DEFAULT_MAX_BYTES};
use crate::quantity::parse_size;

const FOLDER_VARIABLE: &str = "MEMPROFILE_CACHE_DIR";
const SIZE_VARIABLE: &str = "MEMPROFILE_CACHE_SIZE";

/// Gives nothing under `--no-cache`, or for a user who has no folder for caches.
pub fn unless(no_cache: bool) -> Result<Option<Cache>> {
    if no_cache {
        return Ok(None);
    }
    let max_bytes = match std::env::var(SIZE_VARIABLE) {
        Ok(text) => parse_size(&text).context(SIZE_VARIABLE)?,
        Err(_) => DEFAULT_MAX_BYTES,
    };
    Ok(folder().map(|folder| Cache { folder, max_bytes }))
}

/// The folder that the environment names, or else the user's usual one for caches.
pub fn folder() -> Option<PathBuf> {
    match std::env::var_os(FOLDER_VARIABLE) {
        Some(chosen) if !chosen.is_empty() => Some(chosen.into()),
        _ => Some(dirs::cache_dir()?.join("memprofile")),
    }
}
