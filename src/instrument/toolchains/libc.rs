//! C and C++. Every `operator new` ends in one of these.

use crate::instrument::allocator::Operation;

/// One function can have several symbols, and the name section keeps whichever the linker met first.
const PREFIXES: &[&str] = &["", "dl", "__libc_", "emscripten_builtin_", "emmalloc_"];

pub fn recognise(name: &str, parameters: usize) -> Option<Operation> {
    PREFIXES.iter().find_map(|prefix| match (name.strip_prefix(prefix)?, parameters) {
        ("malloc" | "valloc", 1) => Some(Operation::allocate(0)),
        ("calloc", 2) => Some(Operation::Allocate { count: Some(0), size: 1 }),
        ("aligned_alloc" | "memalign", 2) => Some(Operation::allocate(1)),
        ("posix_memalign", 3) => Some(Operation::AllocateInto { out: 0, size: 2 }),
        ("realloc", 2) => Some(Operation::Reallocate { old: 0, size: 1 }),
        ("free", 1) => Some(Operation::Free { address: 0 }),
        _ => None,
    })
}
