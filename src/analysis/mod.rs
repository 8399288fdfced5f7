//! Profiles in; answers out, as data.

pub mod attribution;
pub mod metric;
pub mod summary;
