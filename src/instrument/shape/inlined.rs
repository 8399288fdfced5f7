//! The traces of an allocator that was inlined into the program.
//!
//! A compiler inlines Rust's shim, or a program's own small `malloc`, into the code that lies beside it. A
//! name that remains does not show that all calls go through it.

use std::collections::{BTreeMap, BTreeSet};

use super::facts::Facts;
use crate::instrument::role::Role;
use crate::instrument::toolchains::rust;
use crate::module::Layout;

/// How many calls deep a known allocator is looked for behind a hook.
const LAYERS: usize = 4;

/// The functions that do the work of such an allocator function, if there is no other hook behind it: those
/// that update the same statics, and those that Rust's shim calls for a block.
pub fn inner_functions(
    layout: &Layout,
    facts: &[Facts],
    hooks: &BTreeMap<u32, Role>,
) -> BTreeSet<u32> {
    let mut inner = BTreeSet::new();
    let mut state = BTreeSet::<u32>::new();
    for (&hook, role) in hooks {
        let name = layout.name(hook).unwrap_or_default();
        let is_rust = rust::is_own_allocator(name);
        if !(is_rust || name == "malloc")
            || !role.operation.allocates()
            || leads_to_hook(facts, hooks, hook)
        {
            continue;
        }
        // A panic has statics too, but returns nothing.
        let works = |callee: &u32| {
            is_rust
                && matches!(facts[*callee as usize].signature, Some((_, 1)))
                && !facts[*callee as usize].statics.is_empty()
        };
        let helpers: Vec<_> = facts[hook as usize]
            .calls
            .iter()
            .map(|call| call.0)
            .filter(works)
            .collect();
        state.extend(
            helpers
                .iter()
                .chain([&hook])
                .flat_map(|&function| facts[function as usize].updated()),
        );
        inner.extend(helpers);
    }
    inner.extend(
        (0..)
            .zip(facts)
            .filter(|(_, facts)| facts.updated().any(|address| state.contains(address)))
            .map(|(function, _)| function),
    );
    inner
}

fn leads_to_hook(facts: &[Facts], hooks: &BTreeMap<u32, Role>, start: u32) -> bool {
    let callees = |functions: &BTreeSet<u32>| {
        let calls = functions
            .iter()
            .flat_map(|&function| &facts[function as usize].calls)
            .map(|call| call.0);
        Some(
            calls
                .filter(|&callee| matches!(facts[callee as usize].signature, Some((_, 1))))
                .collect(),
        )
    };
    std::iter::successors(Some([start].into()), callees)
        .skip(1)
        .take(LAYERS)
        .flatten()
        .any(|callee| hooks.contains_key(&callee))
}

/// Whether Rust code allocates, yet none of it calls a hook. The hooks are then the C library's alone.
pub fn is_gone(layout: &Layout, facts: &[Facts], hooks: &BTreeMap<u32, Role>) -> bool {
    let named = || {
        layout
            .defined_functions()
            .filter_map(|function| Some((function, layout.name(function)?)))
    };
    let reaches_hook = |(function, name): (u32, &str)| {
        let calls_hook = || {
            facts[function as usize].calls.iter().any(|call| {
                hooks
                    .get(&call.0)
                    .is_some_and(|role| role.operation.allocates())
            })
        };
        rust::is_rust(name) && (hooks.contains_key(&function) || calls_hook())
    };
    named().any(|(_, name)| rust::handles_failed_allocations(name)) && !named().any(reaches_hook)
}
