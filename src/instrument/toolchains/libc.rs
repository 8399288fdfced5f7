//! C and C++. Every `operator new` ends in one of these.

use super::{Candidate, Toolchain};
use crate::instrument::role::{Operation, Role};

pub const LIBC: Toolchain = Toolchain {
    name: "C or C++",
    recognise,
    is_inner: |_| false,
    debug_build: "pass -g to clang, and do not strip",
};

/// One function can have several symbols, and the name section keeps whichever the linker met first.
fn recognise(candidate: &Candidate) -> Option<Role> {
    match (candidate.name, candidate.parameters) {
        ("internal_memalign", 2) => Some(Operation::allocate(1).into()),
        _ => with_prefix(candidate, &["", "dl", "__libc_"]),
    }
}

pub fn with_prefix(candidate: &Candidate, prefixes: &[&str]) -> Option<Role> {
    let operation = prefixes.iter().find_map(|&prefix| {
        match (candidate.name.strip_prefix(prefix)?, candidate.parameters) {
            ("aligned_alloc" | "memalign", 2) => Some(Operation::allocate(1)),
            ("malloc" | "valloc", 1) => Some(Operation::allocate(0)),
            ("calloc", 2) => Some(Operation::Allocate {
                count: Some(0),
                size: 1,
            }),
            ("posix_memalign", 3) => Some(Operation::AllocateInto { out: 0, size: 2 }),
            ("realloc", 2) => Some(Operation::Reallocate { old: 0, size: 1 }),
            ("free", 1) => Some(Operation::Free { address: 0 }),
            _ => None,
        }
    });
    operation.map(Role::from)
}
