//! Takes each event of a log to the cursor, the heap and the aggregators.

mod arena_events;
mod collector_events;
mod figures;
mod host_events;
mod request_events;
mod thread_events;

use std::sync::Arc;

use anyhow::{Context, Result};
use rustc_hash::FxHashMap;

use super::Amount;
use super::aggregators::{
    Aggregators, Anomalies, Collections, InvalidFree, LinearMemory, Objects, Request,
};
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
use crate::wire::decode::{
    Caller, ClassId, EventHandler, GrownBuffer, ImportCall, Notice, Report, StackChange,
    SweptSlots, ThreadIndex, decode,
};
use crate::wire::interpreted::InterpreterNotice;
use crate::wire::threads::ThreadNumber;
use thread_events::Threads;

/// The name of the marks that a program's measurements leave.
const MEASURED_MARK: &str = "measure";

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
    /// The address of the block that the last [`Notice::Resize`] named.
    resized_address: u64,
    /// The address that the last [`Notice::Placed`] gave.
    placed_address: u32,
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
            words = decode(words, words.len().saturating_sub(stride), self)?;
            self.aggregators
                .sample_timeline(self.clock.micros_before(words.len()));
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

impl EventHandler for Recorder {
    #[inline(always)]
    fn allocate(&mut self, stack: StackChange, address: u64, size: u64) -> Result<()> {
        let context = self.context_of(stack)?;
        self.allocate_in(context, address, size);
        Ok(())
    }

    /// Many programs free most blocks at once, and such a block need not go into the table.
    #[inline(always)]
    fn allocate_and_free(&mut self, stack: StackChange, address: u64, size: u64) -> Result<()> {
        let context = self.context_of(stack)?;
        if self.needs_each_block() || !self.heap.allocate_and_free(address) {
            self.allocate_then_free(context, address, size);
            return Ok(());
        }
        self.count_block(context, address, size);
        let freed = Freed {
            block: Block::new(context, size),
            birth: self.aggregators.clock,
            was_temporary: true,
        };
        self.aggregators.free(address, freed);
        self.log.just_allocated = None;
        Ok(())
    }

    fn allocate_resized(&mut self, stack: StackChange, size: u64) -> Result<()> {
        self.allocate(stack, self.log.resized_address, size)
    }

    #[inline(always)]
    fn count(&mut self, stack: StackChange, size: u64) -> Result<()> {
        let context = self.context_of(stack)?;
        self.count_in(context, size);
        Ok(())
    }

    #[inline(always)]
    fn free(&mut self, address: u64) {
        if self.arenas.is_some() {
            self.free_among_arenas(address);
        } else {
            self.remove_block(address);
            self.forbid_stores(address);
        }
    }

    #[inline(never)]
    fn free_by_realloc(&mut self, address: u64) {
        self.log.just_allocated = None;
        if self.arenas.is_some() {
            self.log.reallocated = self.heap.block_at(address);
            self.free_among_arenas(address);
        } else {
            self.log.reallocated = self.remove_block(address);
            self.forbid_stores(address);
        }
    }

    #[cold]
    fn report(&mut self, stack: StackChange, report: Report) -> Result<()> {
        let context = self.context_of_report(stack)?;
        self.note_report(report, context);
        Ok(())
    }

    #[inline(never)]
    fn store(&mut self, stack: StackChange, address: u64, size: u64) -> Result<()> {
        let judge = self.stores.as_mut();
        let judge = judge.context("the event log holds a store, but no start of the heap")?;
        judge.stack.apply(stack)?;
        if judge.is_stray(address, size) {
            let cursor = &mut self.log.cursor;
            // Only the cut stacks of allocations are reported.
            let cut_stacks = cursor.cut_stacks;
            let context = judge.stack.settle(cursor, &mut self.contexts)?;
            cursor.cut_stacks = cut_stacks;
            *judge.findings.strays.entry(context).or_default() += 1;
        }
        Ok(())
    }

    fn free_stack(&mut self, stack: StackChange) -> Result<()> {
        self.log.freeing_context = Some(self.context_of(stack)?);
        Ok(())
    }

    #[cold]
    fn mark(&mut self, name: &str, words_left: usize) -> Result<()> {
        let micros = self.clock.micros_before(words_left);
        self.threads.phase = Some(self.aggregators.mark(name, micros));
        self.enter_latest_phase()
    }

