//! Profiles in; answers out, as data.

pub mod budget;
pub mod call_tree;
pub mod diff;
pub mod fit;
pub mod growth;
mod identity;
pub mod leaks;
pub mod metric;
pub mod neighbours;
pub mod scale;
pub mod summary;
