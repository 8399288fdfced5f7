//! Profiles a module that runs in its own host. The host only moves bytes: the rewriter and the recorder are the usual ones.

mod header;
mod import;
mod node;
mod prepared;
mod recording;
mod replay;
mod spool;

pub use import::import;
pub use node::{NodeSession, NodeSettings};
pub use prepared::Prepared;
pub use recording::START as RECORDING_START;
#[cfg(any(test, fuzzing))]
pub use replay::{Numbering, Replay};

/// The ES module that records in a page.
pub fn page_script() -> String {
    crate::render::bundle(&[include_str!("js/intercept.cjs"), include_str!("js/page.js")])
}
