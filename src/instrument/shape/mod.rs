//! Recognises an allocator by its code, for a module that has no names.
//!
//! The marks are the algorithm's own constants and structure, which every compiler keeps. A function that
//! works on the heap but fits no role is listed as inner, so that a call to it from outside is noticed.

mod dlmalloc;
mod facts;
pub mod inlined;
mod tlsf;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::role::{Operation, Role};
pub use facts::gather;
use facts::{Facts, Value};

const LONGEST_WRAPPER: usize = 100;
/// A function that returns nothing is a wrapper only if it does no more than pass its arguments on.
const LONGEST_FORWARDER: usize = 5;
const MOST_WRAPPER_CALLS: usize = 4;
const WRAPPER_LAYERS: usize = 5;

#[derive(Default)]
pub struct Shape {
    pub name: &'static str,
    /// The functions that all else is built on, which are never mistaken.
    pub core: BTreeMap<u32, Role>,
    /// Realloc, aligned allocation and the like.
    pub outer: BTreeMap<u32, Operation>,
    /// All that changes the heap's own state.
    pub inner: BTreeSet<u32>,
    /// Small functions that only pass a size on to the allocator.
    pub wrappers: BTreeSet<u32>,
    /// The addresses near which dlmalloc keeps its pointers to chunks.
    pub state: Option<Range<u64>>,
    /// The size of the allocator's own tables, where they lie just before its first block.
    pub table_bytes: u64,
    /// Whether the size that is asked for could not be followed to where it is used.
    pub size_is_unsure: bool,
}

impl Shape {
    fn around(name: &'static str, malloc: u32, added_to_size: Option<i32>) -> Self {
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

pub fn find(facts: &[Facts]) -> Option<Shape> {
    let mut shape = [dlmalloc::recognise, tlsf::assemblyscript, tlsf::moonbit]
        .iter()
        .find_map(|recognise| recognise(facts))?;
    shape.wrappers = wrappers(facts, &shape);
    Some(shape)
}

/// The only function that passes the test.
fn only(facts: &[Facts], test: impl Fn(&Facts) -> bool) -> Option<u32> {
    let mut found = (0..).zip(facts).filter(|(_, facts)| test(facts));
    found
        .next()
        .filter(|_| found.next().is_none())
        .map(|(function, _)| function)
}

fn wrappers(facts: &[Facts], shape: &Shape) -> BTreeSet<u32> {
    let hooks = shape
        .core
        .iter()
        .map(|(function, role)| (function, &role.operation))
        .chain(&shape.outer);
    let mut known: BTreeSet<_> = hooks.map(|hook| *hook.0).collect();
    let mut wrappers = BTreeSet::new();
    for _ in 0..WRAPPER_LAYERS {
        let passes_on = |(callee, arguments): &(u32, Vec<Value>)| {
            known.contains(callee)
                && arguments
                    .iter()
                    .all(|argument| matches!(argument, Value::Parameter(..)))
        };
        let is_wrapper = |facts: &Facts| {
            facts.instructions <= LONGEST_WRAPPER
                && facts.calls.len() <= MOST_WRAPPER_CALLS
                && facts.signature.is_some_and(|(_, results)| {
                    results == 1 || facts.instructions <= LONGEST_FORWARDER
                })
                && facts.calls.iter().any(passes_on)
        };
        let found: Vec<_> = (0..)
            .zip(facts)
            .filter(|(_, facts)| is_wrapper(facts))
            .map(|(function, _)| function)
            .collect();
        wrappers.extend(&found);
        known.extend(found);
    }
    wrappers
}
