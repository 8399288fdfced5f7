//! A map from address to block, built for the way allocators behave.
//!
//! Allocators hand out neighbouring addresses, so a table indexed by address stays in the cache
//! where a hash map does not. It has one slot for every 16 bytes, in pages that exist only where
//! blocks do. A page with few blocks lists only their slots. A block that finds its slot taken, or
//! that does not fit in one, goes to a hash map.

mod directory;
mod full_page;
mod page;
mod slot;

use std::ops::Range;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use directory::Directory;
use page::Page;
pub use slot::{Block, DatedBlock, PlacedBlock};
use slot::{SLOT_SPAN_BITS, Slot};

/// A page covers two to this power of addresses.
const PAGE_SPAN_BITS: u32 = 12;
const SLOTS_PER_PAGE: usize = 1 << (PAGE_SPAN_BITS - SLOT_SPAN_BITS);
/// This many pages have all their slots from the start, which is fastest.
const FULL_AT_ONCE: usize = 256;
/// Freed blocks are first forgotten when about this much room has been added.
const FIRST_SWEEP_AT_BYTES: usize = 8 << 20;

#[derive(Clone, Default)]
pub struct BlockTable {
    directory: Directory,
    pages_made_full_at_once: usize,
    /// Estimates of the room that the pages take.
    bytes: usize,
    bytes_after_sweep: usize,
    /// The blocks that have no slot.
    overflow: FxHashMap<u64, DatedBlock>,
    /// Empty blocks whose address was handed out again, as a bump allocator does.
    covered: FxHashMap<u64, Vec<DatedBlock>>,
}

impl BlockTable {
    /// Adds a block. Returns the one that was at this address, if its free was missed.
    #[inline(always)]
    pub fn insert(&mut self, address: u64, dated: DatedBlock) -> Option<DatedBlock> {
        if self.overflow.is_empty() && self.put_in_slot(address, dated) {
            return None;
        }
        self.insert_slowly(address, dated)
    }

    #[inline(never)]
    fn insert_slowly(&mut self, address: u64, dated: DatedBlock) -> Option<DatedBlock> {
        let previous = self
            .take_from_slot(address)
            .or_else(|| self.overflow.remove(&address));
        if !self.put_in_slot(address, dated) {
            if dated.block.fits_in_slot() && !self.slot(address).is_some_and(Slot::is_taken) {
                self.make_room(address, dated.birth);
            }
            if !self.put_in_slot(address, dated) {
                self.overflow.insert(address, dated);
            }
        }
        match previous {
            Some(empty) if empty.block.size == 0 => {
                self.covered.entry(address).or_default().push(empty);
                None
            }
            _ => previous,
        }
    }

    #[inline(always)]
    pub fn remove(&mut self, address: u64) -> Option<DatedBlock> {
        match self.take_from_slot(address) {
            Some(dated) => Some(dated),
            None => self.remove_slowly(address),
        }
    }

    #[inline(never)]
    fn remove_slowly(&mut self, address: u64) -> Option<DatedBlock> {
        if let Some(block) = self.overflow.remove(&address) {
            return Some(block);
        }
        let covered = self.covered.get_mut(&address)?;
        let block = covered.pop();
        if covered.is_empty() {
            self.covered.remove(&address);
        }
        block
    }

    /// Fails unless the address has a slot that is not taken.
    #[inline(always)]
    pub fn mark_as_freed(&mut self, address: u64) -> bool {
        let page = self.directory.page_mut(address);
        self.overflow.is_empty() && page.is_some_and(|page| page.mark_as_freed(address))
    }

    #[inline(always)]
    fn put_in_slot(&mut self, address: u64, dated: DatedBlock) -> bool {
        match self.directory.page_mut(address) {
            Some(page) if dated.block.fits_in_slot() => page.put(address, dated),
            _ => false,
        }
    }

    #[inline(always)]
    fn take_from_slot(&mut self, address: u64) -> Option<DatedBlock> {
        self.directory.page_mut(address)?.take(address)
    }

    /// Gives nothing for a slot that has no room yet.
    fn slot(&self, address: u64) -> Option<Slot> {
        self.directory.page(address)?.slot(address)
    }

    fn make_room(&mut self, address: u64, birth: u64) {
        if self.bytes >= FIRST_SWEEP_AT_BYTES.max(2 * self.bytes_after_sweep) {
            self.sweep();
        }
        // An allocator fills page after page with blocks of one kind.
        let page_before = self
            .directory
            .page(address.wrapping_sub(1 << PAGE_SPAN_BITS));
        let follows_crowded_page = page_before.is_some_and(Page::is_crowded);
        let page = self.directory.add_page(address);
        let bytes_before = page.bytes();
        if !matches!(page, Page::Listed(_)) {
            page.make_room(address, birth);
        } else if follows_crowded_page {
            page.make_full(birth);
        } else if self.pages_made_full_at_once < FULL_AT_ONCE {
            self.pages_made_full_at_once += 1;
            page.make_full(birth);
        } else {
            page.make_room(address, birth);
        }
        self.bytes += page.bytes() - bytes_before;
    }

