//! Rust: the shim in front of the global allocator, and the allocators that inlining can expose behind it.

use super::{Candidate, Toolchain};
use crate::instrument::role::{Operation, Role};
use crate::symbols::demangle;

pub const RUST: Toolchain = Toolchain {
    name: "Rust",
    recognise,
    is_inner,
    debug_build: "set debug = true and strip = false in the Cargo profile",
};

fn recognise(
    &Candidate {
        name, parameters, ..
    }: &Candidate,
) -> Option<Role> {
    if !name.contains("alloc") && !name.contains("talc") {
        return None;
    }
    let name = demangle(name);
    let operation = shim(name.strip_prefix("__rustc::").unwrap_or(&name), parameters);
    operation
        .or_else(|| dlmalloc(&name, parameters))
        .or_else(|| talc(&name, parameters))
        .map(Role::from)
}

pub fn is_rust(name: &str) -> bool {
    rustc_demangle::try_demangle(name).is_ok() || name.contains("::") || name.starts_with("__rust_")
}

/// Only a program that allocates has this function.
pub fn handles_failed_allocations(name: &str) -> bool {
    name.contains("handle_alloc_error")
}

/// Whether this is the shim or an allocator that only Rust has. dlmalloc is known by its shape.
pub fn is_own_allocator(name: &str) -> bool {
    name.contains("__rust_") || name.contains("talc")
}

fn method_of<'a>(name: &'a str, owner: &str) -> Option<&'a str> {
    Some(
        name.trim_start_matches('<')
            .strip_prefix(owner)?
            .rsplit_once("::")?
            .1,
    )
}

/// Growing in place is all that is left of a realloc that was inlined.
fn is_inner(name: &str) -> bool {
    name.contains("talc")
        && matches!(
            method_of(&demangle(name), "talc::talc::Talc"),
            Some("grow" | "grow_in_place" | "shrink")
        )
}

/// A layout is passed as its alignment and then its size. `free` has no use for the alignment.
fn talc(name: &str, parameters: usize) -> Option<Operation> {
    match (method_of(name, "talc::talc::Talc")?, parameters) {
        ("malloc", 2 | 3) => Some(Operation::allocate(parameters - 1)),
        ("free", 2) => Some(Operation::Free { address: 0 }),
        ("free", 3 | 4) => Some(Operation::Free { address: 1 }),
        _ => None,
    }
}

fn shim(name: &str, parameters: usize) -> Option<Operation> {
    let method = ["__rust_", "__rdl_", "__rg_"]
        .iter()
        .find_map(|prefix| name.strip_prefix(prefix))?;
    // Link-time optimisation removes parameters that are constant or unused, which the alignment and the
    // old size often are. The order of the rest stays.
    match (method, parameters) {
        ("alloc" | "alloc_zeroed", 2) => Some(Operation::allocate(0)),
        ("realloc", 2..=4) => Some(Operation::Reallocate {
            old: 0,
            size: parameters - 1,
        }),
        ("dealloc", 1..=3) => Some(Operation::Free { address: 0 }),
        _ => None,
    }
}

/// These methods may or may not have kept `self`, so their parameters are counted from the end.
fn dlmalloc(name: &str, parameters: usize) -> Option<Operation> {
    match (method_of(name, "dlmalloc::dlmalloc::Dlmalloc")?, parameters) {
        ("malloc", 1 | 2) | ("memalign", 2 | 3) => Some(Operation::allocate(parameters - 1)),
        ("realloc", 2 | 3) => Some(Operation::Reallocate {
            old: parameters - 2,
            size: parameters - 1,
        }),
        ("free", 1 | 2) => Some(Operation::Free {
            address: parameters - 1,
        }),
        _ => None,
    }
}
