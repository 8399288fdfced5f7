//! AssemblyScript. The collector runs inside `__new`, so its frees count however deep they are.
//!
//! Addresses are those that `__alloc` returns. An object starts 16 bytes later, and a block 4 bytes earlier.

use super::{Candidate, Toolchain};
use crate::instrument::role::{Operation, Role};

pub const ASSEMBLYSCRIPT: Toolchain = Toolchain {
    name: "AssemblyScript",
    recognise,
    is_inner: |name| name == "~lib/rt/tlsf/prepareBlock",
    debug_build: "pass --debug --sourceMap to asc",
};

pub const FROM_OBJECT: i32 = -16;
pub const FROM_BLOCK: i32 = 4;

fn recognise(
    &Candidate {
        name,
        parameters,
        layout,
    }: &Candidate,
) -> Option<Role> {
    let function = if name == "__new" {
        name
    } else {
        name.strip_prefix("~lib/rt/")?.split_once('/')?.1
    };
    let role = |operation: Operation, bias| Role {
        bias,
        counts_nested: !operation.allocates(),
        ..operation.into()
    };
    // The optimiser inlines a function that has one caller, and takes out the root when it is constant.
    let has = |wanted| {
        layout.defined_functions().any(|function| {
            layout
                .name(function)
                .and_then(|name| name.strip_prefix("~lib/rt/tlsf/"))
                == Some(wanted)
        })
    };
    Some(match (function, parameters) {
        ("__new", 1 | 2) => Role {
            is_collected: !name.contains("/stub/"),
            ..role(Operation::allocate(0), FROM_OBJECT)
        },
        ("__alloc", 1) => role(Operation::allocate(0), 0),
        ("__realloc", 2) => role(Operation::Reallocate { old: 0, size: 1 }, 0),
        ("__free", 1) => role(Operation::Free { address: 0 }, 0),
        ("allocateBlock", 1 | 2) => role(Operation::allocate(parameters - 1), FROM_BLOCK),
        ("moveBlock", 2 | 3) => role(
            Operation::Reallocate {
                old: parameters - 2,
                size: parameters - 1,
            },
            FROM_BLOCK,
        ),
        ("prepareSize", 1) => Operation::NoteSize { size: 0 }.into(),
        ("prepareBlock", 2 | 3) if has("prepareSize") => role(
            Operation::ResizeAsNoted {
                address: parameters - 2,
            },
            FROM_BLOCK,
        ),
        ("insertBlock", 2) if !has("__free") => {
            role(Operation::FreeIfLive { address: 1 }, FROM_BLOCK)
        }
        _ => return None,
    })
}
