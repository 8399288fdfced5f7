//! What each function of AssemblyScript's allocator does.
//!
//! It has three layers, which point to different parts of the same memory. The addresses that are
//! logged are those of `__alloc`. An object of `__new` starts 16 bytes later, and a block of TLSF
//! 4 bytes earlier.

use crate::module::Layout;
use crate::toolchain::allocators::tlsf::LARGEST_BLOCK;
use crate::toolchain::interface::{Candidate, Operation, Role};

// What to add to each layer's addresses.
const FROM_OBJECT: i32 = -16;
const FROM_ALLOC: i32 = 0;
const FROM_BLOCK: i32 = 4;

pub const LARGEST_OBJECT: i32 = LARGEST_BLOCK + FROM_OBJECT;

/// The role of a function that has one of the allocator's names.
pub fn role(candidate: &Candidate) -> Option<Role> {
    let part = runtime_function(candidate.name)?;
    let has_part = |other: &str| has_tlsf_function(candidate.layout, other);
    let role = role_of_part(part, candidate.parameters, has_part)?;
    Some(Role {
        is_collected: role.is_collected && !candidate.name.contains("/stub/"),
        ..role
    })
}

/// The role of the function that the runtime's source calls `part`.
///
/// The optimiser inlines a function that has one caller, so any layer may be missing. It also takes
/// out TLSF's first parameter, the root, when that is constant.
pub fn role_of_part(
    part: &str,
    parameters: usize,
    has_part: impl Fn(&str) -> bool,
) -> Option<Role> {
    let role = match (part, parameters) {
        ("__new", 1 | 2) => Role {
            is_collected: true,
            // The optimiser takes out the class id where all calls pass the same.
            type_number: (parameters == 2).then_some(1),
            ..role_in_layer(Operation::allocate(0), FROM_OBJECT)
        },
        ("__alloc", 1) => role_in_layer(Operation::allocate(0), FROM_ALLOC),
        ("__realloc", 2) => role_in_layer(Operation::reallocate(0, 1), FROM_ALLOC),
        ("__free", 1) => role_in_layer(Operation::Free { address: 0 }, FROM_ALLOC),
        ("allocateBlock", 1 | 2) => role_in_layer(Operation::allocate(parameters - 1), FROM_BLOCK),
        ("moveBlock", 2 | 3) => {
            let old = parameters - 2;
            let size = parameters - 1;
            role_in_layer(Operation::reallocate(old, size), FROM_BLOCK)
        }
        // These two are what is left of a realloc that was inlined and kept its block.
        ("prepareSize", 1) => Operation::NoteSize { size: 0 }.into(),
        ("prepareBlock", 2 | 3) if has_part("prepareSize") => {
            let address = parameters - 2;
            role_in_layer(Operation::ResizeAsNoted { address }, FROM_BLOCK)
        }
        ("insertBlock", 2) if !has_part("__free") => insert_block_role(),
        _ => return None,
    };
    Some(role)
}

/// The last part of a name such as `~lib/rt/itcms/__new`. An export has only that part.
fn runtime_function(name: &str) -> Option<&str> {
    if name == "__new" {
        return Some(name);
    }
    let (_, function) = name.strip_prefix("~lib/rt/")?.split_once('/')?;
    Some(function)
}

fn has_tlsf_function(layout: &Layout, wanted: &str) -> bool {
    layout
        .named_functions()
        .any(|(_, name)| name.strip_prefix("~lib/rt/tlsf/") == Some(wanted))
}

/// The role of a function whose addresses are `bias` bytes before the logged ones. The collector
/// runs inside `__new`, so frees count however deep they are.
fn role_in_layer(operation: Operation, bias: i32) -> Role {
    Role {
        bias,
        counts_nested: !operation.allocates(),
        ..operation.into()
    }
}

/// `insertBlock` stands in for a `__free` that was inlined. It also takes new memory and the spare
/// end of a block, which were never allocated.
fn insert_block_role() -> Role {
    role_in_layer(Operation::FreeIfLive { address: 1 }, FROM_BLOCK)
}
