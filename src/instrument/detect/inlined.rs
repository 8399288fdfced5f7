//! Decides where a run is to check that it has not entered an inlined copy of the allocator.
//!
//! A copy that never runs costs no figure, so nothing is said of one until it does. Five signs give
//! a copy away:
//!
//! 1. It touches a heap that a trial has found.
//! 2. It updates the statics of a named function that no trial could run.
//! 3. It makes the call by which a toolchain announces an allocation, and none to a hook.
//! 4. It is where a toolchain's library calls `realloc`, yet allocates and frees.
//! 5. It grows the memory, and no hook leads to it.

use std::collections::{BTreeMap, BTreeSet};

use super::allocator::{Allocator, Checkpoint};
use super::dominator::dominator;
use super::footprint::{HeapFootprint, Touches};
use super::trial::Heap;
use crate::diagnostic::Doubt;
use crate::interpreter::Program;
use crate::module::{FunctionIndex, Layout};
use crate::toolchain::{
    self, Facts, FoundAllocator, InlinedTraces, ModuleFacts, Place, Returns, Role,
};

/// How many calls deep another hook is looked for behind a hook.
const MOST_LAYERS: usize = 4;

/// Adds the checkpoints, and says so if inlining has left no call at all.
pub fn watch_for_copies(
    allocator: &mut Allocator,
    heaps: &[Heap],
    layout: &Layout,
    program: &Program,
    facts: &ModuleFacts,
) {
    let hooks: BTreeSet<_> = allocator.hooks.keys().copied().collect();
    let untried = footprint_from_code(&allocator.hooks, heaps, layout, program, facts);

    let mut touches = unhooked_announcements(layout, facts, &allocator.hooks);
    for footprint in heaps.iter().map(|heap| &heap.footprint).chain([&untried]) {
        for (function, offsets) in footprint.touches(facts, &hooks) {
            touches.entry(function).or_default().extend(offsets);
        }
    }
    let found = FoundAllocator {
        layout,
        facts,
        table: &program.table(),
        hooks: &allocator.hooks,
    };
    for toolchain in toolchain::ALL {
        for offset in toolchain.frees_of_inlined_reallocs(&found) {
            if let Some(function) = layout.function_at(offset) {
                touches.entry(function).or_default().push(offset);
            }
        }
    }
    let is_forwarder = |function| heaps.iter().any(|heap| heap.forwarders.contains(function));
    for (function, offsets) in &touches {
        if !is_forwarder(function) {
            let place = dominator(layout, offsets).map_or(Checkpoint::Entry, Checkpoint::Before);
            allocator.checkpoints.insert(*function, place);
        }
    }

    for toolchain in toolchain::ALL {
        allocator.watch_entries(toolchain.allocator_internals(layout, facts));
    }

    let mut toolchains = toolchain::ALL.iter();
    let is_wholly_inlined = toolchains
        .any(|toolchain| toolchain.is_allocator_inlined_away(layout, facts, &allocator.hooks))
        || (!allocator.allocates() && has_heap(layout, facts));
    if is_wholly_inlined {
        allocator.doubt(Doubt::WhollyInlined, layout);
        allocator.is_inlined_away = true;
    } else {
        allocator.watch_entries(unexplained_growers(allocator, layout, facts));
    }
    allocator
        .checkpoints
        .retain(|function, _| !hooks.contains(function));
}

/// The footprint of the innermost named functions that are in no heap, as far as their code shows.
fn footprint_from_code(
    hooks: &BTreeMap<FunctionIndex, Role>,
    heaps: &[Heap],
    layout: &Layout,
    program: &Program,
    facts: &ModuleFacts,
) -> HeapFootprint {
    let mut footprint = HeapFootprint::default();
    for (&hook, role) in hooks {
        let Some(traces) = traces_of(layout, hook) else {
            continue;
        };
        // An inlined copy of a hook that has another behind it is still counted there.
        if heaps.iter().any(|heap| heap.has(hook)) || leads_to_hook(facts, hooks, hook, role) {
            continue;
        }
        footprint.state.extend(facts[hook].updated_places());
        if traces == InlinedTraces::StaticsAndHelpers {
            for callee in facts[hook].callees() {
                if may_provide_block(&facts[callee]) {
                    footprint.state.extend(facts[callee].updated_places());
                    footprint.inner.insert(callee);
                }
            }
        }
    }
    let stack_pointer = program.stack_pointer().map(Place::Global);
    footprint
        .state
        .retain(|&place| Some(place) != stack_pointer);
    footprint
}

