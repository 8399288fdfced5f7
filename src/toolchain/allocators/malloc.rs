//! The functions of C's `malloc` family, by name.

use crate::toolchain::interface::{Candidate, Operation, Role};

/// The role of a function whose name is a standard one after any of `prefixes`.
pub fn role_with_prefix(candidate: &Candidate, prefixes: &[&str]) -> Option<Role> {
    prefixes
        .iter()
        .filter_map(|prefix| candidate.name.strip_prefix(prefix))
        .find_map(|name| operation(name, candidate.parameters))
        .map(Role::from)
}

fn operation(name: &str, parameters: usize) -> Option<Operation> {
    match (name, parameters) {
        ("malloc" | "valloc", 1) => Some(Operation::allocate(0)),
        ("aligned_alloc" | "memalign", 2) => Some(Operation::allocate(1)),
        ("calloc", 2) => Some(Operation::Allocate {
            count: Some(0),
            size: 1,
        }),
        ("posix_memalign", 3) => Some(Operation::AllocateInto { out: 0, size: 2 }),
        ("realloc", 2) => Some(Operation::reallocate(0, 1)),
        ("free", 1) => Some(Operation::Free { address: 0 }),
        _ => None,
    }
}