    fn sweep(&mut self, slots: SweptSlots) {
        self.sweep_slots(slots);
    }

    fn interpreter_notice(&mut self, notice: InterpreterNotice) -> Result<()> {
        let LogState { cursor, codes, .. } = &mut self.log;
        match notice {
            InterpreterNotice::CodePart(part) => codes.add_part(part),
            InterpreterNotice::Code(key) => self.interpreted.define(key, codes)?,
            InterpreterNotice::Run { depth, frames_kept } => {
                cursor.runs.open(depth as usize, frames_kept as usize);
            }
            InterpreterNotice::Frame { code, position } => {
                let id = self.interpreted.id_of(code, position, codes)?;
                cursor.runs.push(id.site())?;
            }
        }
        Ok(())
    }

    #[cold]
    fn define_caller(&mut self, caller: Caller) -> Result<()> {
        self.callers.define(caller, &mut self.log.cursor.callers)
    }

    #[cold]
    fn define_class(&mut self, name: String) {
        let objects = self.aggregators.objects.get_or_insert_default();
        let classes = &mut objects.figures.classes;
        self.log.classes.push(ClassId(classes.len() as u64));
        classes.push(name);
    }

    #[cold]
    fn begin_thread(&mut self, number: ThreadNumber) -> Result<()> {
        self.add_thread(number)
    }

    #[inline(never)]
    fn switch_thread(&mut self, thread: ThreadIndex) -> Result<()> {
        self.change_thread(thread)
    }

    fn notice(&mut self, notice: Notice) {
        match notice {
            Notice::FreeRange { address, size } => self.free_range(address, size),
            Notice::FreeIfLive { address } => {
                self.end_chunk(address);
                if self.heap.is_live(address) {
                    self.free(address);
                }
            }
            Notice::Resize { address, size } => {
                self.log.resized_address = self.heap.find_resized(address, size);
                self.free_by_realloc(self.log.resized_address);
            }
            Notice::Reallocating { address } => self.begin_realloc(address),
            Notice::Reallocated { address } => {
                self.end_realloc(address);
                self.log.reallocated = self.log.reallocating.take();
            }
            Notice::ReallocFreed { address } => self.end_realloc(address),
            Notice::BufferGrown(buffer) => self.log.grown_buffer = Some(buffer),
            Notice::Placed { address } => self.log.placed_address = address,
            Notice::MarkingEnded => self.update_collections(|it, _| it.end_marking()),
            Notice::SweepingEnded => self.update_collections(Collections::end_sweeping),
            Notice::TaskResumed(call) => self.resume_task(call),
            Notice::StackFound { bytes } => {
                let stack = self.aggregators.guest_stack.get_or_insert_default();
                stack.rest_at(bytes, None);
            }
            Notice::Disorder(cause) => _ = self.aggregators.anomalies.disorder.get_or_insert(cause),
            Notice::MemorySize { bytes } => {
                if bytes > std::mem::replace(&mut self.log.memory_bytes, bytes) {
                    self.log.growing_for = None;
                }
                self.aggregators.memory_size(bytes);
            }
            Notice::MemoryGrewOutside { bytes } => {
                self.log.memory_bytes = bytes;
                self.aggregators.memory_grew_outside(bytes);
            }
            Notice::MemoryRefused { bytes } => self.aggregators.linear_memory.refuse(bytes),
            Notice::Bypass { function } => self.aggregators.anomalies.note_bypass(function),
            Notice::CallsMade { calls } => self.aggregators.calls_made(calls),
            Notice::WarmupEnded => self.end_warmup(),
            Notice::HeapStart { address } => {
                self.stores = Some(Box::new(StoreJudge::new(address, self.frees)));
            }
            Notice::AboutArenas(notice) => self.arena_notice(notice),
            Notice::AboutObjects(notice) => self.object_notice(notice),
            Notice::Measured => {
                // The host ends the batch with it.
                let micros = self.clock.micros_before(0);
                self.aggregators.mark(MEASURED_MARK, micros);
            }
            Notice::AboutStores(notice) => {
                if let Some(judge) = &mut self.stores {
                    judge.notice(notice);
                }
            }
        }
    }
}
