//! Decides which calls need bookkeeping, and how little each can do with.

mod call_graph;

use std::collections::BTreeMap;

use super::detect::Allocator;
use super::manifest::CallSite;
use crate::module::{FunctionIndex, OriginalOffset};
use crate::toolchain::{Operation, Role};
use crate::wire::{SiteId, SiteKind};
pub use call_graph::{Body, COMPONENT_REALLOC, CallGraph, Handlers, Node, inner_blocks};
use call_graph::{Call, reach};

/// A tail call keeps its caller's frame when fewer than this many can follow it, so that a chain of
/// them deepens the shadow stack by a bounded amount.
const TAIL_CHAIN: usize = 4;

/// What is done around a call. A function's slot is the top of the stack as it was on entry.
#[derive(Clone, Copy, PartialEq)]
pub enum Step {
    /// Write the site into the slot.
    Push(SiteId),
    /// The same, and put the top back afterwards. The function's calls to itself then need nothing.
    PushAndPop(SiteId),
    /// The same, for a function that the host may call with no wrapper to put the top back. It keeps its slot.
    PushAndReset(SiteId),
    /// Hand the slot on to the callee.
    Share,
    /// Put the top back afterwards, or a loop inside an allocator would push it up without end.
    Restore,
}

pub struct Hook {
    pub role: Role,
    /// Whether it can run inside another hook, or another inside it.
    pub nests: bool,
    /// Whether its frees come with a stack.
    pub traces_free: bool,
}

pub struct Plan {
    pub sites: Vec<CallSite>,
    /// For each function, its steps by the offset of the call, in order.
    pub steps: Vec<Vec<(OriginalOffset, Step)>>,
    /// The allocator functions that can be the outermost one.
    pub hooks: BTreeMap<Node, Hook>,
    /// For each node, whether calling it can lead to an event that has a stack.
    pub allocates: Vec<bool>,
    /// For each node, whether it can run while no hook does.
    pub outside: Vec<bool>,
    /// The allocator's inner functions for which that is so.
    pub exposed: Vec<Node>,
}

impl Plan {
    pub fn new(
        graph: &CallGraph,
        allocator: &Allocator,
        traces_frees: bool,
        is_inlined: &dyn Fn(OriginalOffset) -> bool,
    ) -> Self {
        let is_allocator = |node: Node| {
            allocator
                .hooks
                .contains_key(&FunctionIndex::from_index(node))
        };
        let outside = graph.outside(&allocator.hooks);
        let all_hooks = allocator
            .hooks
            .iter()
            .map(|(&function, &role)| (function.index(), role));
        let outermost: Vec<_> = all_hooks
            .filter(|&(function, role)| outside[function] || role.counts_nested)
            .collect();

        let callers = graph.callers();
        // A free that counts inside an allocator has no stack of the program's to go by.
        let traces_free = |role: &Role| {
            traces_frees
                && !role.counts_nested
                && matches!(
                    role.operation,
                    Operation::Free { .. } | Operation::Reallocate { .. }
                )
        };
        let allocating = outermost
            .iter()
            .filter(|hook| hook.1.operation.allocates() || traces_free(&hook.1))
            .map(|hook| hook.0);
        let leads_on = |node: Node| outside[node] && !is_allocator(node);
        let mut allocates = reach(
            &callers,
            allocating.clone().flat_map(|hook| callers[hook].clone()),
            leads_on,
        );
        for (node, allocates) in allocates.iter_mut().enumerate() {
            *allocates &= leads_on(node);
        }
        allocating.for_each(|hook| allocates[hook] = true);

        let inside = reach(
            &graph.callees,
            outermost
                .iter()
                .flat_map(|hook| graph.callees[hook.0].clone()),
            |_| true,
        );
        let exposed: Vec<_> = allocator
            .inner
            .iter()
            .map(|&function| function.index())
            .filter(|&function| outside[function])
            .collect();
        // These are the functions that ask whether a hook is running.
        let growers = (0..graph.ids.len())
            .filter(|&function| leads_on(function) && graph.bodies[function].grows_memory);
        let asking = outermost
            .iter()
            .map(|hook| hook.0)
            .chain(exposed.iter().copied())
            .chain(growers);
        let around = reach(
            &callers,
            asking.flat_map(|function| callers[function].clone()),
            |_| true,
        );
        let hooks = outermost.iter().map(|&(function, role)| {
            (
                function,
                Hook {
                    role,
                    traces_free: traces_free(&role),
                    nests: inside[function] || around[function],
                },
            )
        });

        let steps = vec![Vec::new(); graph.ids.len()];
        let mut plan = Self {
            sites: Vec::new(),
            steps,
            hooks: hooks.collect(),
            allocates,
            outside,
            exposed,
        };
        plan.choose_steps(graph, is_inlined);
        plan.restore_inside_allocators(graph, &inside);
        plan
    }

