//! A copy of what a recorder has found, from which a profile is made while the guest runs on.

use super::aggregators::{
    Ages, Anomalies, Collections, Extent, Figures, GuestStack, Moment, ObjectFigures, Phases,
    Refusals, Regrown, Retention, SiteHistory, StackMaximum, WatchedFunction,
};
use super::callers::Callers;
use super::context_tree::Context;
use super::gaps::Gaps;
use super::{Amount, ContextId, InterpretedFrames, StoreFindings};
use crate::wire::TypeNumber;

#[derive(Default)]
pub struct Recorded {
    /// The tree of call stacks, by context. A parent comes before its children.
    pub contexts: Vec<Context>,
    /// The figures of each context that allocated.
    pub figures: Vec<(ContextId, Figures)>,
    pub linear_memory: u64,
    pub anomalies: Anomalies,
    /// Present if the recorder was made for a leak scan.
    pub retention: Option<Retention>,
    /// Present if the guest logs its stores.
    pub stores: Option<StoreFindings>,
    /// How many allocations had a stack that lost its middle.
    pub cut_stacks: u64,
    pub timeline: Vec<Moment>,
    pub site_histories: Vec<SiteHistory>,
    /// Entry `n` has the allocations of up to `2^n` bytes that are in no earlier entry.
    pub sizes: Vec<Amount>,
    pub phases: Phases,
    pub callers: Callers,
    pub interpreted: InterpretedFrames,
    pub objects: ObjectFigures,
    /// Present if frees are seen.
    pub holdings: Option<Holdings>,
    /// A context may come twice.
    pub regrown: Vec<(ContextId, Regrown)>,
    pub refusals: Refusals,
    pub guest_stack: Option<GuestStack>,
    /// Present if a collector frees the blocks.
    pub collections: Option<Collections>,
    /// The lowest address that a block of a traced heap has had.
    pub lowest_block: Option<u64>,
}

/// How much was held, for how long, and where in memory.
pub struct Holdings {
    pub stacks: Vec<StackHolding>,
    /// The most that each line has held, by the position that a stack's maximum gives.
    pub lines: Vec<Amount>,
    /// By pattern, up to the last that has found a stack.
    pub watched: Vec<WatchedFunction>,
    pub extent: Extent,
    /// Absent if there were too many blocks to go through.
    pub gaps: Option<Gaps>,
}

pub struct StackHolding {
    pub context: ContextId,
    pub maximum: StackMaximum,
    pub ages: Ages,
}

impl Recorded {
    /// The contexts that a finding names, though they may have no figures. Some come twice.
    pub fn contexts_in_findings(&self) -> Vec<ContextId> {
        let mut contexts = Vec::new();
        contexts.extend(self.retention.iter().flat_map(Retention::contexts));
        contexts.extend(self.refusals.0.iter().map(|(request, _)| request.context));
        contexts.extend(self.guest_stack.iter().flat_map(GuestStack::contexts));
        if let Some(gaps) = self.holdings.as_ref().and_then(|it| it.gaps.as_ref()) {
            contexts.extend(gaps.pinned.keys());
        }
        contexts
    }

    /// The type that the runtime has given for the blocks of a context.
    pub fn type_of(&self, context: ContextId) -> Option<TypeNumber> {
        self.contexts[context.index()].type_number()
    }

    pub fn allocated(&self) -> Amount {
        self.figures
            .iter()
            .map(|(_, figures)| figures.allocated)
            .sum()
    }
}
