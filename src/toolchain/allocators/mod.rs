//! The allocators that more than one toolchain uses.

pub mod dlmalloc;
pub mod malloc;
pub mod mimalloc;
pub mod tlsf;
