//! The search for an allocator that the user has not named.
//!
//! The names of functions are trusted most, then the shape of their code, then the names of
//! exports, which the module's own code may bypass. A shape also fills the gaps that inlining has
//! left among the names.

use super::allocator::Allocator;
use super::{facts, inlined, wrappers};
use crate::diagnostic::Diagnostic;
use crate::module::{FunctionIndex, Layout};
use crate::toolchain::{self, Candidate, ModuleFacts, Role, Shape};

/// Finds a module's allocator. The result has no hooks if there is none to find.
pub fn search(layout: &Layout) -> Allocator {
    let named = by_names(layout, layout.named_functions(), "their names");
    let facts = facts::gather(layout);
    let mut allocator = match toolchain::find_shape(&facts) {
        Some(shape) if named.allocates() => complete_with_shape(named, shape),
        Some(shape) => by_shape(shape, &facts),
        None if named.allocates() => named,
        None => by_exports(layout),
    };
    inlined::note_inlining(&mut allocator, layout, &facts);
    allocator
        .inner
        .retain(|function| !allocator.hooks.contains_key(function));
    allocator
}

/// The functions among `names` that a toolchain knows. A linker drops `free` when nothing calls it,
/// so its absence among the names means that all stays live.
fn by_names<'a>(
    layout: &Layout,
    names: impl Iterator<Item = (FunctionIndex, &'a str)>,
    means: &'static str,
) -> Allocator {
    let mut allocator = Allocator::found_by(means);
    let mut is_collected = false;
    for (function, name) in names {
        if let Some(role) = role_of(layout, function, name) {
            is_collected |= role.is_collected;
            allocator.hooks.insert(function, role);
        } else if is_internal(name) {
            allocator.inner.insert(function);
        }
    }
    let sees_collector = allocator.hooks.values().any(|role| role.counts_nested);
    if is_collected && !sees_collector {
        allocator.note_collector("the garbage collector");
    }
    allocator
}

fn role_of(layout: &Layout, function: FunctionIndex, name: &str) -> Option<Role> {
    let signature = layout.signature(function)?;
    let candidate = Candidate {
        name,
        parameters: signature.params().len(),
        layout,
    };
    toolchain::ALL
        .iter()
        .find_map(|toolchain| toolchain.allocator_role(&candidate))
        .filter(|role| role.operation.fits(signature))
}

fn is_internal(name: &str) -> bool {
    toolchain::ALL
        .iter()
        .any(|toolchain| toolchain.is_allocator_internal(name))
}

/// Adds the core functions of a shape to an allocator that was found by its names.
fn complete_with_shape(mut allocator: Allocator, shape: Shape) -> Allocator {
    allocator.own_data = shape.own_data;
    // A hook that counts when nested would count again what a named one does.
    if shape.core.values().any(|role| role.counts_nested) {
        return allocator;
    }
    for (function, role) in shape.core {
        allocator.hooks.entry(function).or_insert(role);
    }
    allocator.inner.extend(shape.inner);
    allocator
}

/// The allocator of a module whose names gave none, with a note that it was inferred.
fn by_shape(shape: Shape, facts: &ModuleFacts) -> Allocator {
    let mut hooks = shape.core;
    for (function, operation) in shape.outer {
        hooks.insert(function, operation.into());
    }
    let mut diagnostics = Vec::new();
    if shape.size_is_unsure {
        diagnostics.push(Diagnostic::AllocatorMayChangeSize);
    }
    diagnostics.push(Diagnostic::AllocatorInferred {
        allocator: shape.name.to_owned(),
        functions: hooks
            .iter()
            .map(|(function, role)| (role.operation.word().to_owned(), function.0))
            .collect(),
    });
    let mut allocator = Allocator {
        wrappers: wrappers::find(facts, hooks.keys().copied().collect()),
        hooks,
        inner: shape.inner,
        own_data: shape.own_data,
        diagnostics,
        ..Allocator::found_by("the shape of their code")
    };
    allocator.note_if_free_is_missing();
    allocator
}

/// The last resort: the defined functions that are exported under an allocator's names.
fn by_exports(layout: &Layout) -> Allocator {
    let exports = layout
        .exported_functions
        .iter()
        .map(|export| (export.function, export.name))
        .filter(|&(function, _)| layout.body(function).is_some());
    let mut allocator = by_names(layout, exports, "the names of their exports");
    allocator.note_if_free_is_missing();
    if allocator.allocates() {
        allocator
            .diagnostics
            .push(Diagnostic::AllocatorKnownOnlyByExports);
    }
    allocator
}
