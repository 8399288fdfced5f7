//! What does a leak scan need to know beyond the figures?

use std::collections::BTreeMap;
use std::ops::Range;

use super::{InvalidFree, ThreadStacks};
use crate::record::block_table::Block;
use crate::record::{Amount, ContextId};

#[derive(Clone, Default)]
pub struct Retention {
    /// How often each happened.
    pub invalid_frees: BTreeMap<InvalidFree, u64>,
    /// What was live after some of the calls of the entry point, earliest first.
    pub live_counts: Vec<LiveCount>,
    /// The bytes that warm-up allocated.
    pub warmup_bytes: u64,
    /// The most that was live during warm-up.
    pub warmup_peak: u64,
    /// The size of the memory before it grew. Static data lies below this.
    pub initial_memory: Option<u64>,
    /// The addresses that blocks have ever had.
    pub used: Option<Range<u64>>,
    /// The addresses of those blocks that started in the initial memory.
    pub used_initially: Option<Range<u64>>,
    pub thread_stacks: ThreadStacks,
    /// What is left of warm-up's blocks.
    warmup_live_by_context: Vec<Amount>,
}

/// What was live after a number of measured calls, with the blocks of warm-up.
#[derive(Clone)]
pub struct LiveCount {
    pub calls: u64,
    by_context: Vec<Amount>,
}

impl LiveCount {
    pub fn of(&self, context: ContextId) -> Amount {
        self.by_context
            .get(context.index())
            .copied()
            .unwrap_or_default()
    }
}

impl Retention {
    /// The contexts that a scan's findings may name, though they have no figures. Some come twice.
    pub fn contexts(&self) -> impl Iterator<Item = ContextId> {
        let counted = self
            .live_counts
            .iter()
            .flat_map(|count| holding_blocks(&count.by_context));
        let freeing = self.invalid_frees.keys().filter_map(|free| free.context);
        counted
            .chain(holding_blocks(&self.warmup_live_by_context))
            .chain(freeing)
    }

    pub(in crate::record) fn note_block(&mut self, address: u64, size: u64) {
        let block = address..address.saturating_add(size);
        widen(&mut self.used, &block);
        self.thread_stacks.note_block(address, size);
        if self.initial_memory.is_some_and(|bytes| address < bytes) {
            widen(&mut self.used_initially, &block);
        }
    }

    pub(super) fn free_warmup_block(&mut self, block: Block) {
        let left = &mut self.warmup_live_by_context[block.context().index()];
        left.objects -= 1;
        left.bytes = left.bytes.wrapping_sub(block.size);
    }

    pub(super) fn count_live(&mut self, calls: u64, live_by_context: Vec<Amount>) {
        let by_context = self.with_warmup(live_by_context);
        self.live_counts.push(LiveCount { calls, by_context });
    }

    /// Takes over what is live as warm-up ends, since the figures are about to forget it.
    pub(super) fn keep_warmup(&mut self, live_by_context: Vec<Amount>) {
        self.warmup_live_by_context = self.with_warmup(live_by_context);
    }

    fn with_warmup(&self, mut by_context: Vec<Amount>) -> Vec<Amount> {
        let warmup = &self.warmup_live_by_context;
        by_context.resize(by_context.len().max(warmup.len()), Amount::default());
        for (sum, left) in by_context.iter_mut().zip(warmup) {
            *sum += *left;
        }
        by_context
    }
}

fn holding_blocks(by_context: &[Amount]) -> impl Iterator<Item = ContextId> {
    ContextId::all()
        .zip(by_context)
        .filter(|(_, amount)| amount.objects > 0)
        .map(|(context, _)| context)
}

fn widen(span: &mut Option<Range<u64>>, block: &Range<u64>) {
    let span = span.get_or_insert_with(|| block.clone());
    span.start = span.start.min(block.start);
    span.end = span.end.max(block.end);
}
