//! Zig, where each of the standard library's allocators has the same four functions.
//!
//! Allocators are stacked, and the outermost call is what the program asked for.

use super::{Candidate, Toolchain};
use crate::instrument::role::{Operation, Role};

pub const ZIG: Toolchain = Toolchain {
    name: "Zig",
    recognise,
    is_inner: |_| false,
    debug_build: "build in Debug or ReleaseSafe, with -fno-strip",
};

/// Parameters are counted from the end, since a Debug build adds a hidden first one. The last is always a
/// return address.
fn recognise(
    &Candidate {
        name, parameters, ..
    }: &Candidate,
) -> Option<Role> {
    let (owner, method) = name.strip_prefix("heap.")?.rsplit_once('.')?;
    let owner = owner
        .split('(')
        .next()
        .filter(|_| !owner.contains('(') || owner.ends_with(')'))
        .unwrap_or(owner);
    let operation = match (method, parameters) {
        _ if !owner.ends_with("Allocator") => return None,
        ("alloc", 4 | 5) => Operation::allocate(parameters - 3),
        ("resize", 6 | 7) => Operation::Resize {
            address: parameters - 5,
            old_size: parameters - 4,
            size: parameters - 2,
        },
        ("remap", 6 | 7) => Operation::Reallocate {
            old: parameters - 5,
            size: parameters - 2,
        },
        ("free", 5 | 6) => Operation::FreeRange {
            address: parameters - 4,
            size: parameters - 3,
        },
        _ => return None,
    };
    Some(operation.into())
}
