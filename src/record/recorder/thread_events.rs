//! The events of a heap that several threads share, once a host has put them in one order.

use anyhow::{Result, ensure};

use super::{LogState, Recorder};
use crate::record::context_tree::PhaseId;
use crate::wire::decode::{EventHandler, ThreadIndex};
use crate::wire::threads::ThreadNumber;

#[derive(Clone, Default)]
pub(super) struct Threads {
    /// By [`ThreadIndex`]. The recorder holds the state of the current one in its place.
    waiting: Vec<LogState>,
    current: usize,
    /// The phase of the latest mark, which holds for all threads.
    pub phase: Option<PhaseId>,
    /// The blocks that threads have given to a `realloc` that has not returned, with those threads.
    reallocating: Vec<(u64, usize)>,
}

impl Threads {
    /// Says whether an allocation at this address only shows that a `realloc` has got as far as to
    /// free the block there.
    pub(super) fn take_reallocating(&mut self, address: u64) -> bool {
        self.take_first(|&(block, _)| block == address)
    }

    pub(super) fn other_logs(&self) -> impl Iterator<Item = &LogState> {
        self.waiting.iter()
    }

    pub(super) fn other_logs_mut(&mut self) -> impl Iterator<Item = &mut LogState> {
        self.waiting.iter_mut()
    }

    fn take_first(&mut self, is_wanted: impl Fn(&(u64, usize)) -> bool) -> bool {
        let position = self.reallocating.iter().position(is_wanted);
        position.is_some_and(|position| {
            self.reallocating.swap_remove(position);
            true
        })
    }
}

impl Recorder {
    pub(super) fn add_thread(&mut self, number: ThreadNumber) -> Result<()> {
        let state = LogState {
            thread: Some(number),
            ..LogState::default()
        };
        let index = ThreadIndex(self.threads.waiting.len() as u32);
        self.threads.waiting.push(state);
        if index.0 == 0 {
            std::mem::swap(&mut self.log, &mut self.threads.waiting[0]);
        }
        self.change_thread(index)?;
        self.enter_latest_phase()
    }

    #[inline]
    pub(super) fn change_thread(&mut self, index: ThreadIndex) -> Result<()> {
        let threads = &mut self.threads;
        let next = index.0 as usize;
        ensure!(next < threads.waiting.len(), "the event log is damaged");
        let cut_stacks = std::mem::take(&mut self.log.cursor.cut_stacks);
        std::mem::swap(&mut self.log, &mut threads.waiting[threads.current]);
        std::mem::swap(&mut self.log, &mut threads.waiting[next]);
        threads.current = next;
        self.log.cursor.cut_stacks = cut_stacks;

        if let Some(objects) = &mut self.aggregators.objects {
            objects.is_in_finalizer = self.log.is_in_finalizer;
        }
        if let (Some(retention), Some(thread)) = (&mut self.aggregators.retention, self.log.thread)
        {
            retention.thread_stacks.start_turn(thread);
        }
        if self.log.phase != self.threads.phase {
            self.enter_latest_phase()?;
        }
        Ok(())
    }

    /// Puts the current stack, and those that follow on this thread, into the latest phase.
    pub(super) fn enter_latest_phase(&mut self) -> Result<()> {
        self.log.phase = self.threads.phase;
        let base = self.contexts.base(self.log.phase, self.log.thread);
        self.log.cursor.rebase(base, &mut self.contexts)
    }

    /// A `realloc` that fails is not heard of again, so a thread's last one is forgotten here.
    pub(super) fn begin_realloc(&mut self, address: u64) {
        let current = self.threads.current;
        self.threads.take_first(|&(_, thread)| thread == current);
        self.threads.reallocating.push((address, current));
        self.log.reallocating = self.heap.block_at(address);
        self.log.just_allocated = None;
    }

    /// Frees the block, unless another thread has been given its address meanwhile.
    pub(super) fn end_realloc(&mut self, address: u64) {
        let own = (address, self.threads.current);
        if self.threads.take_first(|&entry| entry == own) {
            self.free(address);
        }
    }
}