fn traces_of(layout: &Layout, hook: FunctionIndex) -> Option<InlinedTraces> {
    let symbol = layout.name(hook)?;
    toolchain::ALL
        .iter()
        .find_map(|toolchain| toolchain.inlined_traces(symbol))
}

/// Whether a hook's callee may be where its blocks come from. A panic stores to statics too, but
/// returns nothing.
fn may_provide_block(function: &Facts) -> bool {
    let mut places = function.stored_places();
    function.has_signature(.., Returns::Value)
        && places.any(|place| !matches!(place, Place::Global(_)))
}

/// Whether a hook is a few calls behind `start`. For a function that allocates, all on the way must
/// return a value, which leaves out a panic.
fn leads_to_hook(
    facts: &ModuleFacts,
    hooks: &BTreeMap<FunctionIndex, Role>,
    start: FunctionIndex,
    role: &Role,
) -> bool {
    let passes_block_on = |callee: &FunctionIndex| {
        !role.operation.allocates() || facts[*callee].has_signature(.., Returns::Value)
    };
    let mut layer = BTreeSet::from([start]);
    for _ in 0..MOST_LAYERS {
        let callees = layer.iter().flat_map(|&function| facts[function].callees());
        layer = callees.filter(passes_block_on).collect();
        if layer.iter().any(|callee| hooks.contains_key(callee)) {
            return true;
        }
    }
    false
}

/// The calls that announce an allocation, in functions that go on to ask no hook for one.
fn unhooked_announcements(
    layout: &Layout,
    facts: &ModuleFacts,
    hooks: &BTreeMap<FunctionIndex, Role>,
) -> Touches {
    let allocating = toolchain::Operation::allocate(0).into();
    let mut touches = Touches::new();
    for (announcer, symbol) in layout.named_functions() {
        if !toolchain::ALL
            .iter()
            .any(|it| it.announces_allocation(symbol))
        {
            continue;
        }
        for &caller in facts.callers(announcer) {
            if !leads_to_hook(facts, hooks, caller, &allocating) {
                let calls = facts[caller].calls.iter();
                let announcements = calls.filter(|call| call.callee == announcer);
                touches.insert(caller, announcements.map(|call| call.offset).collect());
            }
        }
    }
    touches
}

/// The functions that grow the memory for no hook. Where names show that the program has its usual
/// allocator, such a function only reserves some memory.
fn unexplained_growers(
    allocator: &Allocator,
    layout: &Layout,
    facts: &ModuleFacts,
) -> BTreeSet<FunctionIndex> {
    let is_languages_own =
        |&hook: &FunctionIndex| traces_of(layout, hook) == Some(InlinedTraces::StaticsAndHelpers);
    let has_usual_allocator = layout.has_names()
        && (allocator.hooks.keys().any(is_languages_own) || !toolchain::may_replace_malloc(layout));
    if has_usual_allocator {
        return BTreeSet::new();
    }
    let explained = facts.reach(allocator.hooks.keys().copied(), |_| true);
    let growers = facts.all_that(|function| function.grows_memory);
    growers
        .filter(|grower| !explained.contains(grower))
        .collect()
}

/// Whether a module in which no function allocates has a heap all the same. One that was written by
/// hand is left to say which of its functions that is.
fn has_heap(layout: &Layout, facts: &ModuleFacts) -> bool {
    let is_compiled = !layout.has_names()
        || ["producers", "target_features", ".debug_info"]
            .iter()
            .any(|section| layout.custom_section(section).is_some());
    let keeps_heap = |function: &Facts| {
        function.sizes_memory() || toolchain::recognise_malloc(function).is_some()
    };
    is_compiled && facts.all_that(keeps_heap).next().is_some()
}
