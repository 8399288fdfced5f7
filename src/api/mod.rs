//! The public interface, for a Rust program that runs its guests with wasmtime.

mod component_profiler;
mod options;
mod profile;
mod profiler;

use std::fmt;

pub use component_profiler::ComponentProfiler;
pub use options::Options;
pub use profile::{Figures, Profile, Site};
pub use profiler::Profiler;

/// Why something could not be done. Its text names the cause and the way out.
pub struct Error(anyhow::Error);

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", crate::render::printable(&format!("{:#}", self.0)))
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}
