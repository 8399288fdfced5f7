//! Reads the type of an allocation from the variables of `std.mem.Allocator`'s methods, from the
//! name of the container that calls them, or from the call in the source. A generic function's own
//! name has only a number.

use crate::toolchain::interface::{TypeEvidence, arguments_of};

const METHOD_PREFIX: &str = "mem.Allocator.";
/// How the names start of the methods that deal in bytes, whatever the type.
const BYTE_METHODS: [&str; 3] = ["allocBytes", "allocWithSize", "raw"];
/// The parameters and variables that point to the block. An optimised build lacks many of them.
const POINTERS: [&str; 4] = ["ptr", "old_mem", "allocation", "m"];
/// The methods whose first argument is the type.
const TYPE_TAKERS: [&str; 5] = ["alignedAlloc", "alloc", "allocSentinel", "create", "dupe"];
const LISTS: [&str; 3] = [
    "array_list.Aligned",
    "array_list.AlignedManaged",
    "array_list.ArrayListAligned",
];

pub fn allocated_type(evidence: &dyn TypeEvidence) -> Option<String> {
    let frames = evidence.frames();
    let methods = frames
        .iter()
        .take_while(|it| it.name.starts_with(METHOD_PREFIX));
    let count = Some(methods.count()).filter(|&count| count > 0)?;
    let caller = frames.get(count).map_or("", |frame| frame.name);
    // A hash map asks for bytes, and lays out its keys and values itself.
    if let Some([key, value, ..]) = arguments_of(caller, "hash_map.HashMapUnmanaged").as_deref() {
        return Some(format!("HashMap({key}, {value})"));
    }
    if let Some(arguments) = LISTS.iter().find_map(|list| arguments_of(caller, list)) {
        return Some(format!("[]{}", arguments[0]));
    }
    let method_at = |at: usize| &frames[at].name[METHOD_PREFIX.len()..];
    let is_typed = |&at: &usize| !BYTE_METHODS.iter().any(|it| method_at(at).starts_with(it));
    let target_in = |at| {
        let pointer = POINTERS
            .iter()
            .find_map(|name| evidence.variable_type(at, name))?;
        target_of(&pointer)
    };
    let target = (0..count).rev().filter(is_typed).find_map(target_in);
    let target = target.or_else(|| first_argument(evidence, count, method_at(count - 1)))?;
    if method_at(count - 1).starts_with("create") {
        Some(target)
    } else {
        Some(format!("[]{target}"))
    }
}

/// `*Node`, `[]const Node` and `[]align(8) Node` give `Node`.
fn target_of(pointer: &str) -> Option<String> {
    let slice = || Some(pointer.strip_prefix('[')?.split_once(']')?.1);
    let target = pointer.strip_prefix('*').or_else(slice)?;
    let aligned = target
        .strip_prefix("align(")
        .and_then(|it| it.split_once(") "));
    let target = aligned.map_or(target, |(_, rest)| rest);
    Some(target.trim_start_matches("const ").to_owned())
}

/// The type that the source of the frame `caller` passes to a method. A call's column is that of
/// its parenthesis. In a generic function, the source may name a parameter.
fn first_argument(evidence: &dyn TypeEvidence, caller: usize, method: &str) -> Option<String> {
    let name = evidence.frames().get(caller)?.name;
    let is_generic = name.contains("__anon_") || name.contains('(');
    let method = method.split("__anon_").next()?;
    if is_generic || !TYPE_TAKERS.contains(&method) {
        return None;
    }
    let source = evidence.source_text(caller)?;
    Some(arguments_of(&source, "").filter(|_| source.starts_with('('))?[0].to_owned())
}
