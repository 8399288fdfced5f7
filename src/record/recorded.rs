//! A copy of what a recorder has found, from which a profile is made while the guest runs on.

use super::aggregators::{Anomalies, Figures, Moment, ObjectFigures, Phases, Retention};
use super::callers::Callers;
use super::context_tree::Context;
use super::{Amount, ContextId, StoreFindings};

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
    /// Entry `n` has the allocations of up to `2^n` bytes that are in no earlier entry.
    pub sizes: Vec<Amount>,
    pub phases: Phases,
    pub callers: Callers,
    pub objects: ObjectFigures,
}

impl Recorded {
    pub fn allocated(&self) -> Amount {
        self.figures
            .iter()
            .map(|(_, figures)| figures.allocated)
            .sum()
    }
}
