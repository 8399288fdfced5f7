//! The shim in front of Rust's global allocator, and the allocators that inlining can expose
//! behind it.

use std::collections::BTreeMap;

use super::build::uses_collections;
use super::names::{looks_like_rust, readable};
use crate::module::{FunctionIndex, Layout, OriginalOffset};
use crate::toolchain::interface::{
    Call, Candidate, Facts, FoundAllocator, ModuleFacts, Operation, Returns, Role,
};

const SHIM_PREFIXES: [&str; 3] = ["__rust_", "__rdl_", "__rg_"];
const DLMALLOC: &str = "dlmalloc::dlmalloc::Dlmalloc";
const TALC_4: &str = "talc::talc::Talc";
const TALC_5: &str = "talc::base::Talc";

/// What a function does, if its name is that of the shim, of dlmalloc or of talc.
pub fn operation(candidate: &Candidate) -> Option<Operation> {
    // Demangling is slow, and this spares it for most functions.
    if !candidate.name.contains("alloc") && !candidate.name.contains("talc") {
        return None;
    }
    let name = readable(candidate.name);
    shim_operation(&name, candidate.parameters)
        .or_else(|| dlmalloc_operation(&name, candidate.parameters))
        .or_else(|| talc_operation(&name, candidate.parameters))
}

/// Link-time optimisation removes parameters that are constant or unused, which the alignment and
/// the old size often are. The order of the rest stays.
fn shim_operation(name: &str, parameters: usize) -> Option<Operation> {
    let name = name.strip_prefix("__rustc::").unwrap_or(name);
    let method = SHIM_PREFIXES
        .iter()
        .find_map(|prefix| name.strip_prefix(prefix))?;
    match (method, parameters) {
        ("alloc" | "alloc_zeroed", 2) => Some(Operation::allocate(0)),
        ("realloc", 2..=4) => Some(Operation::reallocate(0, parameters - 1)),
        ("dealloc", 1..=3) => Some(Operation::Free { address: 0 }),
        _ => None,
    }
}

/// The methods may or may not have kept `self`, so their parameters are counted from the end.
fn dlmalloc_operation(name: &str, parameters: usize) -> Option<Operation> {
    match (method_of(name, DLMALLOC)?, parameters) {
        ("malloc", 1 | 2) | ("memalign", 2 | 3) => Some(Operation::allocate(parameters - 1)),
        ("realloc", 2 | 3) => Some(Operation::reallocate(parameters - 2, parameters - 1)),
        ("free", 1 | 2) => Some(Operation::Free {
            address: parameters - 1,
        }),
        _ => None,
    }
}

/// A layout is passed as its alignment and then its size. `free` has no use for the alignment.
fn talc_operation(name: &str, parameters: usize) -> Option<Operation> {
    let method = method_of(name, TALC_4).or_else(|| method_of(name, TALC_5))?;
    match (method, parameters) {
        ("malloc" | "allocate", 2 | 3) => Some(Operation::allocate(parameters - 1)),
        ("free" | "deallocate", 2) => Some(Operation::Free { address: 0 }),
        ("free" | "deallocate", 4) => Some(Operation::Free { address: 1 }),
        _ => None,
    }
}

/// The last part of `name`, if that is a method of the type `owner`.
fn method_of<'a>(name: &'a str, owner: &str) -> Option<&'a str> {
    let after_owner = name.trim_start_matches('<').strip_prefix(owner)?;
    let (_, method) = after_owner.rsplit_once("::")?;
    Some(method)
}

/// Whether a function is one whose inlined copies are looked for. dlmalloc is left out, since a
/// trial always finds it.
pub fn is_shim_or_talc(symbol: &str) -> bool {
    symbol.contains("__rust_") || symbol.contains("talc")
}

