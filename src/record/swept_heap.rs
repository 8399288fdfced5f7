//! The blocks of a heap that a collector sweeps, a row of slots at a time.
//!
//! No block is ever looked up by its address, and many are too small for the block table's slots. So
//! each page only has a list of the blocks that start in it.

use super::block_table::{Block, PlacedBlock};
use crate::wire::decode::SweptSlots;

/// A page covers two to this power of addresses. Go's rows start on such pages.
const PAGE_BITS: u32 = 13;

#[derive(Clone, Default)]
pub struct SweptHeap {
    pages: Vec<Vec<PlacedBlock>>,
}

impl SweptHeap {
    pub fn add(&mut self, address: u32, block: Block) {
        let page = (address >> PAGE_BITS) as usize;
        if page >= self.pages.len() {
            self.pages.resize(page + 1, Vec::new());
        }
        let address = address.into();
        self.pages[page].push(PlacedBlock { address, block });
    }

    /// Removes the blocks in the slots that are not kept, and gives each to `free`.
    pub fn sweep(&mut self, slots: SweptSlots, free: impl FnMut(Block)) {
        let (start, slot_bytes) = (u64::from(slots.start), u64::from(slots.slot_bytes));
        let end = start + slot_bytes * u64::from(slots.count);
        let is_freed = |address: u64| {
            (start..end).contains(&address) && {
                let slot = ((address - start) / slot_bytes) as usize;
                slots.kept[slot / 32] >> (slot % 32) & 1 == 0
            }
        };
        let pages = self.pages.iter_mut();
        let pages = pages.take(end.div_ceil(1 << PAGE_BITS) as usize);
        remove_where(pages.skip((start >> PAGE_BITS) as usize), is_freed, free);
    }

    /// Removes the blocks at `addresses`, which are sorted, and gives each to `free`.
    pub fn remove(&mut self, addresses: &[u64], mut free: impl FnMut(Block)) {
        for in_page in addresses.chunk_by(|a, b| a >> PAGE_BITS == b >> PAGE_BITS) {
            let page = self.pages.get_mut((in_page[0] >> PAGE_BITS) as usize);
            let is_freed = |address| in_page.binary_search(&address).is_ok();
            remove_where(page.into_iter(), is_freed, &mut free);
        }
    }

    /// By address.
    pub fn blocks(&self) -> Vec<PlacedBlock> {
        let mut blocks = self.pages.concat();
        blocks.sort_by_key(|placed| placed.address);
        blocks
    }

    pub fn end_warmup(&mut self) {
        for placed in self.pages.iter_mut().flatten() {
            placed.block.mark_as_warmup();
        }
    }
}

fn remove_where<'a>(
    pages: impl Iterator<Item = &'a mut Vec<PlacedBlock>>,
    is_freed: impl Fn(u64) -> bool,
    mut free: impl FnMut(Block),
) {
    for page in pages {
        for placed in page.extract_if(.., |placed| is_freed(placed.address)) {
            free(placed.block);
        }
    }
}
