//! Decides which of the allocator's functions log their calls, and which of those can nest.
//!
//! `calloc` may call `malloc`, and the block must count once. So a hook can set a flag, the global
//! `in_allocator`, while it runs, and log nothing if it was set already. That is needed only of a
//! hook that can run inside another, or that can lead to code which reads the flag.
//!
//! The functions of an arena set the flag to a value of their own. A hook that finds that value
//! logs its block as a chunk of the arena.

use std::collections::BTreeMap;

use super::call_graph::CallGraph;
use super::node::{Edges, NodeId, NodeSet};
use crate::instrument::detect::Allocator;
use crate::module::FunctionIndex;
use crate::toolchain::{Operation, Role};

/// The functions that log their calls.
pub type Hooks = BTreeMap<NodeId, Hook>;

/// How a function of the allocator logs its calls.
pub struct Hook {
    pub role: Role,
    /// Whether it reads and sets the flag that says that an allocator is running.
    pub nests: bool,
    /// Whether its frees come with a stack.
    pub traces_free: bool,
    pub layer: Layer,
}

/// Where a hook stands to an arena that the user has named.
#[derive(Clone, Copy, PartialEq)]
pub enum Layer {
    /// There is none, or it is nothing to this hook.
    Sole,
    /// The hook is the arena's. `arena` is the position of the parameter that tells it from others.
    Arena { arena: Option<usize> },
    /// The arena may call it for a chunk.
    BeneathArena,
}

impl Hook {
    /// Whether any of its events come with a stack.
    pub fn logs_stacks(&self) -> bool {
        self.role.operation.allocates() || self.traces_free
    }
}

/// A hook for each function of the allocator that can be the outermost one, or that counts even
/// inside another, or that an arena may call. None nests until [`mark_nesting`] says so.
pub fn choose(allocator: &Allocator, outside: &NodeSet, traces_frees: bool) -> Hooks {
    let mut hooks = Hooks::new();
    for (&function, &role) in &allocator.hooks {
        let layer = layer_of(allocator, function, role);
        if outside.contains(function.into()) || role.counts_nested || layer == Layer::BeneathArena {
            let hook = Hook {
                role,
                nests: false,
                traces_free: traces_frees && can_trace_free(role),
                layer,
            };
            hooks.insert(function.into(), hook);
        }
    }
    hooks
}

fn layer_of(allocator: &Allocator, function: FunctionIndex, role: Role) -> Layer {
    match allocator.arena_hooks.get(&function) {
        Some(&arena) => Layer::Arena { arena },
        None if allocator.arena_hooks.is_empty() || role.counts_nested => Layer::Sole,
        None => Layer::BeneathArena,
    }
}

/// A free that counts inside an allocator has no stack of the program's to go by.
fn can_trace_free(role: Role) -> bool {
    let frees = matches!(
        role.operation,
        Operation::Free { .. } | Operation::Reallocate { .. }
    );
    frees && !role.counts_nested
}

/// The allocator's inner functions that the program can reach without passing a hook.
pub fn exposed_functions(allocator: &Allocator, outside: &NodeSet) -> Vec<NodeId> {
    let inner = allocator.checkpoints.keys().copied().map(NodeId::from);
    inner.filter(|&node| outside.contains(node)).collect()
}

/// The functions that may ask whether a hook is running. A hook asks so as not to count twice. An
/// exposed function, and one of the program's that grows memory, ask so as to report a bypass.
pub fn flag_readers(
    graph: &CallGraph,
    hooks: &Hooks,
    program: &NodeSet,
    exposed: &[NodeId],
) -> NodeSet {
    let mut readers: NodeSet = hooks.keys().chain(exposed).copied().collect();
    for (function, body) in graph.bodies.iter() {
        if body.grows_memory && program.contains(function) {
            readers.insert(function);
        }
    }
    readers
}

/// Marks each hook that can run inside a hook, or that can lead to one of `flag_readers`.
pub fn mark_nesting(
    hooks: &mut Hooks,
    callers: &Edges,
    inside_hooks: &NodeSet,
    flag_readers: &NodeSet,
) {
    let leads_to_reader = callers.reach(callers.neighbours(flag_readers.iter()));
    for (&function, hook) in hooks {
        hook.nests = inside_hooks.contains(function) || leads_to_reader.contains(function);
    }
}
