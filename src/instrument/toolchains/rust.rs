//! Rust: the shim in front of the global allocator, and the `dlmalloc` crate that serves it where there
//! is no libc.

use crate::instrument::allocator::Operation;
use crate::symbols::demangle;

pub fn recognise(name: &str, parameters: usize) -> Option<Operation> {
    if !name.contains("alloc") {
        return None;
    }
    let name = demangle(name);
    shim(name.strip_prefix("__rustc::").unwrap_or(&name), parameters).or_else(|| dlmalloc(&name, parameters))
}

fn shim(name: &str, parameters: usize) -> Option<Operation> {
    let method = ["__rust_", "__rdl_", "__rg_"].iter().find_map(|prefix| name.strip_prefix(prefix))?;
    // Link-time optimisation removes parameters that are constant or unused, which the alignment and the
    // old size often are. The order of the rest stays.
    match (method, parameters) {
        ("alloc" | "alloc_zeroed", 2) => Some(Operation::allocate(0)),
        ("realloc", 2..=4) => Some(Operation::Reallocate { old: 0, size: parameters - 1 }),
        ("dealloc", 1..=3) => Some(Operation::Free { address: 0 }),
        _ => None,
    }
}

/// These methods may or may not have kept `self`, so their parameters are counted from the end.
fn dlmalloc(name: &str, parameters: usize) -> Option<Operation> {
    let (_, method) = name.trim_start_matches('<').strip_prefix("dlmalloc::dlmalloc::Dlmalloc")?.rsplit_once("::")?;
    match (method, parameters) {
        ("malloc", 1 | 2) | ("memalign", 2 | 3) => Some(Operation::allocate(parameters - 1)),
        ("realloc", 2 | 3) => Some(Operation::Reallocate { old: parameters - 2, size: parameters - 1 }),
        ("free", 1 | 2) => Some(Operation::Free { address: parameters - 1 }),
        _ => None,
    }
}