    /// Keeps the table in step with the live heap when an allocator never reuses an address.
    fn sweep(&mut self) {
        self.bytes = 0;
        for page in self.directory.pages_mut() {
            page.shrink();
            self.bytes += page.bytes();
        }
        self.directory.drop_empty_groups();
        self.bytes_after_sweep = self.bytes;
    }

    pub fn get(&self, address: u64) -> Option<Block> {
        match self.slot(address) {
            Some(slot) if slot.holds(address) => Some(slot.block()),
            _ => Some(self.overflow.get(&address)?.block),
        }
    }

    /// Whether a block is remembered to have been freed at this address.
    pub fn was_freed(&self, address: u64) -> bool {
        self.slot(address) == Some(Slot::freed(address))
    }

    /// The blocks that start in a range, by address.
    pub fn within(&self, range: Range<u64>) -> impl Iterator<Item = PlacedBlock> {
        let pages = self
            .directory
            .pages(range.start..=range.end.max(range.start));
        let in_slots = pages.flat_map(|(start, page)| page.blocks(start));
        let order = |placed: &PlacedBlock| (placed.address, placed.block.size);
        let mut others = self.without_slots();
        others.sort_unstable_by_key(order);
        in_slots
            .merge_by(others, move |one, other| order(one) <= order(other))
            .filter(move |placed| range.contains(&placed.address))
    }

    fn without_slots(&self) -> Vec<PlacedBlock> {
        let mut blocks = Vec::new();
        for (&address, &DatedBlock { block, .. }) in &self.overflow {
            blocks.push(PlacedBlock { address, block });
        }
        for (&address, covered) in &self.covered {
            for &DatedBlock { block, .. } in covered {
                blocks.push(PlacedBlock { address, block });
            }
        }
        blocks
    }

    /// The last block that starts no later than `address`, of those that have a slot.
    pub fn last_up_to(&self, address: u64) -> Option<PlacedBlock> {
        let mut pages = self.directory.pages(0..=address).rev();
        pages.find_map(|(start, page)| {
            let blocks = page.blocks(start);
            blocks.take_while(|placed| placed.address <= address).last()
        })
    }

    pub fn mark_as_grown(&mut self, address: u64) {
        if let Some(dated) = self.overflow.get_mut(&address) {
            dated.block.mark_as_grown();
        } else if let Some(page) = self.directory.page_mut(address) {
            page.mark_as_grown(address);
        }
    }

    pub fn mark_all_as_warmup(&mut self) {
        for page in self.directory.pages_mut() {
            page.mark_all_as_warmup();
        }
        let covered = self.covered.values_mut().flatten();
        for dated in self.overflow.values_mut().chain(covered) {
            dated.block.mark_as_warmup();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;
    use crate::record::context_tree::ContextId;

    fn dated(context: u32, size: u64, birth: u64) -> DatedBlock {
        let block = Block::new(ContextId(context), size);
        DatedBlock { block, birth }
    }

    #[test]
    fn the_table_does_not_grow_with_addresses_that_were_freed() {
        let mut table = BlockTable::default();
        let kept = dated(7, 3, 3);
        table.insert(5, kept);
        let most_pages = FIRST_SWEEP_AT_BYTES / page::LISTED_SLOT_BYTES;
        for page in 1..3 * most_pages as u64 {
            table.insert(page << PAGE_SPAN_BITS, dated(2, 8, page));
            table.remove(page << PAGE_SPAN_BITS);
        }
        assert!(table.directory.pages_mut().count() <= most_pages + 128);
        assert_eq!(table.remove(5), Some(kept));
    }

    #[test]
    fn it_agrees_with_a_map_for_dense_sparse_and_far_addresses() {
        let random = &mut StdRng::seed_from_u64(1);
        let (mut table, mut model) = (BlockTable::default(), BTreeMap::new());
        for step in 0..40_000 {
            let (start, span) =
                [(16, 1 << 12), (1 << 20, 1 << 20), (u64::MAX << 24, 1 << 18)][step % 3];
            let address = start + 16 * random.random_range(0..span);
            let block = dated(step as u32, 1 + step as u64, 5 * step as u64);
            if random.random_bool(0.6) {
                assert_eq!(table.insert(address, block), model.insert(address, block));
            } else {
                assert_eq!(table.remove(address), model.remove(&address));
            }
            if step % 5000 == 0 {
                table.sweep();
            }
            let last = table.last_up_to(address + 7).map(|it| it.address);
            assert_eq!(last, model.range(..=address).next_back().map(|(&at, _)| at));
        }
        let listed = table.within(0..u64::MAX).map(|it| (it.address, it.block));
        assert!(listed.eq(model.into_iter().map(|(at, dated)| (at, dated.block))));
    }
}
