//! Replays a log into the cursor, the heap and the aggregators.

mod arena_events;
mod collector_events;
mod dispatch;
mod figures;
mod history;
mod host_events;
mod request_events;
mod thread_events;

use std::sync::Arc;

use anyhow::Result;
use rustc_hash::FxHashMap;

use super::Amount;
use super::aggregators::{Aggregators, Anomalies, InvalidFree, LinearMemory, Objects, Request};
use super::arenas::Arenas;
use super::block_table::{Block, DatedBlock, PlacedBlock};
use super::callers::Callers;
use super::clock::LogClock;
use super::collected_heap::CollectedHeap;
use super::context_tree::{ContextId, ContextTree, Limits, PhaseId};
use super::cursor::StackCursor;
use super::heap::{Freed, Heap};
use super::interpreted::{Definitions, Numbering};
use super::membership::{DefinedFrames, LineKey, Membership, PatternSet, StackClassifier};
use super::stores::{Frees, StoreJudge};
use crate::wire::Batch;
use crate::wire::decode::{ClassId, EventHandler, GrownBuffer, ImportCall, StackChange, decode};
use crate::wire::threads::ThreadNumber;
use thread_events::Threads;

/// How much a recorder keeps.
#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    Figures,
    /// Also what a leak scan needs, which costs a little on each event.
    ForLeakScan,
}

#[derive(Clone)]
pub struct Recorder {
    /// That of the current thread.
    log: LogState,
    threads: Threads,
    clock: LogClock,
    contexts: ContextTree,
    callers: Callers,
    interpreted: Box<Numbering>,
    heap: Heap,
    /// Takes the place of `heap` if a collector frees the blocks.
    collected: Option<Box<CollectedHeap>>,
    aggregators: Aggregators,
    frees: Frees,
    /// Without one, each stack is a line of its own.
    classifier: Option<Arc<dyn StackClassifier>>,
    /// Present once the log has said that it holds stores.
    stores: Option<Box<StoreJudge>>,
    /// Present once the log has spoken of an arena.
    arenas: Option<Box<Arenas>>,
}

/// All that belongs to one log, and not to the heap that it allocates from.
#[derive(Clone, Default)]
struct LogState {
    cursor: StackCursor,
    /// Present if threads share the heap.
    thread: Option<ThreadNumber>,
    /// The phase that the cursor is in.
    phase: Option<PhaseId>,
    /// Each log numbers its classes from zero. These are their numbers among those of all logs.
    classes: Vec<ClassId>,
    codes: Definitions,
    is_in_finalizer: bool,
    /// The address of the block that the last `Notice::Resize` named.
    resized_address: u64,
    /// The address that the last `Notice::Placed` gave.
    placed_address: u32,
    /// Whether a collection has ended since the sites were last sampled.
    has_swept: bool,
    /// The stack of the free that comes next, where the guest logs those.
    freeing_context: Option<ContextId>,
    /// The block that a `realloc` has freed, and that the next allocation replaces.
    reallocated: Option<Block>,
    /// The block that a `realloc` which has not returned was given, if threads share the heap.
    reallocating: Option<Block>,
    /// What the runtime has said that the next allocation replaces.
    grown_buffer: Option<GrownBuffer>,
    /// The latest block, if nothing has been freed since, and it may be a copy of the next that is.
    just_allocated: Option<PlacedBlock>,
    /// The request for which the allocator has tried to grow memory, until that is seen to work.
    growing_for: Option<Request>,
    /// The size of memory that this log last gave.
    memory_bytes: u64,
    /// The frames of each task that has made way for another, innermost first.
    suspended_stacks: FxHashMap<ImportCall, Vec<u32>>,
}

impl Recorder {
    /// Prepares for a module with `site_count` call sites.
    pub fn new(site_count: usize, detail: Detail) -> Self {
        Self::with_limits(site_count, detail, Limits::default())
    }

