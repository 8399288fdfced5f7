//! One aggregator for each question about a heap, and which events each of them hears of.
//!
//! To answer a new question, add a file here and a field to [`Aggregators`], feed it from the
//! methods below, and copy its answer into `Recorded`.

mod anomalies;
mod collections;
mod extent;
mod guest_stack;
mod history;
mod lifetimes;
mod linear_memory;
mod maxima;
mod objects;
mod peak;
mod phases;
mod refusals;
mod regrowth;
mod retention;
mod sizes;
mod stack_figures;
mod stack_table;
mod thread_stacks;
mod timeline;

use super::Amount;
use super::block_table::Block;
use super::context_tree::{ContextId, PhaseId};
use super::heap::Freed;
use super::membership::Membership;
pub use anomalies::{Anomalies, InvalidFree};
pub use collections::{Collections, Garbage};
pub use extent::Extent;
pub use guest_stack::GuestStack;
use history::History;
pub use history::SiteHistory;
pub use lifetimes::Ages;
pub use linear_memory::LinearMemory;
use maxima::Maxima;
pub use maxima::{StackMaximum, WatchedFunction};
pub use objects::{ObjectFigures, Objects};
use peak::Peak;
pub use phases::{MOST_PHASES, Mark, Phases};
pub use refusals::{Refusals, Request};
pub use regrowth::Regrown;
use regrowth::{Regrowth, Replacement};
pub use retention::Retention;
use sizes::Sizes;
pub use stack_figures::Figures;
use stack_table::StackTable;
pub use thread_stacks::ThreadStacks;
pub use timeline::Moment;
use timeline::Timeline;

#[derive(Clone, Default)]
pub struct Aggregators {
    pub stacks: StackTable,
    pub peak: Peak,
    pub maxima: Maxima,
    /// How many bytes have been allocated. Blocks' ages go by it.
    pub clock: u64,
    pub regrowth: Regrowth,
    pub extent: Extent,
    pub refusals: Refusals,
    pub sizes: Sizes,
    pub timeline: Timeline,
    pub history: History,
    pub phases: Phases,
    pub linear_memory: LinearMemory,
    pub anomalies: Anomalies,
    /// How many blocks from before the figures began are still live.
    pub warmup_blocks: u64,
    /// Present if the guest reports on its stack in memory.
    pub guest_stack: Option<GuestStack>,
    /// Present if a collector frees the blocks.
    pub collections: Option<Collections>,
    /// Present only for a leak scan.
    pub retention: Option<Box<Retention>>,
    /// Present once the log has spoken of what JavaScript holds.
    pub objects: Option<Box<Objects>>,
}

impl Aggregators {
    /// `classify` is called if the stack is new. Says whether the block may be a larger copy of another.
    #[inline(always)]
    pub fn allocate(
        &mut self,
        context: ContextId,
        address: u64,
        size: u64,
        classify: impl FnOnce() -> Membership,
    ) -> bool {
        let mut stack = self.stacks.entry(context);
        if !stack.maximum.is_classified {
            self.add_stack(context, classify());
            stack = self.stacks.entry(context);
        }
        // The stack settles its share of the last peak before this block can make a new one.
        let live = stack.figures.allocate(size, self.peak.id());
        self.maxima.allocate(&mut stack.maximum, size, live);
        self.clock = self.clock.wrapping_add(size);
        stack.ages.allocate(self.clock);
        self.extent.allocate(address, size);
        if self.peak.allocate(size) {
            self.extent.note_peak(self.clock);
        }
        self.sizes.count(size);
        !stack.never_regrows
    }

    #[cold]
    pub fn add_stack(&mut self, context: ContextId, membership: Membership) {
        let (maximum, joined) = self.maxima.add_stack(context, membership);
        self.stacks.entry(context).maximum = maximum;
        if let Some(joined) = joined {
            let stack = self.stacks.entry(joined);
            let live = stack.figures.live();
            self.maxima.start_gauge(&mut stack.maximum, live);
        }
    }

    /// An allocation whose free will not be seen.
    #[inline(always)]
    pub fn count(&mut self, context: ContextId, size: u64) {
        let stack = self.stacks.entry(context);
        stack.figures.allocate(size, self.peak.id());
        self.peak.allocate(size);
        self.sizes.count(size);
    }