/// Every vector grows through `finish_grow`, which reports a failure and never panics. So it is the
/// function that takes several parameters, allocates and then frees, and calls nothing else that
/// calls on.
pub fn frees_in_finish_grow(found: &FoundAllocator) -> Vec<OriginalOffset> {
    let word_of = |call: &Call| {
        found
            .hooks
            .get(&call.callee)
            .map(|role| role.operation.word())
    };
    let is_plain = |call: &Call| match word_of(call) {
        Some(word) => word != "realloc",
        None => found.facts[call.callee].calls.is_empty(),
    };
    let mut frees = Vec::new();
    for (function, facts) in found.facts.iter() {
        let may_be_finish_grow = match found.layout.name(function) {
            Some(symbol) => symbol.contains("finish_grow"),
            None => facts.has_signature(3.., Returns::Nothing) && facts.calls.iter().all(is_plain),
        };
        if may_be_finish_grow
            && !facts
                .calls
                .iter()
                .any(|call| word_of(call) == Some("realloc"))
        {
            let calls = facts.calls.iter();
            let from_allocation = calls.skip_while(|call| word_of(call) != Some("malloc"));
            let freeing = from_allocation.filter(|call| word_of(call) == Some("free"));
            frees.extend(freeing.map(|call| call.offset));
        }
    }
    frees
}

/// Whether the global allocator's `dealloc` is empty, or is gone though no well-known allocator
/// lies behind `alloc`. Such a one would be gone only if the program never freed.
pub fn takes_nothing_back(found: &FoundAllocator) -> bool {
    let name_of = |function| readable(found.layout.name(function).unwrap_or_default()).to_string();
    let is_rusts = |function| found.layout.name(function).is_some_and(looks_like_rust);
    let (mut allocating, mut freeing) = (Vec::new(), Vec::new());
    for (&function, role) in found.hooks.iter().filter(|&(&it, _)| is_rusts(it)) {
        match role.operation {
            Operation::Free { .. } => freeing.push(&found.facts[function]),
            Operation::Allocate { .. } => allocating.push(function),
            _ => {}
        }
    }
    if !freeing.is_empty() {
        let is_empty = |free: &&Facts| {
            free.calls.is_empty()
                && !free.calls_indirectly
                && !free.stores
                && free.accesses.is_empty()
        };
        return freeing.iter().all(is_empty);
    }
    let is_well_known = |&function: &FunctionIndex| {
        let name = name_of(function);
        let is_from_c = found.hooks.contains_key(&function) && !is_rusts(function);
        is_from_c || name.contains("dlmalloc") || name.contains("talc")
    };
    let gives_value = |callee| found.facts[callee].has_signature(.., Returns::Value);
    let behind = found.facts.reach(allocating, gives_value);
    !behind.is_empty() && !behind.iter().any(is_well_known)
}

/// Whether Rust code allocates, yet none of it calls a hook. The hooks are then the C library's.
pub fn is_inlined_away(
    layout: &Layout,
    facts: &ModuleFacts,
    hooks: &BTreeMap<FunctionIndex, Role>,
) -> bool {
    if !layout.has_names() {
        let has_allocating_hook = hooks.values().any(|role| role.operation.allocates());
        return !has_allocating_hook && uses_collections(layout);
    }
    // Only a program that allocates has this function.
    let allocates = layout
        .named_functions()
        .any(|(_, symbol)| symbol.contains("handle_alloc_error"));
    if !allocates {
        return false;
    }
    let rust_reaches_hook = layout
        .named_functions()
        .any(|(function, symbol)| looks_like_rust(symbol) && reaches_hook(function, facts, hooks));
    !rust_reaches_hook
}

/// Whether a function is a hook, or directly calls one that allocates.
fn reaches_hook(
    function: FunctionIndex,
    facts: &ModuleFacts,
    hooks: &BTreeMap<FunctionIndex, Role>,
) -> bool {
    if hooks.contains_key(&function) {
        return true;
    }
    facts[function]
        .callees()
        .filter_map(|callee| hooks.get(&callee))
        .any(|role| role.operation.allocates())
}
