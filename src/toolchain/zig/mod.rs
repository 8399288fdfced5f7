//! Zig, where each of the standard library's allocators has the same four functions.
//!
//! Allocators are stacked, and the outermost call is what the program asked for.

mod types;

use super::interface::{
    Candidate, FoundAllocator, InlinedTraces, NamedFunction, Numbering, Operation, Owner, Package,
    Role, Toolchain, TypeEvidence,
};
use crate::module::{FunctionIndex, Layout};

/// How the names start of the standard library's functions that allocate for their callers.
#[rustfmt::skip]
const STANDARD_PREFIXES: &[&str] = &[
    "array_hash_map.ArrayHashMap", "array_list.Aligned", "array_list.ArrayList", "fmt.allocPrint",
    "hash_map.HashMap", "Io.Writer.", "mem.Allocator.", "mem.concat", "mem.join",
    "multi_array_list.MultiArrayList", "priority_queue.PriorityQueue",
];

const FIXED_BUFFER: &str = "FixedBufferAllocator";
/// An allocator's functions in the order of its vtable. `remap` came with Zig 0.14.
const VTABLES: [&[&str]; 2] = [
    &["alloc", "resize", "remap", "free"],
    &["alloc", "resize", "free"],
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
        let (allocator, method) = allocator_method(candidate.name)?;
        // A fixed buffer lies on the stack, in the static data, or in a block that is counted.
        if allocator.ends_with(FIXED_BUFFER) && has_real_heap(candidate.layout) {
            return None;
        }
        Some(Role {
            may_serve_stack: !is_backed_by_memory(allocator),
            ..operation(method, candidate.parameters)?.into()
        })
    }

    /// `resize` and `remap` may change nothing but their answer. They lie between `alloc` and
    /// `free` in the table, since the linker fills that in the order of a vtable.
    fn other_allocator_functions(&self, found: &FoundAllocator) -> Vec<(FunctionIndex, Operation)> {
        let as_method = |method, function| {
            let signature = found.layout.signature(function)?;
            operation(method, signature.params().len()).filter(|it| it.fits(signature))
        };
        let word_of = |function| found.hooks.get(function).map(|role| role.operation.word());
        for methods in VTABLES {
            for entries in found.table.windows(methods.len()) {
                let pairs = methods.iter().zip(entries);
                let operations: Option<Vec<_>> = pairs
                    .map(|(method, &function)| Some((function, as_method(method, function)?)))
                    .collect();
                if let Some(operations) = operations
                    && word_of(&entries[0]) == Some("malloc")
                {
                    return operations;
                }
            }
        }
        Vec::new()
    }

    fn inlined_traces(&self, symbol: &str) -> Option<InlinedTraces> {
        let (allocator, _) = allocator_method(symbol)?;
        is_backed_by_memory(allocator).then_some(InlinedTraces::Statics)
    }

    fn keeping_allocator_whole(&self, layout: &Layout) -> Option<String> {
        let mut names = layout.named_functions();
        names
            .any(|(_, name)| name.starts_with("heap.") || name.starts_with("mem.Allocator."))
            .then(|| "build with these flags, and without wasm-opt: -O Debug -fno-strip".to_owned())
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

    fn allocated_type(&self, evidence: &dyn TypeEvidence) -> Option<String> {
        types::allocated_type(evidence)
    }

    /// The build system fetches each package into a folder such as `zig/p/NAME-1.2.0-HASH`.
    fn package(&self, function: &NamedFunction, _symbol: &str) -> Option<Package> {
        let (_, fetched) = function.file.rsplit_once("/zig/p/")?;
        Some(Package::Named(fetched.split(['-', '/']).next()?.to_owned()))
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

/// The type and the method in a name such as `heap.debug_allocator.DebugAllocator(.{}).alloc`.
fn allocator_method(name: &str) -> Option<(&str, &str)> {
    let (owner, method) = name.strip_prefix("heap.")?.rsplit_once('.')?;
    let type_name = match owner.split_once('(') {
        Some((generic, _)) if owner.ends_with(')') => generic,
        _ => owner,
    };
    type_name
        .ends_with("Allocator")
        .then_some((type_name, method))
}

/// Whether an allocator gets its memory by growing the module's or from C, and not from another.
fn is_backed_by_memory(allocator: &str) -> bool {
    ["WasmAllocator", "PageAllocator", "CAllocator"].contains(&allocator)
}

fn has_real_heap(layout: &Layout) -> bool {
    layout.named_functions().any(|(_, name)| {
        name == "malloc" || allocator_method(name).is_some_and(|(it, _)| is_backed_by_memory(it))
    })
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
            may_decline: true,
        }),
        ("free", 5 | 6) => Some(Operation::FreeRange {
            address: parameters - 4,
            size: parameters - 3,
        }),
        _ => None,
    }
}
