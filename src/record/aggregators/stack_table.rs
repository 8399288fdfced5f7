//! One entry for each stack, with a part for each aggregator that follows stacks.
//!
//! They share the table so that an event looks its stack up once.

use super::lifetimes::StackAges;
use super::maxima::{LineId, StackMaximum};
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

    pub fn count(&self) -> usize {
        self.by_context.len()
    }

    /// The stacks that hold any bytes.
    pub fn holding(&self) -> impl Iterator<Item = (ContextId, &StackEntry)> {
        let entries = ContextId::all().zip(&self.by_context);
        entries.filter(|(_, entry)| entry.figures.live().bytes > 0)
    }

    /// As [`Self::holding`], with the line of each and its bytes.
    pub fn live_bytes_with_lines(&self) -> impl Iterator<Item = (ContextId, LineId, u64)> {
        self.holding()
            .map(|(context, entry)| (context, entry.maximum.line, entry.figures.live().bytes))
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