    pub(super) fn with_limits(site_count: usize, detail: Detail, limits: Limits) -> Self {
        let mut aggregators = Aggregators::default();
        if detail == Detail::ForLeakScan {
            aggregators.retention = Some(Box::default());
        }
        Self {
            log: LogState::default(),
            threads: Threads::default(),
            clock: LogClock::default(),
            contexts: ContextTree::new(site_count, limits),
            callers: Callers::default(),
            interpreted: Box::default(),
            heap: Heap::default(),
            collected: None,
            aggregators,
            frees: Frees::Seen,
            classifier: None,
            stores: None,
            arenas: None,
        }
    }

    /// It comes before any replay.
    pub fn classify_with(&mut self, classifier: Arc<dyn StackClassifier>) {
        self.classifier = Some(classifier);
    }

    pub fn replay(&mut self, batch: &Batch) -> Result<()> {
        self.replay_observed(batch, &mut |_| {})
    }

    /// Replays a batch, and calls `observe` after it.
    ///
    /// Growth of memory is logged before the allocation that needed it. After growth, `observe` is
    /// held back until that allocation is in the figures, and is then called at once.
    pub fn replay_observed(&mut self, batch: &Batch, observe: &mut dyn FnMut(&Self)) -> Result<()> {
        self.clock.start_batch(batch);
        self.aggregators.linear_memory.start_batch();
        let mut words = batch.words;
        loop {
            let is_awaiting = self.linear_memory().awaits_allocation();
            let live_before = self.live_bytes();
            let stride = if is_awaiting {
                1
            } else {
                self.clock.words_per_sample()
            };
            let words_before = words.len();
            words = decode(words, words_before.saturating_sub(stride), self)?;
            let micros = self.clock.micros_before(words.len());
            self.aggregators.sample_timeline(micros);
            self.sample_sites_if_due(micros, words_before - words.len());
            if std::mem::take(&mut self.log.has_swept) {
                self.sample_collected_sites(micros);
            }
            if is_awaiting && self.live_bytes() > live_before {
                self.aggregators.linear_memory.stop_awaiting();
                observe(self);
            }
            if words.is_empty() {
                break;
            }
        }
        if !self.linear_memory().awaits_allocation() {
            observe(self);
        }
        Ok(())
    }

    /// A recorder that goes on from here with its figures at zero.
    pub fn fork(&self) -> Self {
        let mut fork = self.clone();
        fork.aggregators.anomalies = Anomalies {
            disorder: self.aggregators.anomalies.disorder,
            ..Anomalies::default()
        };
        if let Some(judge) = &mut fork.stores {
            judge.forget_stores();
        }
        fork.end_warmup();
        fork.aggregators
            .sample_timeline(fork.clock.micros_before(0));
        fork
    }

    pub fn allocated(&self) -> Amount {
        self.aggregators.stacks.allocated()
    }

    pub fn live_bytes(&self) -> u64 {
        self.aggregators.peak.live_bytes()
    }

    pub fn live_by_context(&self) -> Vec<Amount> {
        self.aggregators.stacks.live_by_context()
    }

    pub fn linear_memory(&self) -> &LinearMemory {
        &self.aggregators.linear_memory
    }

    /// Every live block, by address.
    pub fn live_blocks(&self) -> Vec<PlacedBlock> {
        match &self.collected {
            Some(heap) => heap.blocks(),
            None => self.heap.blocks().collect(),
        }
    }

    /// The addresses of the live blocks that the host may hold.
    pub fn held_by_host(&self) -> Vec<u64> {
        let objects = self.aggregators.objects.as_deref();
        objects.map_or(Vec::new(), Objects::held_by_host)
    }

    #[inline(always)]
    fn context_of(&mut self, stack: StackChange) -> Result<ContextId> {
        if let Some(judge) = &mut self.stores {
            judge.stack.apply(stack)?;
            return judge.stack.settle(&mut self.log.cursor, &mut self.contexts);
        }
        self.log.cursor.advance(stack, &mut self.contexts)
    }

    #[inline(always)]
    fn allocate_in(&mut self, context: ContextId, address: u64, size: u64) {
        if self.arenas.is_some() {
            self.allocate_among_arenas(context, address, size);
        } else {
            self.add_block(context, address, size);
            self.allow_stores(address, size);
        }
    }

