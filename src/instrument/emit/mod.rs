//! The passes that write the rewritten module's code.

pub mod counted;
mod edit;
mod enclose;
pub mod entries;
pub mod hooks;
mod log_writer;
pub mod marks;
mod offsets;
mod operands;
mod recovery;
pub mod roots;
pub mod shadow_stack;
pub mod shortcut;
pub mod stack_walk;
mod watch;

pub use log_writer::Log;
pub use offsets::{MARKER_SECTION, OffsetMap, RewrittenFunction, RewrittenOffset, encode};
pub use watch::Watch;
