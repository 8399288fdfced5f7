//! Groups of flags that several commands share, each with the settings that it turns into.
//!
//! The doc comment of a flag is its text in `--help`.

pub mod cache;
mod calls;
pub mod gate;
pub mod input;
pub mod javascript;
pub mod mark;
pub mod module;
pub mod monitor;
pub mod profiling;
pub mod ranking;
pub mod report;
pub mod run;
pub mod sites;
pub mod source;
pub mod summary;
