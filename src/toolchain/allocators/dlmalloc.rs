//! The shape of Doug Lea's malloc, as in wasi-libc, Emscripten and Rust's `dlmalloc` crate.
//!
//! A trial finds its functions. The shape tells what a trial cannot: whether a function that it was
//! inlined into adds to the size, and where it keeps the pointers that a leak scan must pass over.

use std::collections::BTreeSet;
use std::ops::Range;

use crate::toolchain::interface::{AllocatorData, Facts, KnownMalloc, Place};

/// The largest small request and the one after it, for blocks aligned to 8 bytes and to 16.
const SMALL_REQUEST: &[i32] = &[244, 245, 236, 237];
/// Rotated to clear one bit in the map of bins.
const ALL_BUT_LOWEST_BIT: i32 = -2;
/// Part of the arithmetic that finds a tree bin in versions that do not count zeros.
const TREE_INDEX_CONSTANT: i32 = 1_048_320;
/// No part of the allocator's state is this far from another.
const STATE_BYTES: u32 = 512;
const WORD_BYTES: u64 = 4;
/// In instructions.
const SHORTEST_MALLOC: usize = 700;

/// None unless the function holds the code of dlmalloc's `malloc`.
pub fn recognise(function: &Facts) -> Option<KnownMalloc> {
    is_malloc(function).then(|| KnownMalloc {
        name: "dlmalloc",
        added_to_size: function.added_before_comparing(SMALL_REQUEST),
        own_data: AllocatorData {
            chunk_pointers: state_addresses(function),
            table_bytes: 0,
        },
    })
}

/// `malloc` is long, tells small requests from large ones, clears bits in the map of bins, and
/// works out the index of a tree bin.
fn is_malloc(function: &Facts) -> bool {
    function.instructions >= SHORTEST_MALLOC
        && function.has_any_constant(SMALL_REQUEST)
        && function.rotates
        && function.has_constant(ALL_BUT_LOWEST_BIT)
        && (function.counts_zeros || function.has_constant(TREE_INDEX_CONSTANT))
}

/// Where the allocator's state lies. `errno` may be far from the rest, so the middle one of the
/// statics is the one to go by. The bins are indexed, so only their start shows, as a constant.
fn state_addresses(malloc: &Facts) -> Option<Range<u64>> {
    let statics: BTreeSet<u32> = malloc
        .stored_places()
        .filter_map(|place| match place {
            Place::Static(address) | Place::Table(address) => Some(address),
            Place::Global(_) => None,
        })
        .collect();
    let middle = *statics.iter().nth(statics.len() / 2)?;
    let constants = malloc.constants.iter().map(|&constant| constant as u32);
    let near = statics
        .iter()
        .copied()
        .chain(constants)
        .filter(|address| address.abs_diff(middle) < STATE_BYTES)
        .map(u64::from);
    Some(near.clone().min()?..near.max()? + WORD_BYTES)
}
