//! Profiles in; answers out, as data.

pub mod attribution;
pub mod budget;
pub mod diff;
mod identity;
pub mod metric;
pub mod summary;
