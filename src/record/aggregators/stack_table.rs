//! One entry for each stack, with a part for each aggregator that follows stacks.
//!
//! They share the table so that an event looks its stack up once.

use super::lifetimes::StackAges;
use super::maxima::StackMaximum;
use super::peak::PeakId;
use super::stack_figures::{Figures, StackFigures};
use crate::record::{Amount, ContextId};

#[derive(Clone, Copy, Default)]
pub struct StackEntry {
    pub figures: StackFigures,
    pub maximum: StackMaximum,
    pub ages: StackAges,
    /// Whether it has shown that it does not grow buffers by copying them.
    pub never_regrows: bool,
}

#[derive(Clone, Default)]
pub struct StackTable {
    by_context: Vec<StackEntry>,
}

impl StackTable {
    #[inline(always)]
    pub fn entry(&mut self, context: ContextId) -> &mut StackEntry {
        if context.index() >= self.by_context.len() {
            self.lengthen(context);
        }
        &mut self.by_context[context.index()]
    }

    #[cold]
    fn lengthen(&mut self, context: ContextId) {
        let length = context.index() + 1;
        self.by_context.resize(length, StackEntry::default());
    }

    /// The entry of a context that has allocated.
    #[inline(always)]
    pub fn known(&self, context: ContextId) -> &StackEntry {
        &self.by_context[context.index()]
    }

    pub fn allocated(&self) -> Amount {
        let entries = self.by_context.iter();
        entries.map(|entry| entry.figures.allocated()).sum()
    }

    pub fn live_by_context(&self) -> Vec<Amount> {
        let entries = self.by_context.iter();
        entries.map(|entry| entry.figures.live()).collect()
    }

    /// The figures of each context that has allocated.
    pub fn figures(&self, latest_peak: PeakId) -> Vec<(ContextId, Figures)> {
        ContextId::all()
            .zip(&self.by_context)
            .filter(|(_, entry)| entry.figures.allocated().objects > 0)
            .map(|(context, entry)| (context, entry.figures.as_of(latest_peak)))
            .collect()
    }
}
