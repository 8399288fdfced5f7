//! Profiles in; answers out, as data.

pub mod attribution;
pub mod budget;
pub mod diff;
pub mod fit;
pub mod growth;
mod identity;
pub mod leaks;
pub mod metric;
pub mod scale;
pub mod summary;
