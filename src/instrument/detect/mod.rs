//! Finds what to count in a module, which is usually calls to its allocator. Nothing here changes
//! the module, and all that is known of particular allocators comes from the toolchains.
//!
//! [`Strategy::choose`] takes the first of these that applies:
//!
//! 1. growth of memory, or the functions that the user has named, if the options say so;
//! 2. the tables of a runtime that keeps its own stacks;
//! 3. the allocator that a [`search`] finds, with any named functions as an arena above it, and any
//!    instructions that make wasm-gc objects.

mod allocator;
mod dominator;
mod facts;
mod footprint;
mod inlined;
mod named;
mod search;
mod strategy;
mod trial;
mod wrappers;

pub use allocator::{Allocator, Checkpoint};
#[cfg(test)]
pub use named::resolve as resolve_named;
pub use strategy::{Counted, FoundFunction, NoAllocator, Strategy};
