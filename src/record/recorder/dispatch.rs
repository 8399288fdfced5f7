//! Takes each decoded event to the part of the recorder that deals with it.

use anyhow::{Context, Result};

use super::{LogState, Recorder};
use crate::record::block_table::Block;
use crate::record::heap::Freed;
use crate::record::stores::StoreJudge;
use crate::wire::decode::{
    Caller, ClassId, EventHandler, Notice, Report, StackChange, SweptSlots, ThreadIndex,
};
use crate::wire::interpreted::InterpreterNotice;
use crate::wire::threads::ThreadNumber;

/// The name of the marks that a program's measurements leave.
const MEASURED_MARK: &str = "measure";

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
            Notice::SweepingEnded => self.end_sweeping(),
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
