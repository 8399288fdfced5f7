//! The formats that a rewritten module, its host and the recorder agree on.
//!
//! - [`log_memory`]: the memory that the rewriting adds, and the names of its imports and exports.
//! - [`event`]: the words that the guest writes into that memory, which [`decode`] reads.
//! - [`threads`]: what those words gain where threads share a memory.
//! - [`recording`]: how a JavaScript host wraps those words to send or store them.
//! - [`channel`]: the messages in which Node sends those.
//! - [`javascript`]: the constants of those formats, as a script for such a host.
//!
//! Recordings are a released format, so no number here can change its meaning.

pub mod channel;
pub mod decode;
pub mod event;
pub mod interpreted;
pub mod javascript;
pub mod log_memory;
pub mod recording;
mod site;
pub mod threads;
mod type_number;

use std::ops::Range;

pub use site::{ScriptId, SiteId, SiteKind};
pub use type_number::TypeNumber;

/// Whole events from one log.
#[derive(Clone)]
pub struct Batch<'a> {
    pub words: &'a [u32],
    /// The stretch of time that the events fell in, counted from the start of the run.
    pub micros: Range<u64>,
}

impl<'a> Batch<'a> {
    /// Events that took no time, such as a notice that the host adds.
    pub fn untimed(words: &'a [u32]) -> Self {
        Self {
            words,
            micros: 0..0,
        }
    }
}
