//! The small functions that only pass a size on to the allocator. In a module without names, they
//! would otherwise be charged with all that the program allocates.

use std::collections::BTreeSet;

use crate::module::FunctionIndex;
use crate::toolchain::{Facts, ModuleFacts, Returns};

// In instructions.
const LONGEST_WRAPPER: usize = 100;
/// A function that returns nothing is a wrapper only if it does no more than pass its arguments on.
const LONGEST_FORWARDER: usize = 5;

const MOST_CALLS: usize = 4;
/// How many wrappers may stand between the program and a hook.
const MOST_LAYERS: usize = 5;

/// The `forwarders` that a trial has found, and the functions that wrap one of those, a hook or
/// another such wrapper.
pub fn find<'a>(
    facts: &ModuleFacts,
    hooks: impl Iterator<Item = &'a FunctionIndex>,
    forwarders: impl Iterator<Item = &'a FunctionIndex>,
) -> BTreeSet<FunctionIndex> {
    let mut wrappers: BTreeSet<_> = forwarders.copied().collect();
    let mut targets: BTreeSet<_> = hooks.copied().collect();
    targets.extend(&wrappers);
    for _ in 0..MOST_LAYERS {
        wrappers.extend(facts.all_that(|function| wraps(function, &targets)));
        targets.extend(&wrappers);
    }
    wrappers
}

/// Whether a function is small, and calls one of `targets` with nothing but its own parameters.
fn wraps(function: &Facts, targets: &BTreeSet<FunctionIndex>) -> bool {
    let longest = match function.signature.map(|signature| signature.returns) {
        Some(Returns::Value) => LONGEST_WRAPPER,
        Some(Returns::Nothing) => LONGEST_FORWARDER,
        None => return false,
    };
    function.instructions <= longest
        && function.calls.len() <= MOST_CALLS
        && function.calls.iter().any(|call| {
            targets.contains(&call.callee)
                && call.arguments.iter().all(|value| value.is_parameter())
        })
}