    /// An allocator can call the program's own functions, which move the stack's top as they always do.
    fn restore_inside_allocators(&mut self, graph: &CallGraph, inside: &[bool]) {
        let has_steps = |node: Node| self.allocates[node] && !self.hooks.contains_key(&node);
        let moves_top: Vec<_> = (0..graph.callees.len())
            .map(|node| {
                has_steps(node)
                    || node >= graph.ids.len() && graph.callees[node].iter().any(|&f| has_steps(f))
            })
            .collect();
        for (function, body) in graph.bodies.iter().enumerate() {
            if (inside[function] || self.hooks.contains_key(&function)) && !has_steps(function) {
                let calls = body.calls.iter().filter(|call| moves_top[call.target]);
                self.steps[function].extend(calls.map(|call| (call.offset, Step::Restore)));
            }
        }
    }

    fn choose_steps(&mut self, graph: &CallGraph, is_inlined: &dyn Fn(OriginalOffset) -> bool) {
        let ends_soon = self.short_tail_chains(graph);
        let loses_frame = |call: &Call| call.is_tail && !ends_soon[call.target];
        // A function that ends such a call in its place must put the top back for it.
        let tail_callees = |node: Node| match graph.bodies.get(node) {
            Some(body) => body
                .calls
                .iter()
                .filter(|call| loses_frame(call))
                .map(|call| call.target)
                .collect(),
            None => graph.callees[node].clone(),
        };
        let in_table = (0..graph.ids.len()).filter(|&function| graph.is_in_hosts_table[function]);
        let resets = reach(
            &(0..graph.callees.len())
                .map(tail_callees)
                .collect::<Vec<_>>(),
            in_table,
            |_| true,
        );
        let mut entered_unseen = graph.is_entry.clone();
        entered_unseen.resize(graph.callees.len(), true);
        for call in graph
            .bodies
            .iter()
            .flat_map(|body| &body.calls)
            .filter(|call| loses_frame(call))
        {
            entered_unseen[call.target] = true;
        }

        let mut targets = Vec::new();
        let mut only_site = vec![None; graph.callees.len()];
        for (function, body) in graph.bodies.iter().enumerate() {
            if !self.allocates[function] || self.hooks.contains_key(&function) {
                continue;
            }
            let calls: Vec<_> = body
                .calls
                .iter()
                .filter(|call| self.allocates[call.target])
                .collect();
            // Folding a call made by inlined code would drop the inlined function from the stack.
            let folds = |call: &Call| call.target == function && !is_inlined(call.offset);
            let shares: Vec<_> = calls
                .iter()
                .map(|call| loses_frame(call) || folds(call))
                .collect();
            let pops = shares.contains(&true)
                && body.handlers.is_none()
                && !body.calls.iter().any(|call| call.is_tail);
            let is_implied = shares == [false] && !entered_unseen[function];

            for (call, shares) in calls.into_iter().zip(shares) {
                let site = SiteId(self.sites.len() as u32);
                if !shares {
                    let kind = if self.hooks.contains_key(&call.target) {
                        SiteKind::AllocatorCall
                    } else {
                        SiteKind::Call
                    };
                    self.sites.push(CallSite::new(call.offset, kind));
                    targets.push(call.target);
                }
                let step = if is_implied {
                    only_site[function] = Some(site);
                    call.in_loop.then_some(Step::Share)
                } else if shares {
                    (!pops).then_some(Step::Share)
                } else if pops {
                    Some(Step::PushAndPop(site))
                } else {
                    Some(if resets[function] {
                        Step::PushAndReset(site)
                    } else {
                        Step::Push(site)
                    })
                };
                self.steps[function].extend(step.map(|step| (call.offset, step)));
            }
        }
        for (site, target) in self.sites.iter_mut().zip(targets) {
            site.implied = only_site[target];
        }
    }

    /// For each node, whether every chain of tail calls from it is shorter than [`TAIL_CHAIN`].
    fn short_tail_chains(&self, graph: &CallGraph) -> Vec<bool> {
        let functions = graph.ids.len();
        let mut ends = vec![false; graph.callees.len()];
        for _ in 0..TAIL_CHAIN {
            let ends_next = |function: Node| {
                self.hooks.contains_key(&function)
                    || !self.allocates[function]
                    || graph.bodies[function]
                        .calls
                        .iter()
                        .all(|call| !call.is_tail || ends[call.target])
            };
            let next: Vec<_> = (0..functions).map(ends_next).collect();
            ends[..functions].copy_from_slice(&next);
            for (ends, members) in ends.iter_mut().zip(&graph.callees).skip(functions) {
                *ends = members
                    .iter()
                    .all(|&member| next.get(member).is_none_or(|&ends| ends));
            }
        }
        ends
    }

    /// Adds a site that stands for no call of the guest's.
    pub fn add_site(&mut self, offset: OriginalOffset, kind: SiteKind) -> SiteId {
        self.sites.push(CallSite::new(offset, kind));
        SiteId(self.sites.len() as u32 - 1)
    }
}
