//! Numbers the call sites, and decides what is done around each call.

use super::body::{Body, Call};
use super::call_graph::CallGraph;
use super::hooks::Hooks;
use super::node::{NodeId, NodeMap, NodeSet};
use super::regions::Regions;
use super::tail_calls::TailCalls;
use crate::instrument::manifest::CallSite;
use crate::module::OriginalOffset;
use crate::wire::{SiteId, SiteKind};

/// What is done around a call. A function's slot is the top of the shadow stack as it was on entry.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    /// Writes the site into the slot, and sets the top above it.
    Push(SiteId),
    /// For a function that calls itself. Pushes the site, and pops it after the call. The top is
    /// then at the slot between calls, so recursion needs no step, and no local lives across it.
    PushAndPop(SiteId),
    /// For a function that may return straight to the host, which would leave the top where it is.
    /// Pushes the site as [`Step::Push`] does, and sets the top to the slot after the call.
    PushAndReset(SiteId),
    /// Sets the top to the slot, so that the callee takes the slot over.
    Share,
    /// Puts the top back after a call from the allocator to a tracked function. A loop of such
    /// calls would otherwise push it up without end.
    Restore,
}

/// A step, and the call that it is for.
#[derive(Clone, Copy)]
pub struct CallStep {
    pub offset: OriginalOffset,
    pub step: Step,
}

pub struct SitesAndSteps {
    /// By [`SiteId`].
    pub sites: Vec<CallSite>,
    /// Each function's steps, in the order of their offsets.
    pub steps: NodeMap<Vec<CallStep>>,
}

pub fn choose(
    graph: &CallGraph,
    hooks: &Hooks,
    regions: &Regions,
    needs_frame: &dyn Fn(OriginalOffset) -> bool,
) -> SitesAndSteps {
    let chooser = Chooser::new(graph, hooks, regions, needs_frame);
    let mut sites = SiteTable::new(graph);
    let mut steps = NodeMap::with_defaults(graph.bodies.len());
    for (function, body) in graph.bodies.iter() {
        if regions.tracked.contains(function) {
            steps[function] = chooser.tracked_steps(function, body, &mut sites);
        } else if hooks.contains_key(&function) || regions.inside_hooks.contains(function) {
            steps[function] = chooser.allocator_steps(body);
        }
    }
    SitesAndSteps {
        sites: sites.finish(),
        steps,
    }
}

/// How a tracked function keeps its frame.
#[derive(Clone, Copy, PartialEq)]
enum FrameStyle {
    /// It has one site, which its callers' sites imply.
    Implied,
    /// It calls itself, and pops after each of its other calls.
    Popped,
    /// It may return to a host that called it through a table.
    Reset,
    /// It leaves the top wherever its last call put it.
    Plain,
}

/// A call of a tracked function's that can lead to an event with a stack.
struct TrackedCall<'a> {
    call: &'a Call,
    /// Whether the callee takes over the caller's slot. Such a call is no site.
    shares_slot: bool,
}

/// What is known of the whole graph when one function's steps are chosen.
struct Chooser<'a> {
    hooks: &'a Hooks,
    regions: &'a Regions,
    needs_frame: &'a dyn Fn(OriginalOffset) -> bool,
    tail_calls: TailCalls,
    /// The functions that can be reached other than by a direct call at a site. No caller's site
    /// can then stand for theirs, so theirs cannot be implied.
    entered_without_site: NodeSet,
    /// The functions in a host's table, and those that can take over the slot of one.
    returns_to_host: NodeSet,
    /// The nodes that a call can come back from with the top moved.
    moves_top: NodeSet,
}

impl<'a> Chooser<'a> {
    fn new(
        graph: &CallGraph,
        hooks: &'a Hooks,
        regions: &'a Regions,
        needs_frame: &'a dyn Fn(OriginalOffset) -> bool,
    ) -> Self {
        let tail_calls = TailCalls::new(graph, &regions.tracked);
        let frame_dropping = tail_calls.frame_dropping_edges(graph);
        let mut entered_without_site = graph.entries.clone();
        entered_without_site.extend(frame_dropping.neighbours(graph.bodies.nodes()));
        Self {
            hooks,
            regions,
            needs_frame,
            tail_calls,
            entered_without_site,
            returns_to_host: frame_dropping.reach(graph.in_hosts_table.iter()),
            moves_top: nodes_that_move_top(graph, &regions.tracked),
        }
    }

