//! mimalloc, by its names and by the messages that its functions hold.
//!
//! It takes its memory from another allocator, which is found even where mimalloc is not. Its
//! messages are in every build, and so tell whether it is there at all.

use memchr::memmem;

use super::malloc;
use crate::module::{FunctionIndex, Layout};
use crate::toolchain::interface::{Candidate, ModuleFacts, Operation, Role};

/// Is in the slow path of every allocation.
const OUT_OF_MEMORY: &str = "unable to allocate memory (%zu bytes)\n";
/// Is in the function that takes the heap apart when the program exits.
const PROCESS_DONE: &str = "process done: 0x%zx\n";

pub fn role(candidate: &Candidate) -> Option<Role> {
    let operation = match (candidate.name.strip_prefix("mi_")?, candidate.parameters) {
        ("zalloc" | "new" | "new_nothrow", 1) | ("malloc_aligned", 2) => Operation::allocate(0),
        ("collect" | "process_done" | "thread_done", _) => Operation::Upkeep,
        _ => return malloc::role_with_prefix(candidate, &["mi_"]),
    };
    Some(operation.into())
}

/// The function that takes the heap apart, unless that was inlined into one of the program's.
pub fn teardown(layout: &Layout, facts: &ModuleFacts) -> Option<FunctionIndex> {
    let function = function_with_text(layout, facts, PROCESS_DONE)?;
    facts.callers(function).is_empty().then_some(function)
}

/// The function that every allocation ends in sooner or later.
pub fn slow_path(layout: &Layout, facts: &ModuleFacts) -> Option<FunctionIndex> {
    function_with_text(layout, facts, OUT_OF_MEMORY)
}

/// The only function that has the address of a string.
fn function_with_text(layout: &Layout, facts: &ModuleFacts, text: &str) -> Option<FunctionIndex> {
    let finder = memmem::Finder::new(text);
    let address = layout
        .data_segments
        .iter()
        .find_map(|segment| Some(segment.address? + finder.find(segment.bytes)? as u64))?;
    facts.only(|function| function.has_constant(address as i32))
}
