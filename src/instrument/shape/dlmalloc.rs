//! Doug Lea's malloc, as in wasi-libc, Emscripten and Rust's `dlmalloc` crate.

use std::collections::BTreeSet;
use std::ops::Range;

use super::facts::{Facts, Value};
use super::{Shape, only};
use crate::instrument::role::Operation;

/// The largest small request and the one after it, for blocks aligned to 8 bytes and to 16.
const SMALL_REQUEST: &[i32] = &[244, 245, 236, 237];
/// `EINVAL` in WASI's numbering and in Linux's.
const INVALID: &[i32] = &[28, 22];
const STATE_BYTES: u32 = 512;
const SHORTEST_MALLOC: usize = 700;
const LONGEST_CALLOC: usize = 80;
/// A longer function has an allocator's code inlined into the program's.
const LONGEST_ROLE: usize = 1600;

pub fn recognise(facts: &[Facts]) -> Option<Shape> {
    // It clears a bin's bit by rotating -2, and finds a tree bin by counting zeros or by a multiplication's trick.
    let malloc = only(facts, |facts| {
        facts.signature == Some((1, 1))
            && facts.instructions >= SHORTEST_MALLOC
            && facts.has_any(SMALL_REQUEST)
            && facts.rotates
            && facts.has_any(&[-2])
            && (facts.counts_zeros || facts.has_any(&[1_048_320]))
    })?;
    let state = &facts[malloc as usize].statics;
    // One shared address may be just `errno`.
    let shares_state = |facts: &Facts| facts.statics.intersection(state).count() >= 2;
    let mut shape = Shape::around(
        "dlmalloc",
        malloc,
        facts[malloc as usize].added_before(SMALL_REQUEST),
    );
    shape.inner = (0..)
        .zip(facts)
        .filter(|(_, facts)| shares_state(facts))
        .map(|(function, _)| function)
        .collect();
    shape.inner.extend(bin_helpers(facts, malloc));

    shape.state = own_addresses(&facts[malloc as usize]);

    let inner = shape.inner.clone();
    let is_self_contained = |function: &Facts| {
        function.instructions <= LONGEST_ROLE
            && !function.sets_globals
            && !function.calls_indirectly
    };
    for (index, function) in (0..)
        .zip(facts)
        .filter(|&(index, function)| index != malloc && is_self_contained(function))
    {
        let is_inner = inner.contains(&index);
        let reshapes = is_inner
            || function
                .calls
                .iter()
                .any(|(callee, _)| *callee != malloc && is_chunk_helper(facts, &inner, *callee));
        match (function.signature, function.block, function.calls(malloc)) {
            (Some((1..=3, 0)), Some(0), false) if is_inner => {
                _ = shape
                    .core
                    .insert(index, Operation::Free { address: 0 }.into())
            }
            (Some((parameters @ 2..=4, 1)), Some(0), true)
                if reshapes
                    && function
                        .rounded
                        .map_or(parameters == 4, |size| size == parameters - 1) =>
            {
                shape.outer.insert(
                    index,
                    Operation::Reallocate {
                        old: 0,
                        size: parameters - 1,
                    },
                );
            }
            (Some((2, 1)), None, true) if reshapes => {
                // Rust's shim has the size first. It shows by passing that on when the alignment is small.
                let passed_on =
                    function
                        .calls
                        .iter()
                        .find_map(|(callee, arguments)| match arguments[..] {
                            [Value::Parameter(size, 0)] if *callee == malloc => Some(size),
                            _ => None,
                        });
                shape.outer.insert(
                    index,
                    Operation::allocate(function.rounded.or(passed_on).unwrap_or(1)),
                );
            }
            (Some((3, 1)), None, true)
                if reshapes && function.rounded == Some(2) && function.has_any(INVALID) =>
            {
                shape
                    .outer
                    .insert(index, Operation::AllocateInto { out: 0, size: 2 });
            }
            (Some((2, 1)), None, true) if is_calloc(function, malloc) => {
                shape.outer.insert(
                    index,
                    Operation::Allocate {
                        count: Some(0),
                        size: 1,
                    },
                );
            }
            _ => {}
        }
    }
    Some(shape)
}

/// `errno` may lie far from the rest, so the middle address is one of the allocator's own. The bins are
/// indexed, so only where they start shows, as a constant.
fn own_addresses(malloc: &Facts) -> Option<Range<u64>> {
    let middle = *malloc.statics.iter().nth(malloc.statics.len() / 2)?;
    let constants = malloc.constants.iter().map(|&constant| constant as u32);
    let near = malloc
        .statics
        .iter()
        .copied()
        .chain(constants)
        .filter(|address| address.abs_diff(middle) < STATE_BYTES)
        .map(u64::from);
    Some(near.clone().min()?..near.max()? + 4)
}

/// Rust's version keeps linking and unlinking in functions of their own.
fn bin_helpers(facts: &[Facts], malloc: u32) -> BTreeSet<u32> {
    let state = &facts[malloc as usize].statics;
    let is_helper = |helper: &Facts| {
        matches!(helper.signature, Some((_, 0))) && !helper.statics.is_disjoint(state)
    };
    facts[malloc as usize]
        .calls
        .iter()
        .map(|call| call.0)
        .filter(|&callee| is_helper(&facts[callee as usize]))
        .collect()
}

/// An inner function that takes a chunk, and not a block as `free` does.
fn is_chunk_helper(facts: &[Facts], inner: &BTreeSet<u32>, function: u32) -> bool {
    inner.contains(&function) && facts[function as usize].block.is_none()
}

/// It checks the product for overflow, and the block's header to see whether it needs clearing.
fn is_calloc(function: &Facts, malloc: u32) -> bool {
    let asks_for_product = |(callee, arguments): &(u32, Vec<Value>)| {
        *callee == malloc && !matches!(arguments[..], [Value::Parameter(..)])
    };
    function.instructions <= LONGEST_CALLOC
        && function.multiplies
        && function.has_any(&[65535, 65536])
        && function.has_any(&[3])
        && function.calls.iter().any(asks_for_product)
}
