//! Recognises TinyGo's runtime by its code, which has kept these marks from 0.30 to 0.42.
//!
//! ```text
//! alloc(size, layout)    adds to two 64-bit counters, and leads to the two below
//!   growHeap             memory.grow(memory.size)
//!   runGC                scans the statics with a call whose first argument is their address
//! ```
//!
//! The last two may be inlined into the first.

use std::collections::{BTreeMap, BTreeSet};

use wasmparser::Operator;

use super::{ALLOCATOR_NAME, NAME, allocator_role};
use crate::module::{FunctionIndex, Layout, StackSize};
use crate::toolchain::interface::{
    Facts, ModuleFacts, Place, Reclaiming, Returns, TracedRuntime, Value, WholeRuntime,
};

/// Where the scan of the statics is inlined, a collection starts with one of these.
const MARKING_NAMES: [&str; 3] = ["runtime.runGC", "runtime.markRoot", "runtime.startMark"];
/// The position of the allocator's parameter that says which words are pointers.
const LAYOUT_PARAMETER: usize = 1;
const LEAKING_NOTE: &str = "the module has no garbage collector, as with TinyGo's -gc=leaking, so all \
                            that it allocates stays until its instance is dropped";

pub fn find(layout: &Layout, facts: &ModuleFacts) -> Option<WholeRuntime> {
    // TinyGo has the linker put the stack first.
    let Some(StackSize::Exactly(stack_top)) = layout.stack_size() else {
        return None;
    };
    let allocator = find_allocator(layout, facts)?;
    let mut role = allocator_role();
    let marking = marking_functions(layout, facts, allocator, stack_top);
    let reclaiming = if !marking.is_empty() {
        let has_layout = facts[allocator].has_signature(LAYOUT_PARAMETER + 1.., Returns::Value);
        role.type_number = has_layout.then_some(LAYOUT_PARAMETER);
        Reclaiming::Traced(TracedRuntime {
            marking,
            stack_top,
            bookkeeping: bookkeeping(layout, facts, allocator),
        })
    } else if callers_chain_their_frames(facts, allocator) {
        Reclaiming::Unseen
    } else {
        role.is_collected = false;
        Reclaiming::Never { note: LEAKING_NOTE }
    };
    Some(WholeRuntime {
        toolchain: NAME,
        allocator,
        role,
        reclaiming,
    })
}

fn find_allocator(layout: &Layout, facts: &ModuleFacts) -> Option<FunctionIndex> {
    let growing = facts.only(|it| it.grows_memory)?;
    if !doubles_memory(layout, growing) {
        return None;
    }
    let callers = facts.callers(growing).iter().copied();
    callers.chain([growing]).find(|&function| {
        layout.name(function).is_none_or(|it| it == ALLOCATOR_NAME)
            && facts[function].has_signature(1..=3, Returns::Value)
            && counters(layout, facts, function).len() >= 2
    })
}

fn doubles_memory(layout: &Layout, function: FunctionIndex) -> bool {
    let doublings = second_of_pairs(layout, function, |first, second| {
        matches!(
            (first, second),
            (Operator::MemorySize { .. }, Operator::MemoryGrow { .. })
        )
    });
    !doublings.is_empty()
}

/// The counters of the allocator and the collector, and the statics that no other code uses.
fn bookkeeping(layout: &Layout, facts: &ModuleFacts, allocator: FunctionIndex) -> BTreeSet<u32> {
    let inside = facts.reach([allocator], |_| true);
    let mut own: BTreeSet<_> = facts[allocator].stored_places().collect();
    for callee in facts[allocator].callees() {
        own.extend(facts[callee].stored_places());
    }
    for (_, outsider) in facts.iter().filter(|(it, _)| !inside.contains(it)) {
        for load in outsider.accesses.iter().filter(|it| !it.is_store) {
            own.remove(&load.place);
        }
    }
    let mut addresses = BTreeSet::new();
    for place in own {
        if let Place::Static(address) = place {
            addresses.insert(address);
        }
    }
    for function in inside {
        addresses.extend(counters(layout, facts, function));
    }
    addresses
}

/// The addresses of the 64-bit statics that a function adds to.
fn counters(layout: &Layout, facts: &ModuleFacts, function: FunctionIndex) -> BTreeSet<u32> {
    let stores_of_sums = second_of_pairs(layout, function, |first, second| {
        matches!(
            (first, second),
            (Operator::I64Add, Operator::I64Store { .. })
        )
    });
    let mut addresses = BTreeSet::new();
    for access in &facts[function].accesses {
        if let Place::Static(address) = access.place
            && stores_of_sums.contains(&access.offset.index())
        {
            addresses.insert(address);
        }
    }
    addresses
}

/// The offset of each instruction that, with the one before it, passes `is_pair`.
fn second_of_pairs(
    layout: &Layout,
    function: FunctionIndex,
    is_pair: fn(&Operator, &Operator) -> bool,
) -> BTreeSet<usize> {
    let mut offsets = BTreeSet::new();
    let body = layout.body(function);
    let Some(reader) = body.and_then(|body| layout.instructions(body.start)) else {
        return offsets;
    };
    let mut previous = Operator::Nop;
    for (instruction, offset) in reader.into_iter_with_offsets().map_while(Result::ok) {
        if is_pair(&previous, &instruction) {
            offsets.insert(offset);
        }
        previous = instruction;
    }
    offsets
}

/// The functions of which a collection enters one before it frees anything.
fn marking_functions(
    layout: &Layout,
    facts: &ModuleFacts,
    allocator: FunctionIndex,
    statics_start: u64,
) -> Vec<FunctionIndex> {
    let start = Value::Constant(statics_start as i32);
    let near = facts[allocator].callees().chain([allocator]);
    let mut calls = near.flat_map(|function| &facts[function].calls);
    let scan_of_statics = calls.find(|call| {
        call.arguments.first() == Some(&start) && scans_memory(&facts[call.callee], facts)
    });
    if let Some(call) = scan_of_statics {
        return vec![call.callee];
    }
    let named = layout.named_functions();
    let marking = named.filter(|(_, name)| MARKING_NAMES.contains(name));
    marking.map(|(function, _)| function).collect()
}

/// The first static may be a message, whose address and length are passed in the same way. But
/// printing leads to an import.
fn scans_memory(function: &Facts, facts: &ModuleFacts) -> bool {
    let is_import = |callee: FunctionIndex| facts[callee].instructions == 0;
    let prints = |it: &Facts| it.callees().any(is_import);
    function.has_signature(2..=3, Returns::Nothing)
        && !prints(function)
        && !function.callees().any(|callee| prints(&facts[callee]))
}

/// With any collector, each function that allocates links its frame into a list that starts at one
/// static. With `-gc=leaking` there is no such list.
fn callers_chain_their_frames(facts: &ModuleFacts, allocator: FunctionIndex) -> bool {
    let callers = facts.callers(allocator);
    let mut updates = BTreeMap::<u32, usize>::new();
    for &caller in callers {
        for place in facts[caller].updated_places() {
            if let Place::Static(address) = place {
                *updates.entry(address).or_default() += 1;
            }
        }
    }
    updates.values().any(|&count| count * 2 > callers.len())
}
