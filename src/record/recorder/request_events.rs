//! The events that say more of an allocation than its size: what it replaces, and whether it failed.

use anyhow::Result;

use super::Recorder;
use crate::record::ContextId;
use crate::record::aggregators::{Refusals, Request};
use crate::record::block_table::{Block, PlacedBlock};
use crate::wire::decode::{Report, StackChange};

impl Recorder {
    /// As for an allocation, but a stack that is cut is not counted as such.
    pub(super) fn context_of_report(&mut self, stack: StackChange) -> Result<ContextId> {
        let cut_stacks = self.log.cursor.cut_stacks;
        let context = self.context_of(stack)?;
        self.log.cursor.cut_stacks = cut_stacks;
        Ok(context)
    }

    pub(super) fn note_report(&mut self, report: Report, context: ContextId) {
        match report {
            Report::RequestGrows { size } => {
                let request = Request { context, size };
                self.settle_growth(request);
                self.log.growing_for = Some(request);
            }
            Report::RequestRefused { size } => {
                let request = Request { context, size };
                self.settle_growth(request);
                self.aggregators.refusals.add(request);
            }
            Report::StackDeepened { bytes } => {
                let stack = self.aggregators.guest_stack.get_or_insert_default();
                stack.deepen(bytes, context);
            }
            Report::StackLeft { bytes } => {
                let stack = self.aggregators.guest_stack.get_or_insert_default();
                stack.rest_at(bytes, Some(context));
            }
            Report::TaskSuspended(call) => self.suspend_task(call),
        }
    }

    /// A request for which memory could not grow has failed, unless it is the next to be heard of.
    #[cold]
    pub(super) fn settle_growth(&mut self, next: Request) {
        if let Some(request) = self.log.growing_for.take()
            && request != next
        {
            self.aggregators.refusals.add(request);
        }
    }

    /// With the requests from which the allocator has not returned, since it has aborted.
    pub(super) fn refusals(&self) -> Refusals {
        let mut refusals = self.aggregators.refusals.clone();
        let logs = self.threads.other_logs().chain([&self.log]);
        for request in logs.filter_map(|log| log.growing_for) {
            refusals.add(request);
        }
        refusals
    }

    /// Is called for each new block.
    #[inline(always)]
    pub(super) fn note_replacement(&mut self, placed: PlacedBlock, may_be_copy: bool) {
        self.log.just_allocated = None;
        if let Some(old) = self.log.reallocated {
            self.log.reallocated = None;
            self.aggregators.regrowth.reallocate(old, placed.block);
        } else if may_be_copy {
            self.log.just_allocated = Some(placed);
        }
    }

    /// Is called for each block that has been freed.
    #[inline(always)]
    pub(super) fn note_if_copied(&mut self, address: u64, old: Block) {
        let Some(new) = self.log.just_allocated else {
            return;
        };
        self.log.just_allocated = None;
        if new.address != address && self.aggregators.replace(old, new.block) {
            self.heap.mark_as_grown(new.address);
        }
    }
}
