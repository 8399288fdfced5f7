//! Finds the functions that the user has named with `--allocator`.

use anyhow::{Context, Result, bail, ensure};
use wasmparser::ValType;

use super::allocator::Allocator;
use crate::instrument::named_allocator::NamedAllocator;
use crate::module::{FunctionIndex, Layout};
use crate::symbols::demangle;

const MOST_SUGGESTIONS: usize = 5;

/// An allocator of just the named functions. Fails if they conflict, or if none allocates.
pub fn allocator(layout: &Layout, all_named: &[NamedAllocator]) -> Result<Allocator> {
    let mut allocator = Allocator::found_by("--allocator");
    for named in all_named {
        for function in resolve(named, layout)? {
            let earlier = allocator.hooks.insert(function, named.operation.into());
            if earlier.is_some_and(|role| role.operation != named.operation) {
                bail!("--allocator gives function {function} two roles; keep one of them");
            }
        }
    }
    ensure!(
        allocator.allocates(),
        "--allocator names nothing that allocates; add --allocator malloc=FUNCTION"
    );
    allocator.note_if_free_is_missing();
    Ok(allocator)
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
            signature.params().len() == named.parameter_count && named.operation.fits(signature)
        })
    });
    let signature = layout.signature(first).context("the module is not valid")?;
    ensure!(
        !functions.is_empty(),
        "--allocator {text}: that function takes ({}) and returns ({}), which does not fit; \
         spell out every parameter, as in malloc=take(_, size) or free=give(_, ptr)",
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
