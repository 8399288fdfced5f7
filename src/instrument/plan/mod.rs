//! Decides which calls need bookkeeping, and how little each can do with.
//!
//! # The idea
//!
//! An allocator function that logs its calls is a *hook*. It takes the stack of each event from the
//! *shadow stack*, an array of call sites that the guest keeps. Pushing and popping a site around
//! every call would be right, and slow. The plan leaves out all that it can:
//!
//! 1. **Only calls that can lead to an event are sites.** A function with such a call is *tracked*.
//!    The [`call_graph`] says who may call whom, and [`regions`] derives what is tracked from it.
//! 2. **A frame need not be popped.** A tracked function notes the top of the stack on entry, as
//!    its *slot*. Before a call it writes the site into the slot, and sets the top just above. So
//!    it does not matter where an earlier call left the top, even one that threw.
//! 3. **A function's only site is implied.** If `f` has one site, then every site that calls `f` is
//!    always followed by that one. The manifest says so, and `f` pushes nothing. (In a loop it still
//!    sets the top back to its slot.) This holds only if all calls of `f` are direct, so not for an
//!    export or a function in a table.
//! 4. **Recursion shares a slot.** A function's call to itself adds no frame, and nor does a tail
//!    call that may start a long chain ([`tail_calls`]). [`steps`] applies rules 2 to 4.
//! 5. **Hooks check for each other only where they must.** Of nested hooks only the outermost
//!    counts, which takes a flag. A hook that cannot nest is spared it ([`hooks`]).
//!
//! # Invariants
//!
//! - On entry to a tracked function or a hook that counts, the frames below the top are the sites
//!   of the calls under way, less those that rules 3 and 4 leave out.
//! - After a call returns, the top may be anywhere. A function that calls again sets it first, or
//!   has put it back.
//! - The call graph may hold calls that never happen, which costs time and changes no figure. It
//!   holds every call that can happen.
//! - Sites are numbered by function, and within a function by offset.
//!
//! # Example
//!
//! ```text
//! main (exported) ─┬─ square
//!                  ├─ build ─┬─ new_node ── malloc
//!                  │         └─ build
//!                  ├─ calloc ── malloc
//!                  └─ free
//! ```
//!
//! `malloc`, `calloc` and `free` are hooks. `calloc` calls `malloc`, so both nest, and `free` does
//! not. `new_node`, `build` and `main` are tracked.
//!
//! | Call                | Site | Step         | Why                                           |
//! | ------------------- | ---- | ------------ | --------------------------------------------- |
//! | `calloc → malloc`   |      |              | Only the outer hook counts                    |
//! | `new_node → malloc` | 0    |              | Its function's only site, so 1 implies it     |
//! | `build → new_node`  | 1    | `PushAndPop` | `build` recurses, so it puts the top back     |
//! | `build → build`     |      |              | The top is still at the slot, which is shared |
//! | `main → square`     |      |              | It cannot allocate                            |
//! | `main → build`      | 2    | `Push`       | One of two sites                              |
//! | `main → calloc`     | 3    | `Push`       | One of two sites                              |
//! | `main → free`       |      |              | A free has no stack, unless leaks are watched |
//!
//! However deep `build` recurses, `malloc` finds the frames `2 1`, which are read as `2 1 0`.

mod allocator_code;
mod body;
mod call_graph;
mod constants;
mod growing_import;
mod hooks;
mod memory_map;
mod node;
mod outline;
mod regions;
mod signatures;
mod steps;
mod stores;
mod tail_calls;
#[cfg(test)]
mod tests;

use super::detect::Allocator;
use super::manifest::CallSite;
use crate::module::OriginalOffset;
use crate::wire::{SiteId, SiteKind};
pub use body::{Body, inner_blocks};
pub use call_graph::{COMPONENT_REALLOC, CallGraph, shared_tables};
pub use hooks::{Hook, Hooks, Layer};
pub use memory_map::{HeapStart, shared_heap};
pub use node::NodeId;
use node::NodeMap;
pub use outline::{Handlers, Landmark, LandmarkKind, Outline, Outlines};
pub use regions::Regions;
pub use steps::{CallStep, Step};
pub use stores::StorePlan;

/// All that the emitter is to add to the guest's own functions.
pub struct Plan {
    /// By [`SiteId`].
    pub sites: Vec<CallSite>,
    /// Each function's steps, in the order of their offsets.
    pub steps: NodeMap<Vec<CallStep>>,
    pub hooks: Hooks,
    pub regions: Regions,
    /// The allocator's inner functions that the program can reach without passing a hook.
    pub exposed: Vec<NodeId>,
}

impl Plan {
    /// `traces_frees` gives frees a stack too. `needs_frame` says whether a function's call to
    /// itself at an offset must have a frame.
    pub fn new(
        graph: &CallGraph,
        allocator: &Allocator,
        traces_frees: bool,
        needs_frame: &dyn Fn(OriginalOffset) -> bool,
    ) -> Self {
        let callers = graph.callees.reversed();
        // Of the allocator's functions, only some go on to become hooks.
        let candidates = &allocator.hooks;
        let outside = graph.reachable_outside(candidates);
        let exposed = hooks::exposed_functions(allocator, &outside);

        let mut hooks = hooks::choose(allocator, &outside, traces_frees);
        let regions = Regions::new(graph, &callers, &hooks, outside);
        let flag_readers = hooks::flag_readers(graph, &hooks, &regions.program, &exposed);
        hooks::mark_nesting(&mut hooks, &callers, &regions.inside_hooks, &flag_readers);

        let chosen = steps::choose(graph, &hooks, &regions, needs_frame);
        Self {
            sites: chosen.sites,
            steps: chosen.steps,
            hooks,
            regions,
            exposed,
        }
    }

    /// Adds a site that stands for no call of the guest's.
    pub fn add_site(&mut self, offset: OriginalOffset, kind: SiteKind) -> SiteId {
        let site = SiteId(self.sites.len() as u32);
        self.sites.push(CallSite::new(offset, kind));
        site
    }
}
