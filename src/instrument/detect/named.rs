//! Finds the functions that the user has named with `--allocator`.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use wasmparser::ValType;

use super::allocator::Allocator;
use crate::diagnostic::UnseenFrees;
use crate::instrument::named_allocator::NamedAllocator;
use crate::module::{FunctionIndex, Layout};
use crate::symbols::demangle;
use crate::toolchain::Operation;

const MOST_SUGGESTIONS: usize = 5;

/// An allocator of just the named functions. Fails if they conflict, or if none allocates.
pub fn alone(layout: &Layout, all_named: &[NamedAllocator]) -> Result<Allocator> {
    let functions = resolve_all(layout, all_named)?;
    let mut allocator = Allocator {
        is_named_by_user: true,
        ..Allocator::found_by("--allocator")
    };
    let has_reset = all_named.iter().any(is_reset);
    for (function, named) in functions {
        allocator.hooks.insert(function, named.operation.into());
        if has_reset {
            allocator.arena_hooks.insert(function, named.arena);
        }
    }
    ensure!(
        allocator.allocates(),
        "--allocator names nothing that allocates; add --allocator malloc=FUNCTION"
    );
    allocator.note_if_free_is_missing();
    Ok(allocator)
}

/// Adds the named functions to an allocator that was found, as an arena's above it.
pub fn above(
    mut found: Allocator,
    layout: &Layout,
    all_named: &[NamedAllocator],
) -> Result<Allocator> {
    for (function, named) in resolve_all(layout, all_named)? {
        found.hooks.insert(function, named.operation.into());
        found.arena_hooks.insert(function, named.arena);
        found.checkpoints.remove(&function);
        found.wrappers.remove(&function);
        let frees = matches!(named.operation, Operation::Free { .. });
        if frees && found.frees_unseen == Some(UnseenFrees::NoFreeFunction) {
            found.frees_unseen = None;
        }
    }
    Ok(found)
}

fn is_reset(named: &NamedAllocator) -> bool {
    named.operation == Operation::Reset
}

/// Fails if a function has two roles, or if a reset could not tell which blocks are its arena's.
fn resolve_all<'n>(
    layout: &Layout,
    all_named: &'n [NamedAllocator],
) -> Result<BTreeMap<FunctionIndex, &'n NamedAllocator>> {
    let mut functions = BTreeMap::new();
    for named in all_named {
        for function in resolve(named, layout)? {
            let earlier = functions.insert(function, named);
            if earlier.is_some_and(|earlier| earlier.operation != named.operation) {
                bail!("--allocator gives function {function} two roles; keep one of them");
            }
        }
    }
    for reset in all_named.iter().filter(|named| is_reset(named)) {
        let mut givers = all_named.iter().filter(|named| named.operation.allocates());
        if let Some(giver) = givers.find(|giver| giver.arena.is_some() != reset.arena.is_some()) {
            bail!(
                "--allocator {} and {}: only one says which arena it works on; call that \
                 parameter arena in both, as in malloc=take(arena, size) and reset=clear(arena)",
                giver.text,
                reset.text
            );
        }
    }
    Ok(functions)
}

/// The functions that have the name and fit the role. Fails if there is none.
pub fn resolve(named: &NamedAllocator, layout: &Layout) -> Result<Vec<FunctionIndex>> {
    let text = &named.text;
    let mut functions = functions_called(&named.function, layout);
    let Some(&first) = functions.first() else {
        let hint = hint_for_unknown(&named.function, layout);
        bail!("--allocator {text}: the module has no such function; {hint}");
    };
    ensure!(
        layout.body(first).is_some(),
        "--allocator {text}: that function is imported; name one that the module defines"
    );
    functions.retain(|&function| {
        layout.signature(function).is_some_and(|signature| {
            let is_integer = |at| matches!(signature.params()[at], ValType::I32 | ValType::I64);
            signature.params().len() == named.parameter_count
                && named.operation.fits(signature)
                && named.arena.is_none_or(is_integer)
        })
    });
    let signature = layout.signature(first).context("the module is not valid")?;
    ensure!(
        !functions.is_empty(),
        "--allocator {text}: that function takes ({}) and returns ({}), which does not fit; \
         spell out every parameter, as in malloc=take(_, size), free=give(_, ptr) or \
         reset=clear(arena)",
        type_list(signature.params()),
        type_list(signature.results())
    );
    Ok(functions)
}

/// `wanted` is tried as a name, then as an export, then as an index.
fn functions_called(wanted: &str, layout: &Layout) -> Vec<FunctionIndex> {
    let by_name: Vec<_> = layout
        .functions()
        .filter(|&function| {
            layout
                .name(function)
                .is_some_and(|symbol| is_spelling_of(wanted, symbol))
        })
        .collect();
    if !by_name.is_empty() {
        return by_name;
    }
    if let Some(exported) = layout.export(wanted) {
        return vec![exported];
    }
    match wanted.parse() {
        Ok(index) if index < layout.function_count() => vec![FunctionIndex(index)],
        _ => Vec::new(),
    }
}

/// A name may be typed mangled, readable, or readable without its list of parameters.
fn is_spelling_of(typed: &str, symbol: &str) -> bool {
    let readable = demangle(symbol);
    let without_parameters = readable.split_once('(').map(|(name, _)| name);
    typed == symbol || typed == readable || Some(typed) == without_parameters
}

fn hint_for_unknown(wanted: &str, layout: &Layout) -> String {
    let similar: Vec<_> = layout
        .named_functions()
        .map(|(_, symbol)| demangle(symbol))
        .filter(|name| name.contains(wanted))
        .take(MOST_SUGGESTIONS)
        .collect();
    if similar.is_empty() {
        let count = layout.function_count();
        format!("give a function's name, an export's, or an index below {count}")
    } else {
        format!("did you mean {}?", similar.join(" or "))
    }
}

fn type_list(types: &[ValType]) -> String {
    let names: Vec<_> = types.iter().map(ValType::to_string).collect();
    names.join(", ")
}