    #[inline(always)]
    pub fn free(&mut self, address: u64, freed: Freed) {
        let block = freed.block;
        if let Some(objects) = &mut self.objects {
            objects.free(address, block);
        }
        if block.is_from_warmup() {
            return self.free_warmup_block(block);
        }
        let stack = self.stacks.entry(block.context());
        stack.figures.free(&freed, self.peak.id());
        self.maxima.free(&stack.maximum, block.size);
        stack.ages.free(freed.birth, self.clock);
        self.peak.free(block.size);
    }

    /// A collector has freed a block that was given to [`Self::count`].
    pub fn collect(&mut self, block: Block) {
        if block.is_from_warmup() {
            return self.free_warmup_block(block);
        }
        let freed = Freed {
            block,
            birth: 0,
            was_temporary: false,
        };
        let stack = self.stacks.entry(block.context());
        stack.figures.free(&freed, self.peak.id());
        self.peak.free(block.size);
    }

    fn free_warmup_block(&mut self, block: Block) {
        self.warmup_blocks -= 1;
        if let Some(retention) = &mut self.retention {
            retention.free_warmup_block(block);
        }
    }

    /// `old` is the first block to be freed after `new` was made. Says whether that looks like growth.
    #[inline(always)]
    pub fn replace(&mut self, old: Block, new: Block) -> bool {
        let line_of = |block: Block| self.stacks.known(block.context()).maximum.line;
        if old.is_from_warmup() || line_of(old) != line_of(new) {
            return false;
        }
        let verdict = self.regrowth.replace(old, new);
        self.stacks.entry(new.context()).never_regrows = verdict == Replacement::RulesOutGrowth;
        verdict == Replacement::Growth
    }

    pub fn invalid_free(&mut self, free: InvalidFree) {
        self.anomalies.note_invalid_free(free);
        if let Some(retention) = &mut self.retention {
            *retention.invalid_frees.entry(free).or_default() += 1;
        }
    }

    pub fn memory_size(&mut self, bytes: u64) {
        self.linear_memory.resize(bytes);
        if let Some(retention) = &mut self.retention {
            retention.initial_memory.get_or_insert(bytes);
        }
    }

    pub fn memory_grew_outside(&mut self, bytes: u64) {
        let growth = self.linear_memory.resize_outside_allocator(bytes);
        self.anomalies.note_foreign_growth(growth);
    }

    pub fn mark(&mut self, name: &str, micros: u64) -> PhaseId {
        let has_garbage = self.collections.is_some_and(|it| it.may_hold_garbage);
        if let Some(collections) = &mut self.collections {
            collections.marks_with_garbage += u64::from(has_garbage);
        }
        let live = || self.stacks.live_by_context();
        self.phases.mark(name, micros, has_garbage, live)
    }

    pub fn calls_made(&mut self, calls: u64) {
        if let Some(retention) = &mut self.retention {
            retention.count_live(calls, self.stacks.live_by_context());
        }
    }

    pub fn sample_timeline(&mut self, micros: u64) {
        let (live, highest) = match &self.collections {
            Some(collections) => (collections.kept_bytes, collections.kept_bytes),
            None => (self.peak.live_bytes(), self.peak.take_recent_high()),
        };
        self.timeline.add(Moment {
            micros,
            live,
            highest,
            linear_memory: self.linear_memory.bytes(),
        });
    }

    /// Starts the figures again from zero. Anomalies stay, since they taint what follows too, and
    /// so does what is known of the memory as a whole.
    pub fn end_warmup(&mut self) {
        if let Some(retention) = &mut self.retention {
            retention.keep_warmup(self.stacks.live_by_context());
            retention.warmup_bytes = self.stacks.allocated().bytes;
            retention.warmup_peak = self.peak.bytes();
        }
        let live: Amount = self.stacks.live_by_context().into_iter().sum();
        self.warmup_blocks += live.objects;
        self.stacks = StackTable::default();
        self.maxima = Maxima::default();
        self.clock = 0;
        self.regrowth = Regrowth::default();
        self.refusals = Refusals::default();
        self.extent.note_peak(0);
        self.peak = Peak::default();
        self.sizes = Sizes::default();
        self.timeline = Timeline::default();
        self.history = History::default();
        self.phases.forget_marks();
        if let Some(collections) = &mut self.collections {
            *collections = Collections::default();
        }
        if let Some(objects) = &mut self.objects {
            objects.forget_figures();
        }
    }
}
