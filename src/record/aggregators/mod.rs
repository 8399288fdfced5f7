//! One aggregator for each question about a heap, and which events each of them hears of.
//!
//! To answer a new question, add a file here and a field to [`Aggregators`], feed it from the
//! methods below, and copy its answer into `Recorded`.

mod anomalies;
mod linear_memory;
mod objects;
mod peak;
mod phases;
mod retention;
mod sizes;
mod stack_figures;
mod thread_stacks;
mod timeline;

use super::context_tree::{ContextId, PhaseId};
use super::heap::Freed;
pub use anomalies::{Anomalies, InvalidFree};
pub use linear_memory::LinearMemory;
pub use objects::{ObjectFigures, Objects};
use peak::Peak;
pub use phases::{MOST_PHASES, Mark, Phases};
pub use retention::Retention;
use sizes::Sizes;
pub use stack_figures::Figures;
use stack_figures::StackFigures;
pub use thread_stacks::ThreadStacks;
pub use timeline::Moment;
use timeline::Timeline;

#[derive(Clone, Default)]
pub struct Aggregators {
    pub stacks: StackFigures,
    pub peak: Peak,
    pub sizes: Sizes,
    pub timeline: Timeline,
    pub phases: Phases,
    pub linear_memory: LinearMemory,
    pub anomalies: Anomalies,
    /// Present only for a leak scan.
    pub retention: Option<Box<Retention>>,
    /// Present once the log has spoken of what JavaScript holds.
    pub objects: Option<Box<Objects>>,
}

impl Aggregators {
    #[inline(always)]
    pub fn allocate(&mut self, context: ContextId, size: u64) {
        // The stack settles its share of the last peak before this block can make a new one.
        self.stacks.allocate(context, size, self.peak.id());
        self.peak.allocate(size);
        self.sizes.count(size);
    }

    #[inline(always)]
    pub fn free(&mut self, address: u64, freed: Freed) {
        if let Some(objects) = &mut self.objects {
            objects.free(address, freed.block);
        }
        if !freed.block.is_from_warmup() {
            self.stacks.free(&freed, self.peak.id());
            self.peak.free(freed.block.size);
        } else if let Some(retention) = &mut self.retention {
            retention.free_warmup_block(freed.block);
        }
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
        self.phases
            .mark(name, micros, || self.stacks.live_by_context())
    }

    pub fn calls_made(&mut self, calls: u64) {
        if let Some(retention) = &mut self.retention {
            retention.count_live(calls, self.stacks.live_by_context());
        }
    }

    pub fn sample_timeline(&mut self, micros: u64) {
        self.timeline.add(Moment {
            micros,
            live: self.peak.live_bytes(),
            highest: self.peak.take_recent_high(),
            linear_memory: self.linear_memory.bytes(),
        });
    }

    /// Starts the figures again from zero. Anomalies stay, since they taint what follows too.
    pub fn end_warmup(&mut self) {
        if let Some(retention) = &mut self.retention {
            retention.keep_warmup(self.stacks.live_by_context());
            retention.warmup_bytes = self.stacks.allocated().bytes;
            retention.warmup_peak = self.peak.bytes();
        }
        self.stacks = StackFigures::default();
        self.peak = Peak::default();
        self.sizes = Sizes::default();
        self.timeline = Timeline::default();
        self.phases.forget_marks();
        if let Some(objects) = &mut self.objects {
            objects.forget_figures();
        }
    }
}