    /// The steps of a tracked function, whose sites are added to `sites`.
    fn tracked_steps(&self, function: NodeId, body: &Body, sites: &mut SiteTable) -> Vec<CallStep> {
        let calls = self.tracked_calls(function, body);
        let style = self.frame_style(function, body, &calls);
        let mut steps = Vec::new();
        for TrackedCall { call, shares_slot } in calls {
            let step = if shares_slot {
                style.step_for_shared_slot()
            } else {
                let site = sites.add(call, self.site_kind(call));
                if style == FrameStyle::Implied {
                    sites.only_sites[function] = Some(site);
                }
                style.step_for_site(site, call)
            };
            if let Some(step) = step {
                let offset = call.offset;
                steps.push(CallStep { offset, step });
            }
        }
        steps
    }

    /// The steps of a hook, or of an untracked function that a hook can call. An allocator can call
    /// the program's own functions, which move the top as they always do.
    fn allocator_steps(&self, body: &Body) -> Vec<CallStep> {
        body.calls
            .iter()
            .filter(|call| self.moves_top.contains(call.target))
            .map(|call| CallStep {
                offset: call.offset,
                step: Step::Restore,
            })
            .collect()
    }

    fn tracked_calls<'b>(&self, function: NodeId, body: &'b Body) -> Vec<TrackedCall<'b>> {
        body.calls
            .iter()
            .filter(|call| self.regions.leads_to_stack.contains(call.target))
            .map(|call| TrackedCall {
                call,
                shares_slot: self.tail_calls.drops_frame(call) || self.folds(function, call),
            })
            .collect()
    }

    /// Whether a call is recursion that needs no frame. One made by inlined code does, or the
    /// inlined function would be missing from the stack.
    fn folds(&self, caller: NodeId, call: &Call) -> bool {
        call.target == caller && !(self.needs_frame)(call.offset)
    }

    fn frame_style(&self, function: NodeId, body: &Body, calls: &[TrackedCall]) -> FrameStyle {
        let shares_slot = calls.iter().any(|call| call.shares_slot);
        // An exception or a tail call would skip the pop.
        let can_pop = body.handlers.is_none() && body.tail_calls().next().is_none();
        if calls.len() == 1 && !shares_slot && !self.entered_without_site.contains(function) {
            FrameStyle::Implied
        } else if shares_slot && can_pop {
            FrameStyle::Popped
        } else if self.returns_to_host.contains(function) {
            FrameStyle::Reset
        } else {
            FrameStyle::Plain
        }
    }

    fn site_kind(&self, call: &Call) -> SiteKind {
        if self.hooks.contains_key(&call.target) {
            SiteKind::AllocatorCall
        } else {
            SiteKind::Call
        }
    }
}

impl FrameStyle {
    fn step_for_site(self, site: SiteId, call: &Call) -> Option<Step> {
        match self {
            // The previous iteration may have left the top anywhere.
            Self::Implied if call.in_loop => Some(Step::Share),
            Self::Implied => None,
            Self::Popped => Some(Step::PushAndPop(site)),
            Self::Reset => Some(Step::PushAndReset(site)),
            Self::Plain => Some(Step::Push(site)),
        }
    }

    fn step_for_shared_slot(self) -> Option<Step> {
        match self {
            // The top is at the slot already.
            Self::Popped => None,
            Self::Implied | Self::Reset | Self::Plain => Some(Step::Share),
        }
    }
}

/// The tracked nodes, and the indirect nodes that lead straight to one.
fn nodes_that_move_top(graph: &CallGraph, tracked: &NodeSet) -> NodeSet {
    let mut nodes = tracked.clone();
    for node in graph.indirect_nodes() {
        let mut callees = graph.callees[node].iter();
        if callees.any(|&callee| tracked.contains(callee)) {
            nodes.insert(node);
        }
    }
    nodes
}

/// The sites so far. What a site implies is known only once its callee has been planned too.
struct SiteTable {
    sites: Vec<CallSite>,
    /// What each site calls.
    targets: Vec<NodeId>,
    /// The one site of each function whose frame is implied.
    only_sites: NodeMap<Option<SiteId>>,
}

impl SiteTable {
    fn new(graph: &CallGraph) -> Self {
        Self {
            sites: Vec::new(),
            targets: Vec::new(),
            only_sites: NodeMap::with_defaults(graph.callees.len()),
        }
    }

    fn add(&mut self, call: &Call, kind: SiteKind) -> SiteId {
        let site = SiteId(self.sites.len() as u32);
        self.sites.push(CallSite::new(call.offset, kind));
        self.targets.push(call.target);
        site
    }

    fn finish(mut self) -> Vec<CallSite> {
        for (site, target) in self.sites.iter_mut().zip(self.targets) {
            site.implied = self.only_sites[target];
        }
        self.sites
    }
}
