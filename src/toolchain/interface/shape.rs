//! An allocator as it is recognised by its code.
//!
//! The marks to go by are the algorithm's own constants and structure, which every compiler keeps.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::facts::ModuleFacts;
use super::role::{Operation, Role};
use crate::module::{FunctionIndex, Layout};

/// The functions that were recognised as an allocator's, with their roles.
#[derive(Default)]
pub struct Shape {
    /// Completes "the allocator was inferred from its code to be ".
    pub name: &'static str,
    pub hooks: BTreeMap<FunctionIndex, Role>,
    /// All that changes the heap's own state. A call to one of these from outside is noticed.
    pub inner: BTreeSet<FunctionIndex>,
    pub own_data: AllocatorData,
    /// Whether the size that is asked for could not be followed to where it is used.
    pub size_is_unsure: bool,
}

/// A module, with the allocator functions that are known so far.
pub struct FoundAllocator<'a> {
    pub layout: &'a Layout<'a>,
    pub facts: &'a ModuleFacts,
    /// The functions in its table, in order.
    pub table: &'a [FunctionIndex],
    pub hooks: &'a BTreeMap<FunctionIndex, Role>,
}

/// What the code of a function that allocates tells of it, if it is a well-known `malloc`.
pub struct KnownMalloc {
    /// Completes "the allocator was inferred from its code to be ".
    pub name: &'static str,
    /// What the function adds to its size before that code gets it, if that could be followed.
    pub added_to_size: Option<i32>,
    pub own_data: AllocatorData,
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
            hooks: [(malloc, role)].into(),
            size_is_unsure: added_to_size.is_none(),
            ..Self::default()
        }
    }
}
