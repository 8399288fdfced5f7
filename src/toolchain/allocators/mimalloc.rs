//! mimalloc, by its names and by the messages that its functions hold.
//!
//! It takes its memory from another allocator, which is found even where mimalloc is not. Its
//! messages are in every build, and so tell whether it is there at all.

use std::collections::BTreeSet;

use memchr::memmem;

use super::malloc;
use crate::module::{FunctionIndex, Layout};
use crate::toolchain::interface::{Candidate, Facts, ModuleFacts, Operation, Returns, Role};

/// Is in the slow path of every allocation.
const OUT_OF_MEMORY: &str = "unable to allocate memory (%zu bytes)\n";
/// Is in the function that takes the heap apart when the program exits.
const PROCESS_DONE: &str = "process done: 0x%zx\n";
/// Those that delete a heap, merge its statistics and give its memory back.
const HELPERS_OF_BOTH_TEARDOWNS: usize = 3;

pub fn role(candidate: &Candidate) -> Option<Role> {
    let operation = match (candidate.name.strip_prefix("mi_")?, candidate.parameters) {
        ("zalloc" | "new" | "new_nothrow", 1) | ("malloc_aligned", 2) => Operation::allocate(0),
        ("collect" | "process_done" | "thread_done" | "pthread_done", _) => Operation::Upkeep,
        _ => return malloc::role_with_prefix(candidate, &["mi_"]),
    };
    Some(operation.into())
}

/// The function that takes the heap apart, unless that was inlined into one of the program's.
pub fn teardown(layout: &Layout, facts: &ModuleFacts) -> Option<FunctionIndex> {
    let function = function_with_text(layout, facts, PROCESS_DONE)?;
    facts.callers(function).is_empty().then_some(function)
}

/// The destructor that takes a thread's heap apart. Nothing calls it directly. It collects the heap
/// with a helper of the slow path's, and shares several more with the function for the exit.
pub fn thread_teardown(layout: &Layout, facts: &ModuleFacts) -> Option<FunctionIndex> {
    let callees_of = |function: &Facts| BTreeSet::from_iter(function.callees());
    let at_exit = callees_of(&facts[teardown(layout, facts)?]);
    let mut collectors = callees_of(&facts[slow_path(layout, facts)?]);
    collectors.retain(|&callee| facts[callee].has_signature(2..=2, Returns::Nothing));
    let is_destructor = |function: &Facts| {
        function.has_signature(1..=1, Returns::Nothing)
            && function.callees().any(|it| collectors.contains(&it))
            && (&callees_of(function) & &at_exit).len() >= HELPERS_OF_BOTH_TEARDOWNS
    };
    let mut uncalled = facts
        .all_that(is_destructor)
        .filter(|&function| facts.callers(function).is_empty());
    uncalled.next().filter(|_| uncalled.next().is_none())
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
