//! Builds a Cargo project so that its figures are exact and have lines, with no edit to it.
//!
//! Cargo itself decides which programs a command means. It is given a runner that only prints each
//! [`Call`], and memprofile then makes those calls.

mod call;
mod flags;
mod process;
mod project;
mod request;
mod runner;
mod worktree;

pub use call::{CALL_COMMAND, Call};
pub use project::{CargoCommand, Project};
pub use request::{Action, Request};
pub use runner::Grants;
pub use worktree::Worktree;
