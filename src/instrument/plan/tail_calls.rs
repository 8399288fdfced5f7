//! Decides which tail calls keep their caller's frame.
//!
//! A loop of tail calls takes no room on the engine's stack, so it must take none on the shadow
//! stack. But a compiler also ends many plain functions with a tail call, and the user expects to
//! see those. So a tail call keeps its caller's frame if only a short chain of others can follow
//! it. Otherwise it *drops the frame*: the callee takes over the caller's slot.

use super::body::Call;
use super::call_graph::CallGraph;
use super::node::{Edges, NodeId, NodeSet};

/// A tail call keeps its caller's frame when fewer than this many can follow it.
const LONG_CHAIN: usize = 4;

pub struct TailCalls {
    /// The nodes from which every chain of tail calls is shorter than [`LONG_CHAIN`].
    short_chains: NodeSet,
}

impl TailCalls {
    pub fn new(graph: &CallGraph, tracked: &NodeSet) -> Self {
        let mut short_chains = NodeSet::default();
        for _ in 0..LONG_CHAIN {
            short_chains = allow_one_more_call(graph, tracked, &short_chains);
        }
        Self { short_chains }
    }

    pub fn drops_frame(&self, call: &Call) -> bool {
        call.is_tail && !self.short_chains.contains(call.target)
    }

    /// The call graph, less every call of a function's that keeps the function's frame.
    pub fn frame_dropping_edges(&self, graph: &CallGraph) -> Edges {
        let targets = |node: NodeId| match graph.bodies.get(node) {
            Some(body) => {
                let dropping = body.calls.iter().filter(|call| self.drops_frame(call));
                dropping.map(|call| call.target).collect()
            }
            None => graph.callees[node].clone(),
        };
        graph.callees.nodes().map(targets).collect()
    }
}

/// Takes the nodes whose chains are shorter than some length, and gives those for the next length.
/// A chain ends at a function that is not tracked, which adds no frames.
fn allow_one_more_call(graph: &CallGraph, tracked: &NodeSet, shorter: &NodeSet) -> NodeSet {
    let mut short = NodeSet::default();
    for (function, body) in graph.bodies.iter() {
        if !tracked.contains(function)
            || body.tail_calls().all(|call| shorter.contains(call.target))
        {
            short.insert(function);
        }
    }
    // A signature is no link in the chain, so it goes by the functions of this same round.
    for node in graph.indirect_nodes() {
        let mut callees = graph.callees[node].iter();
        if callees.all(|&callee| !graph.is_function(callee) || short.contains(callee)) {
            short.insert(node);
        }
    }
    short
}
