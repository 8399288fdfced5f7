//! Zig, where each of the standard library's allocators has the same four functions.
//!
//! Allocators are stacked, and the outermost call is what the program asked for.

use super::interface::{Candidate, Numbering, Operation, Owner, Role, Toolchain};

/// How the names start of the standard library's functions that allocate for their callers.
#[rustfmt::skip]
const STANDARD_PREFIXES: &[&str] = &[
    "array_hash_map.ArrayHashMap", "array_list.Aligned", "array_list.ArrayList", "fmt.allocPrint",
    "hash_map.HashMap", "Io.Writer.", "mem.Allocator.", "mem.concat", "mem.join",
    "multi_array_list.MultiArrayList", "priority_queue.PriorityQueue",
];

pub struct Zig;

impl Toolchain for Zig {
    fn name(&self) -> &'static str {
        "Zig"
    }

    fn debug_build_advice(&self) -> Option<&'static str> {
        Some("build in Debug or ReleaseSafe, with -fno-strip")
    }

    fn allocator_role(&self, candidate: &Candidate) -> Option<Role> {
        let method = allocator_method(candidate.name)?;
        operation(method, candidate.parameters).map(Role::from)
    }

    fn numberings(&self) -> &'static [Numbering] {
        &[Numbering {
            pattern: r"__(anon|struct)_\d+",
            replacement: "",
        }]
    }

    fn source_extensions(&self) -> &'static [&'static str] {
        &["zig"]
    }

    fn library_paths(&self) -> &'static [&'static str] {
        &[
            "/lib/std/",
            "/lib/zig/",
            "/lib/compiler_rt",
            "/zig/p/",
            "/zig-pkg/",
        ]
    }

    fn owner_by_file(&self, _name: &str, path: &str) -> Option<Owner> {
        path.ends_with(".zig").then_some(Owner::User)
    }

    fn owner_by_name(&self, name: &str, _dependencies: &[String]) -> Option<Owner> {
        let is_standard = STANDARD_PREFIXES
            .iter()
            .any(|start| name.starts_with(start));
        is_standard.then_some(Owner::Library)
    }
}

/// The last part of a name such as `heap.debug_allocator.DebugAllocator(.{}).alloc`.
fn allocator_method(name: &str) -> Option<&str> {
    let (owner, method) = name.strip_prefix("heap.")?.rsplit_once('.')?;
    let type_name = match owner.split_once('(') {
        Some((generic, _)) if owner.ends_with(')') => generic,
        _ => owner,
    };
    type_name.ends_with("Allocator").then_some(method)
}

/// Parameters are counted from the end, since a Debug build adds a hidden first one.
///
/// ```text
/// alloc(context, size, alignment, return_address)
/// resize(context, address, old_size, alignment, size, return_address)
/// remap(context, address, old_size, alignment, size, return_address)
/// free(context, address, size, alignment, return_address)
/// ```
fn operation(method: &str, parameters: usize) -> Option<Operation> {
    match (method, parameters) {
        ("alloc", 4 | 5) => Some(Operation::allocate(parameters - 3)),
        ("resize", 6 | 7) => Some(Operation::Resize {
            address: parameters - 5,
            old_size: parameters - 4,
            size: parameters - 2,
        }),
        ("remap", 6 | 7) => Some(Operation::Reallocate {
            old: parameters - 5,
            size: parameters - 2,
        }),
        ("free", 5 | 6) => Some(Operation::FreeRange {
            address: parameters - 4,
            size: parameters - 3,
        }),
        _ => None,
    }
}
