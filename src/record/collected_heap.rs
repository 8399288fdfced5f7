//! The blocks of a heap that has a garbage collector.

use super::block_table::{Block, PlacedBlock};
use super::swept_heap::SweptHeap;
use super::unswept_heap::UnsweptHeap;

#[derive(Clone)]
pub enum CollectedHeap {
    /// The collector logs what it frees.
    Swept(SweptHeap),
    Unswept(UnsweptHeap),
}

impl CollectedHeap {
    /// `free` is given any older blocks that turn out to have been freed.
    pub fn add(&mut self, address: u32, block: Block, free: impl FnMut(Block)) {
        match self {
            Self::Swept(heap) => heap.add(address, block),
            Self::Unswept(heap) => {
                heap.add(address, block);
                if heap.is_crowded() {
                    heap.remove_overwritten(free);
                }
            }
        }
    }

    /// Removes the blocks at `addresses`, which are sorted, and gives each to `free`.
    pub fn remove(&mut self, addresses: &[u64], free: impl FnMut(Block)) {
        match self {
            Self::Swept(heap) => heap.remove(addresses, free),
            Self::Unswept(heap) => heap.remove(addresses, free),
        }
    }

    /// By address.
    pub fn blocks(&self) -> Vec<PlacedBlock> {
        match self {
            Self::Swept(heap) => heap.blocks(),
            Self::Unswept(heap) => heap.blocks(),
        }
    }

    pub fn end_warmup(&mut self) {
        match self {
            Self::Swept(heap) => heap.end_warmup(),
            Self::Unswept(heap) => heap.end_warmup(),
        }
    }
}
