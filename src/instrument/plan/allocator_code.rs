//! Finds the functions whose stores are the allocator's, whoever calls them.
//!
//! An allocator also works while none of its hooks runs: a constructor sets it up, and a destructor
//! gives its pages back. That work is done by functions that the hooks call too. But so is
//! `memcpy`, whose stores must be checked. So a function below the hooks is the allocator's only if
//! one of these holds:
//!
//! 1. It leads to the code that sizes the memory, other than through a hook.
//! 2. It leads likewise to a load of a static that the hooks, or those of rule 1, load.
//! 3. One of the above or a hook calls it, and it calls only imports and stores no single bytes,
//!    as the helper of a free list does.
//! 4. The program can reach it only through those.
//!
//! Where one of them calls a function such as `memset`, that call's stores are the allocator's too.
//! A block that such a function hands out unseen still shows, once the program writes to it.

use std::collections::{BTreeMap, BTreeSet};

use walrus::FunctionId;

use super::call_graph::CallGraph;
use super::constants::Constants;
use super::node::{Edges, NodeId, NodeSet};
use crate::instrument::detect::Allocator;

pub struct AllocatorCode {
    /// The allocator's functions, other than its hooks.
    pub own: NodeSet,
    /// The functions such as `memset`, which write for whoever calls them and never allocate.
    pub copiers: NodeSet,
}

pub fn find(
    graph: &CallGraph,
    functions: &BTreeMap<FunctionId, Constants>,
    allocator: &Allocator,
) -> AllocatorCode {
    let search = Search::new(graph, functions, allocator);
    let mut own = search.hooks.clone();
    own.extend(search.leading_to(|function| function.sizes_memory));

    let state = search.statics_loaded_by(&own);
    own.extend(search.leading_to(|function| !function.loaded.is_disjoint(&state)));
    if allocator.frees_unseen.is_some() {
        own.extend(search.likely_frees(&state));
    }
    own.extend(search.list_helpers_of(&own));

    let entries = graph.entries.iter();
    let outside = graph
        .callees
        .reach_through(entries, |node| !own.contains(node));
    let below_hooks = search.below_hooks.iter();
    own.extend(below_hooks.filter(|&node| !outside.contains(node)));
    let is_no_hook = |node: &NodeId| !search.hooks.contains(*node);
    AllocatorCode {
        own: own.iter().filter(is_no_hook).collect(),
        copiers: search.copiers(graph, &own),
    }
}

struct Search<'a> {
    functions: BTreeMap<NodeId, &'a Constants>,
    /// By direct calls alone, since an indirect one may seem to lead anywhere.
    callees: Edges,
    hooks: NodeSet,
    below_hooks: NodeSet,
}

impl<'a> Search<'a> {
    fn new(
        graph: &CallGraph,
        functions: &'a BTreeMap<FunctionId, Constants>,
        allocator: &Allocator,
    ) -> Self {
        let hooks: NodeSet = allocator.hooks.keys().copied().map(NodeId::from).collect();
        let mut callees = Edges::with_defaults(graph.bodies.len());
        for (&id, function) in functions {
            callees[id.into()] = function.callees.iter().copied().map(NodeId::from).collect();
        }
        Self {
            functions: functions.iter().map(|(&id, of)| (id.into(), of)).collect(),
            below_hooks: callees.reach(hooks.iter()),
            callees,
            hooks,
        }
    }

    /// The functions below the hooks that lead to one that `is_wanted`, other than through a hook.
    fn leading_to(&self, is_wanted: impl Fn(&Constants) -> bool) -> Vec<NodeId> {
        let wanted = self.functions.iter().filter(|(_, each)| is_wanted(each));
        let starts = wanted.map(|(&node, _)| node);
        let callers = self.callees.reversed();
        let leading = callers.reach_through(starts, |node| !self.hooks.contains(node));
        let below_hooks = self.below_hooks.iter();
        below_hooks.filter(|&node| leading.contains(node)).collect()
    }

    fn statics_loaded_by(&self, loaders: &NodeSet) -> BTreeSet<u64> {
        let loaders = loaders.iter().filter_map(|node| self.functions.get(&node));
        loaders.flat_map(|each| &each.loaded).copied().collect()
    }

    /// A free function that was not found lies below no hook, but it reads the allocator's state.
    fn likely_frees(&self, state: &BTreeSet<u64>) -> Vec<NodeId> {
        let functions = self.functions.iter();
        functions
            .filter(|(_, each)| each.has_type_of_free && !each.loaded.is_disjoint(state))
            .map(|(&node, _)| node)
            .collect()
    }

    fn copiers(&self, graph: &CallGraph, own: &NodeSet) -> NodeSet {
        let leads_to_own = graph.callees.reversed().reach(own.iter());
        let storing = self.functions.iter().filter(|(_, each)| each.stores_bytes);
        let nodes = storing.map(|(&node, _)| node);
        nodes.filter(|&node| !leads_to_own.contains(node)).collect()
    }

    fn calls_only_imports(&self, function: &Constants) -> bool {
        let mut callees = function.callees.iter();
        callees.all(|&callee| !self.functions.contains_key(&callee.into()))
    }

    fn list_helpers_of(&self, callers: &NodeSet) -> Vec<NodeId> {
        let is_list_helper = |node: &NodeId| {
            let function = self.functions.get(node);
            function.is_some_and(|each| !each.stores_bytes && self.calls_only_imports(each))
        };
        let callees = self.callees.neighbours(callers.iter());
        callees.filter(is_list_helper).collect()
    }
}
