//! What can be said of a module without running it.

mod inspection;
mod interface;
mod producers;
mod visibility;

pub use inspection::{Inspection, inspect};
pub use visibility::{Visibility, visibility};
