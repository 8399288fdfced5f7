//! An allocator as it is recognised by its code.
//!
//! The marks to go by are the algorithm's own constants and structure, which every compiler keeps.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::role::{Operation, Role};
use crate::module::FunctionIndex;

/// The functions that were recognised as an allocator's, with their roles.
#[derive(Default)]
pub struct Shape {
    /// Completes "the allocator was inferred from its code to be ".
    pub name: &'static str,
    /// The functions that all else is built on, which are never mistaken.
    pub core: BTreeMap<FunctionIndex, Role>,
    /// Realloc, aligned allocation and the like. They are used only if names give no allocator.
    pub outer: BTreeMap<FunctionIndex, Operation>,
    /// All that changes the heap's own state. A call to one of these from outside is noticed.
    pub inner: BTreeSet<FunctionIndex>,
    pub own_data: AllocatorData,
    /// Whether the size that is asked for could not be followed to where it is used.
    pub size_is_unsure: bool,
}

/// Where an allocator keeps its own pointers, which a leak scan must not take for the program's.
#[derive(Clone, Default)]
pub struct AllocatorData {
    /// The static addresses that point to chunks, for an allocator that works as dlmalloc does.
    pub chunk_pointers: Option<Range<u64>>,
    /// The size of its tables, where they lie just before its first block.
    pub table_bytes: u64,
}

impl Shape {
    /// A shape with one function so far, which takes a size. `added_to_size` is what it adds to
    /// that size first, if that could be seen.
    pub fn around_malloc(
        name: &'static str,
        malloc: FunctionIndex,
        added_to_size: Option<i32>,
    ) -> Self {
        let role = Role {
            size_bias: added_to_size.unwrap_or(0),
            ..Operation::allocate(0).into()
        };
        Self {
            name,
            core: [(malloc, role)].into(),
            size_is_unsure: added_to_size.is_none(),
            ..Self::default()
        }
    }
}
