//! The shape of Doug Lea's malloc, as in wasi-libc, Emscripten and Rust's `dlmalloc` crate.
//!
//! `malloc` is found first, by the constants of its search through the bins. The functions that
//! store to the same statics are the allocator's inner ones. Each other role then follows from a
//! function's signature, from whether it calls `malloc`, and from how it treats its parameters.
//!
//! A *block* is what the program gets. A *chunk* is a block with its header.

use std::collections::BTreeSet;
use std::ops::Range;

use crate::module::FunctionIndex;
use crate::toolchain::interface::{Call, Facts, ModuleFacts, Operation, Returns, Shape, Value};

/// The largest small request and the one after it, for blocks aligned to 8 bytes and to 16.
const SMALL_REQUEST: &[i32] = &[244, 245, 236, 237];
/// Rotated to clear one bit in the map of bins.
const ALL_BUT_LOWEST_BIT: i32 = -2;
/// Part of the arithmetic that finds a tree bin in versions that do not count zeros.
const TREE_INDEX_CONSTANT: i32 = 1_048_320;
/// `EINVAL` in WASI's numbering and in Linux's.
const INVALID_ARGUMENT: &[i32] = &[28, 22];
/// `calloc` checks its product for overflow only if a factor is this large.
const LARGE_FACTOR: &[i32] = &[65535, 65536];
/// The bits of a header that tell `calloc` whether the block needs clearing.
const IN_USE_BITS: i32 = 3;
/// No part of the allocator's state is this far from another.
const STATE_BYTES: u32 = 512;
const WORD_BYTES: u64 = 4;

// In instructions.
const SHORTEST_MALLOC: usize = 700;
const LONGEST_CALLOC: usize = 80;
/// A longer function has an allocator's code inlined into the program's.
const LONGEST_ROLE: usize = 1600;

/// None unless exactly one function looks like `malloc`.
pub fn recognise(facts: &ModuleFacts) -> Option<Shape> {
    let malloc = facts.only(is_malloc)?;
    let dlmalloc = Dlmalloc {
        facts,
        malloc,
        inner: inner_functions(facts, malloc),
    };
    let added_to_size = facts[malloc].added_before_comparing(SMALL_REQUEST);
    let mut shape = Shape::around_malloc("dlmalloc", malloc, added_to_size);
    for function in facts.all_that(is_self_contained) {
        if function == malloc {
            continue;
        }
        if dlmalloc.is_free(function) {
            let free = Operation::Free { address: 0 };
            shape.core.insert(function, free.into());
        } else if let Some(operation) = dlmalloc.outer_operation(function) {
            shape.outer.insert(function, operation);
        }
    }
    shape.inner = dlmalloc.inner;
    shape.own_data.chunk_pointers = state_addresses(&facts[malloc]);
    Some(shape)
}

/// `malloc` is long, tells small requests from large ones, clears bits in the map of bins, and
/// works out the index of a tree bin.
fn is_malloc(function: &Facts) -> bool {
    function.has_signature(1..=1, Returns::Value)
        && function.instructions >= SHORTEST_MALLOC
        && function.has_any_constant(SMALL_REQUEST)
        && function.rotates
        && function.has_constant(ALL_BUT_LOWEST_BIT)
        && (function.counts_zeros || function.has_constant(TREE_INDEX_CONSTANT))
}

/// Whether a function can be the allocator's alone, with none of the program's code in it. The
/// allocator needs no stack frame, which would set a global, and calls no function pointer.
fn is_self_contained(function: &Facts) -> bool {
    function.instructions <= LONGEST_ROLE && !function.sets_globals && !function.calls_indirectly
}

/// The functions that change the allocator's state, which is the statics that `malloc` stores to.
fn inner_functions(facts: &ModuleFacts, malloc: FunctionIndex) -> BTreeSet<FunctionIndex> {
    let state = &facts[malloc].stored_statics;
    // One shared address may be just `errno`.
    let sharing_state =
        facts.all_that(|function| function.stored_statics.intersection(state).count() >= 2);
    // Rust's version keeps linking and unlinking in functions of their own.
    let bin_helpers = facts[malloc].callees().filter(|&callee| {
        let helper = &facts[callee];
        helper.has_signature(.., Returns::Nothing) && !helper.stored_statics.is_disjoint(state)
    });
    sharing_state.chain(bin_helpers).collect()
}

