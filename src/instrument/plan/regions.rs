//! Sorts the call graph's nodes by where they stand to the hooks.

use super::call_graph::CallGraph;
use super::hooks::Hooks;
use super::node::{Edges, NodeId, NodeSet};

/// Sets of nodes, which overlap: a helper that both `main` and `malloc` call is in the program, and
/// inside a hook too.
pub struct Regions {
    /// The nodes, other than hooks, that can run while no hook does.
    pub program: NodeSet,
    /// The nodes of the program that can lead to an event with a stack.
    pub(super) tracked: NodeSet,
    /// The tracked nodes, and the hooks whose events have a stack. A call to one needs a site.
    pub leads_to_stack: NodeSet,
    /// The nodes that a hook can call, however indirectly.
    pub(super) inside_hooks: NodeSet,
}

impl Regions {
    /// `outside` is from [`CallGraph::reachable_outside`].
    pub(super) fn new(graph: &CallGraph, callers: &Edges, hooks: &Hooks, outside: NodeSet) -> Self {
        let program = outside
            .iter()
            .filter(|node| !hooks.contains_key(node))
            .collect();
        let tracked = tracked_nodes(callers, hooks, &program);
        let leads_to_stack = tracked.iter().chain(hooks_with_stacks(hooks)).collect();
        let called_by_hooks = graph.callees.neighbours(hooks.keys().copied());
        Self {
            program,
            tracked,
            leads_to_stack,
            inside_hooks: graph.callees.reach(called_by_hooks),
        }
    }
}

/// Walks up from the hooks, through the program alone. A path through another hook does not count,
/// since the outer hook would log the event.
fn tracked_nodes(callers: &Edges, hooks: &Hooks, program: &NodeSet) -> NodeSet {
    let direct_callers = callers.neighbours(hooks_with_stacks(hooks));
    let reached = callers.reach_through(direct_callers, |node| program.contains(node));
    let in_program = reached.iter().filter(|&node| program.contains(node));
    in_program.collect()
}

fn hooks_with_stacks(hooks: &Hooks) -> impl Iterator<Item = NodeId> {
    hooks
        .iter()
        .filter(|(_, hook)| hook.logs_stacks())
        .map(|(&function, _)| function)
}
