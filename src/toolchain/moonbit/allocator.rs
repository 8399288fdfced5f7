//! The allocator of MoonBit's linear-memory target, by name and by shape. Reference counting ends
//! in `moonbit.free`, and there is no realloc.

use std::collections::BTreeSet;

use crate::module::FunctionIndex;
use crate::toolchain::allocators::tlsf::{self, LARGEST_BLOCK};
use crate::toolchain::interface::{Candidate, Facts, ModuleFacts, Operation, Returns, Role, Shape};

/// Added to a size to make room for the header and round it up to 16.
const PADDING: i32 = 19;
/// `free` checks that its address is aligned.
const ALIGNMENT_MASK: i32 = 15;

const FREE: Operation = Operation::Free { address: 0 };

/// The role of a function that has one of the two names of the allocator.
pub fn role(candidate: &Candidate) -> Option<Role> {
    match (candidate.name, candidate.parameters) {
        ("moonbit.malloc", 1) => Some(Operation::allocate(0).into()),
        ("moonbit.free", 1) => Some(FREE.into()),
        _ => None,
    }
}

/// Finds `malloc` by its constants, then the list helpers that it calls, then `free` as another
/// caller of those. A program that never frees has no `free`.
pub fn shape(facts: &ModuleFacts) -> Option<Shape> {
    let malloc = facts.only(is_malloc)?;
    let added_to_size = facts[malloc].added_before_comparing(&[LARGEST_BLOCK]);
    let mut shape = Shape::around_malloc("TLSF", malloc, added_to_size);
    shape.own_data = tlsf::OWN_DATA;
    shape.inner = facts[malloc]
        .callees()
        .filter(|&callee| tlsf::is_list_helper(&facts[callee]))
        .collect();

    if let Some(free) = facts.only(|function| is_free(function, &shape.inner)) {
        shape.hooks.insert(free, FREE.into());
    }
    Some(shape)
}

fn is_malloc(function: &Facts) -> bool {
    function.has_signature(1..=1, Returns::Value)
        && function.grows_memory
        && function.has_constant(LARGEST_BLOCK)
        && function.has_constant(PADDING)
}

fn is_free(function: &Facts, list_helpers: &BTreeSet<FunctionIndex>) -> bool {
    function.has_signature(1..=1, Returns::Nothing)
        && function.has_constant(ALIGNMENT_MASK)
        && list_helpers.iter().any(|&helper| function.calls(helper))
}
