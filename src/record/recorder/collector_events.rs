//! The events of a heap whose blocks are not freed by the program.

use super::Recorder;
use crate::record::ContextId;
use crate::record::aggregators::{Collections, Garbage};
use crate::record::block_table::Block;
use crate::record::collected_heap::CollectedHeap;
use crate::record::stores::Frees;
use crate::wire::TypeNumber;
use crate::wire::decode::SweptSlots;

impl Recorder {
    /// Prepares for a log from which frees are missing. It comes before any replay.
    pub fn expect_unseen_frees(&mut self) {
        self.frees = Frees::Unseen;
    }

    /// Prepares for a log that has the steps of a collector in place of frees.
    pub fn expect_collector(&mut self) {
        self.collect_in(CollectedHeap::Swept(Default::default()));
    }

    /// Prepares for a log of a collected heap that has neither.
    pub fn expect_tracing(&mut self) {
        self.collect_in(CollectedHeap::Unswept(Default::default()));
    }

    fn collect_in(&mut self, heap: CollectedHeap) {
        self.expect_unseen_frees();
        self.collected = Some(Box::new(heap));
        self.aggregators.collections = Some(Collections::default());
    }

    /// The lowest address that a block of a traced heap has had.
    pub fn lowest_block(&self) -> Option<u64> {
        match self.collected.as_deref()? {
            CollectedHeap::Unswept(heap) => heap.lowest_address(),
            CollectedHeap::Swept(_) => None,
        }
    }

    /// Frees the blocks that newer ones have taken the place of. It comes before each search for garbage.
    pub fn free_overwritten(&mut self) {
        if let Some(CollectedHeap::Unswept(heap)) = self.collected.as_deref_mut() {
            heap.remove_overwritten(|block| self.aggregators.collect(block));
        }
    }

    /// The type that the runtime has given for the blocks of a context.
    pub fn type_of(&self, context: ContextId) -> Option<TypeNumber> {
        self.contexts.contexts()[context.index()].type_number()
    }

    /// Frees all that a collection would free now.
    pub fn free_garbage(&mut self, garbage: &Garbage) {
        if let Some(heap) = &mut self.collected {
            heap.remove(&garbage.addresses, |block| self.aggregators.collect(block));
        }
        self.update_collections(|it, live_bytes| it.settle(live_bytes, garbage));
        let micros = self.clock.micros_before(0);
        self.aggregators.sample_timeline(micros);
        self.sample_collected_sites(micros);
    }

    /// It may be told more than once of one collection.
    pub(super) fn end_sweeping(&mut self) {
        self.log.has_swept |= self
            .aggregators
            .collections
            .is_some_and(|it| it.is_sweeping());
        self.update_collections(Collections::end_sweeping);
    }

    pub(super) fn count_in(&mut self, context: ContextId, size: u64) {
        let block = Block::new(context, size);
        self.aggregators.count(context, size);
        if let Some(buffer) = self.log.grown_buffer.take() {
            self.aggregators.regrowth.grow_buffer(buffer, block);
        }
        if let Some(heap) = &mut self.collected
            && let Some(collections) = &mut self.aggregators.collections
        {
            collections.allocate(size);
            heap.add(self.log.placed_address, block, |older| {
                self.aggregators.collect(older);
            });
        }
    }

    pub(super) fn sweep_slots(&mut self, slots: SweptSlots) {
        if let Some(CollectedHeap::Swept(heap)) = self.collected.as_deref_mut() {
            heap.sweep(slots, |block| self.aggregators.collect(block));
        }
    }

    /// `update` is also given the bytes that have not been freed.
    pub(super) fn update_collections(&mut self, update: impl FnOnce(&mut Collections, u64)) {
        let live_bytes = self.live_bytes();
        if let Some(collections) = &mut self.aggregators.collections {
            update(collections, live_bytes);
        }
    }
}
