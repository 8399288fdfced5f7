//! AssemblyScript's allocator, by name and by shape.
//!
//! It has three layers, which point to different parts of the same memory. The addresses that are
//! logged are those of `__alloc`. An object of `__new` starts 16 bytes later, and a block of TLSF
//! 4 bytes earlier.

use crate::module::{FunctionIndex, Layout};
use crate::toolchain::allocators::tlsf::{self, LARGEST_BLOCK};
use crate::toolchain::interface::{Candidate, Facts, ModuleFacts, Operation, Returns, Role, Shape};

// What to add to each layer's addresses.
const FROM_OBJECT: i32 = -16;
const FROM_ALLOC: i32 = 0;
const FROM_BLOCK: i32 = 4;

const LARGEST_OBJECT: i32 = LARGEST_BLOCK + FROM_OBJECT;

/// The role of a function that has one of the allocator's names.
///
/// The optimiser inlines a function that has one caller, so any layer may be missing. It also takes
/// out TLSF's first parameter, the root, when that is constant.
pub fn role(candidate: &Candidate) -> Option<Role> {
    let Candidate {
        name,
        parameters,
        layout,
    } = *candidate;
    let role = match (runtime_function(name)?, parameters) {
        ("__new", 1 | 2) => Role {
            is_collected: !name.contains("/stub/"),
            ..role_in_layer(Operation::allocate(0), FROM_OBJECT)
        },
        ("__alloc", 1) => role_in_layer(Operation::allocate(0), FROM_ALLOC),
        ("__realloc", 2) => role_in_layer(Operation::Reallocate { old: 0, size: 1 }, FROM_ALLOC),
        ("__free", 1) => role_in_layer(Operation::Free { address: 0 }, FROM_ALLOC),
        ("allocateBlock", 1 | 2) => role_in_layer(Operation::allocate(parameters - 1), FROM_BLOCK),
        ("moveBlock", 2 | 3) => {
            let old = parameters - 2;
            let size = parameters - 1;
            role_in_layer(Operation::Reallocate { old, size }, FROM_BLOCK)
        }
        // These two are what is left of a realloc that was inlined and kept its block.
        ("prepareSize", 1) => Operation::NoteSize { size: 0 }.into(),
        ("prepareBlock", 2 | 3) if has_tlsf_function(layout, "prepareSize") => {
            let address = parameters - 2;
            role_in_layer(Operation::ResizeAsNoted { address }, FROM_BLOCK)
        }
        ("insertBlock", 2) if !has_tlsf_function(layout, "__free") => insert_block_role(),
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

/// Finds `allocateBlock`, `__new` and `insertBlock` by their code. All three must be there.
pub fn shape(facts: &ModuleFacts) -> Option<Shape> {
    let allocate_block = facts.only(|function| is_allocate_block(function, facts))?;
    let new = facts.only(|function| is_new(function, allocate_block))?;
    // Of the two list helpers, the one that inserts calls the one that removes.
    let insert_block = facts.only(|function| {
        tlsf::is_list_helper(function) && list_helper_called_by(function, facts).is_some()
    })?;
    let remove_block = list_helper_called_by(&facts[insert_block], facts)?;

    let last_parameter = facts[allocate_block].signature?.parameters - 1;
    let allocate_block_role = role_in_layer(Operation::allocate(last_parameter), FROM_BLOCK);
    let new_role = Role {
        is_collected: true,
        ..role_in_layer(Operation::allocate(0), FROM_OBJECT)
    };
    let mut shape = Shape {
        name: "AssemblyScript's TLSF",
        inner: [remove_block].into(),
        own_data: tlsf::OWN_DATA,
        ..Shape::default()
    };
    shape.hooks.insert(allocate_block, allocate_block_role);
    // Where `allocateBlock` is inlined into `__new`, the two are one function, with this role.
    shape.hooks.insert(new, new_role);
    shape.hooks.insert(insert_block, insert_block_role());
    Some(shape)
}

/// `allocateBlock` grows the memory, and checks the size against the limit, itself or through
/// `prepareSize`.
fn is_allocate_block(function: &Facts, facts: &ModuleFacts) -> bool {
    function.has_signature(1..=2, Returns::Value)
        && function.grows_memory
        && (function.has_constant(LARGEST_BLOCK) || calls_prepare_size(function, facts))
}

/// Whether a function passes a parameter to one that compares it, unchanged, with the limit.
fn calls_prepare_size(function: &Facts, facts: &ModuleFacts) -> bool {
    function.calls.iter().any(|call| {
        facts[call.callee].added_before_comparing(&[LARGEST_BLOCK]) == Some(0)
            && call.forwarded_parameter().is_some()
    })
}

/// `__new` has a limit of its own, and calls `allocateBlock` or has it inlined.
fn is_new(function: &Facts, allocate_block: FunctionIndex) -> bool {
    function.has_signature(1..=2, Returns::Value)
        && function.has_constant(LARGEST_OBJECT)
        && (function.grows_memory || function.calls(allocate_block))
}

fn list_helper_called_by(function: &Facts, facts: &ModuleFacts) -> Option<FunctionIndex> {
    function
        .callees()
        .find(|&callee| tlsf::is_list_helper(&facts[callee]))
}