    #[inline(never)]
    fn allocate_then_free(&mut self, context: ContextId, address: u64, size: u64) {
        self.allocate_in(context, address, size);
        self.free(address);
    }

    /// Whether anything but the figures waits to hear of the next block.
    #[inline(always)]
    fn needs_each_block(&self) -> bool {
        self.arenas.is_some()
            || self.stores.is_some()
            || self.aggregators.retention.is_some()
            || self.log.reallocated.is_some()
            || self.log.growing_for.is_some()
    }

    #[inline(always)]
    fn add_block(&mut self, context: ContextId, address: u64, size: u64) {
        if self.log.growing_for.is_some() {
            self.settle_growth(Request { context, size });
        }
        let mut block = Block::new(context, size);
        if self.log.reallocated.is_some() {
            block.mark_as_grown();
        }
        let birth = self.aggregators.clock.wrapping_add(size);
        if let Some(overwritten) = self.heap.allocate(address, DatedBlock { block, birth }) {
            self.note_unseen_free(address, overwritten);
        }
        let may_be_copy = self.count_block(context, address, size);
        self.note_replacement(PlacedBlock { address, block }, may_be_copy);
        if let Some(retention) = &mut self.aggregators.retention {
            retention.note_block(address, size);
        }
    }

    /// Says whether the block may be a larger copy of another.
    #[inline(always)]
    fn count_block(&mut self, context: ContextId, address: u64, size: u64) -> bool {
        let classifier = self.classifier.as_deref();
        let frames = DefinedFrames {
            callers: &self.callers,
            interpreted: &self.interpreted.frames,
        };
        let classify = || classify(context, classifier, &self.contexts, frames);
        self.aggregators.allocate(context, address, size, classify)
    }

    /// Gives nothing if no block is live at the address.
    #[inline(always)]
    fn remove_block(&mut self, address: u64) -> Option<Block> {
        let Some(freed) = self.heap.free(address) else {
            self.note_invalid_free(address);
            return None;
        };
        let block = freed.block;
        self.aggregators.free(address, freed);
        self.note_if_copied(address, block);
        Some(block)
    }

    #[inline(always)]
    fn allow_stores(&mut self, address: u64, size: u64) {
        if let Some(judge) = &mut self.stores {
            judge.allocate(address, size);
        }
    }

    #[inline(always)]
    fn forbid_stores(&mut self, address: u64) {
        if let Some(judge) = &mut self.stores {
            judge.free(address);
        }
    }

    #[cold]
    fn note_unseen_free(&mut self, address: u64, DatedBlock { block, birth }: DatedBlock) {
        if !self.threads.take_reallocating(address) {
            self.aggregators.anomalies.unseen_frees += 1;
        }
        let freed = Freed {
            block,
            birth,
            was_temporary: false,
        };
        self.aggregators.free(address, freed);
    }

    #[cold]
    fn note_invalid_free(&mut self, address: u64) {
        self.aggregators.invalid_free(InvalidFree {
            context: self.log.freeing_context,
            is_double: self.heap.was_freed(address),
        });
    }

    fn free_range(&mut self, address: u64, size: u64) {
        self.end_chunk(address);
        if self.heap.has_block(address, size) {
            self.free(address);
            return;
        }
        for placed in self.heap.blocks_in(address, size) {
            self.free(placed.address);
        }
    }

    fn end_warmup(&mut self) {
        self.heap.end_warmup();
        if let Some(heap) = &mut self.collected {
            heap.end_warmup();
        }
        self.aggregators.end_warmup();
        self.log.cursor.cut_stacks = 0;
        for log in self.threads.other_logs_mut().chain([&mut self.log]) {
            log.just_allocated = None;
            log.growing_for = None;
            log.reallocating = None;
        }
    }
}

#[cold]
fn classify(
    context: ContextId,
    classifier: Option<&dyn StackClassifier>,
    contexts: &ContextTree,
    frames: DefinedFrames,
) -> Membership {
    match classifier {
        Some(classifier) => classifier.classify(&mut contexts.steps_of(context), frames),
        None => Membership {
            line: LineKey(context.index() as u64),
            patterns: PatternSet::default(),
        },
    }
}