/// Where the allocator's state lies. `errno` may be far from the rest, so the middle one of the
/// statics is the one to go by. The bins are indexed, so only their start shows, as a constant.
fn state_addresses(malloc: &Facts) -> Option<Range<u64>> {
    let statics = &malloc.stored_statics;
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

/// What is known of the allocator once `malloc` is found, by which other functions are judged.
struct Dlmalloc<'a> {
    facts: &'a ModuleFacts,
    malloc: FunctionIndex,
    /// The functions that change the allocator's state.
    inner: BTreeSet<FunctionIndex>,
}

impl Dlmalloc<'_> {
    /// `free` takes a block first. Rust's shim passes the size and the alignment after it.
    fn is_free(&self, function: FunctionIndex) -> bool {
        let facts = &self.facts[function];
        self.inner.contains(&function)
            && facts.has_signature(1..=3, Returns::Nothing)
            && facts.block_parameter == Some(0)
            && !facts.calls(self.malloc)
    }

    /// The operation of a function that is built on `malloc`.
    fn outer_operation(&self, function: FunctionIndex) -> Option<Operation> {
        let facts = &self.facts[function];
        if !facts.has_signature(.., Returns::Value) || !facts.calls(self.malloc) {
            return None;
        }
        let parameters = facts.signature?.parameters;
        if !self.reshapes_chunks(function) {
            return self.as_calloc(facts, parameters);
        }
        match facts.block_parameter {
            Some(0) => as_realloc(facts, parameters),
            Some(_) => None,
            None => self.as_aligned_allocation(facts, parameters),
        }
    }

    /// `calloc` is short, checks a product for overflow, and passes that product to `malloc`.
    fn as_calloc(&self, function: &Facts, parameters: usize) -> Option<Operation> {
        let asks_for_product = self
            .calls_to_malloc(function)
            .any(|call| !matches!(call.arguments[..], [Value::Parameter { .. }]));
        let is_calloc = parameters == 2
            && function.block_parameter.is_none()
            && function.instructions <= LONGEST_CALLOC
            && function.multiplies
            && function.has_any_constant(LARGE_FACTOR)
            && function.has_constant(IN_USE_BITS)
            && asks_for_product;
        is_calloc.then_some(Operation::Allocate {
            count: Some(0),
            size: 1,
        })
    }

    /// A function that reshapes chunks and takes no block is `memalign` or `posix_memalign`.
    fn as_aligned_allocation(&self, function: &Facts, parameters: usize) -> Option<Operation> {
        match parameters {
            2 => Some(Operation::allocate(self.memalign_size_position(function))),
            3 if is_posix_memalign(function) => Some(Operation::AllocateInto { out: 0, size: 2 }),
            _ => None,
        }
    }

    /// Whether a function splits or joins chunks, itself or through a helper that takes a chunk.
    fn reshapes_chunks(&self, function: FunctionIndex) -> bool {
        let takes_chunk = |callee| {
            callee != self.malloc
                && self.inner.contains(&callee)
                && self.facts[callee].block_parameter.is_none()
        };
        self.inner.contains(&function) || self.facts[function].callees().any(takes_chunk)
    }

    /// Which parameter of `memalign` is the size. C has it second. Rust's shim has it first, and
    /// shows that by passing it on to `malloc` when the alignment is small.
    fn memalign_size_position(&self, function: &Facts) -> usize {
        let forwarded = self
            .calls_to_malloc(function)
            .find_map(Call::forwarded_parameter);
        function.size_parameter.or(forwarded).unwrap_or(1)
    }

    fn calls_to_malloc<'f>(&self, function: &'f Facts) -> impl Iterator<Item = &'f Call> {
        function
            .calls
            .iter()
            .filter(|call| call.callee == self.malloc)
    }
}

/// A function that reshapes chunks and takes a block first is `realloc`, if it takes a size last.
fn as_realloc(function: &Facts, parameters: usize) -> Option<Operation> {
    if !(2..=4).contains(&parameters) {
        return None;
    }
    let last = parameters - 1;
    let takes_size_last = match function.size_parameter {
        Some(position) => position == last,
        // With no size to be seen, only the four parameters of Rust's shim are taken on trust.
        None => parameters == 4,
    };
    takes_size_last.then_some(Operation::Reallocate { old: 0, size: last })
}

/// `posix_memalign` takes its size third, and returns `EINVAL` for a bad alignment.
fn is_posix_memalign(function: &Facts) -> bool {
    function.size_parameter == Some(2) && function.has_any_constant(INVALID_ARGUMENT)
}
