//! A map from address to block, built for the way allocators behave.
//!
//! Allocators hand out neighbouring addresses, so a table indexed by address stays in the cache
//! where a hash map does not. It has one slot for every 16 bytes, in pages that exist only where
//! blocks do. A page with few blocks lists only their slots. A block that finds its slot taken, or
//! that does not fit in one, goes to a hash map.

mod directory;
mod page;
mod slot;

use std::ops::Range;

use rustc_hash::FxHashMap;

use directory::Directory;
use page::{PAGE_SPAN_BITS, Page, address_of};
use slot::Slot;
pub use slot::{Block, PlacedBlock};

/// This many pages have all their slots from the start, which is fastest.
const FULL_AT_ONCE: usize = 256;
/// Freed blocks are first forgotten when about this much room has been added.
const FIRST_SWEEP_AT_BYTES: usize = 8 << 20;
const FULL_PAGE_BYTES: usize = 2048;
/// With its share of a page and of a group.
const LISTED_SLOT_BYTES: usize = 64;

#[derive(Clone, Default)]
pub struct BlockTable {
    directory: Directory,
    pages_made_full_at_once: usize,
    /// Estimates of the room that the pages take.
    bytes: usize,
    bytes_after_sweep: usize,
    /// The blocks that have no slot.
    overflow: FxHashMap<u64, Block>,
    /// Empty blocks whose address was handed out again, as a bump allocator does.
    covered: FxHashMap<u64, Vec<Block>>,
}

impl BlockTable {
    /// Adds a block. Returns the one that was at this address, if its free was missed.
    #[inline(always)]
    pub fn insert(&mut self, address: u64, block: Block) -> Option<Block> {
        if self.overflow.is_empty()
            && block.fits_in_slot()
            && let Some(slot) = self.slot_mut(address)
            && !slot.is_taken()
        {
            *slot = Slot::new(address, block);
            return None;
        }
        self.insert_slowly(address, block)
    }

    #[inline(never)]
    fn insert_slowly(&mut self, address: u64, block: Block) -> Option<Block> {
        let previous = self
            .take_from_slot(address)
            .or_else(|| self.overflow.remove(&address));
        if self.slot_mut(address).is_none() {
            self.add_slot(address);
        }
        match self.slot_mut(address) {
            Some(slot) if !slot.is_taken() && block.fits_in_slot() => {
                *slot = Slot::new(address, block);
            }
            _ => {
                self.overflow.insert(address, block);
            }
        }
        match previous {
            Some(empty) if empty.size == 0 => {
                self.covered.entry(address).or_default().push(empty);
                None
            }
            _ => previous,
        }
    }

    #[inline(always)]
    pub fn remove(&mut self, address: u64) -> Option<Block> {
        self.take_from_slot(address)
            .or_else(|| self.remove_slowly(address))
    }

    #[inline(never)]
    fn remove_slowly(&mut self, address: u64) -> Option<Block> {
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

    #[inline(always)]
    fn take_from_slot(&mut self, address: u64) -> Option<Block> {
        let slot = self.slot_mut(address).filter(|slot| slot.holds(address))?;
        Some(std::mem::replace(slot, Slot::freed(address)).block())
    }

    fn slot(&self, address: u64) -> Slot {
        let page = self.directory.page(address);
        page.map_or(Slot::EMPTY, |page| page.slot(address))
    }

    #[inline(always)]
    fn slot_mut(&mut self, address: u64) -> Option<&mut Slot> {
        self.directory.page_mut(address)?.slot_mut(address)
    }

    fn add_slot(&mut self, address: u64) {
        if self.bytes >= FIRST_SWEEP_AT_BYTES.max(2 * self.bytes_after_sweep) {
            self.sweep();
        }
        // An allocator fills page after page with blocks of one kind.
        let page_before = self
            .directory
            .page(address.wrapping_sub(1 << PAGE_SPAN_BITS));
        let follows_crowded_page = page_before.is_some_and(Page::is_crowded);
        let page = self.directory.add_page(address);
        if follows_crowded_page {
            page.make_full();
        } else if self.pages_made_full_at_once < FULL_AT_ONCE {
            self.pages_made_full_at_once += 1;
            page.make_full();
        } else {
            page.add_slot(address);
        }
        self.bytes += if page.is_full() {
            FULL_PAGE_BYTES
        } else {
            LISTED_SLOT_BYTES
        };
    }

    /// Keeps the table in step with the live heap when an allocator never reuses an address.
    fn sweep(&mut self) {
        self.bytes = 0;
        for page in self.directory.pages_mut() {
            page.shrink();
            self.bytes += match page {
                Page::Full(_) => FULL_PAGE_BYTES,
                Page::Listed(slots) => slots.len() * LISTED_SLOT_BYTES,
            };
        }
        self.directory.drop_empty_groups();
        self.bytes_after_sweep = self.bytes;
    }

    pub fn get(&self, address: u64) -> Option<Block> {
        match self.slot(address) {
            slot if slot.holds(address) => Some(slot.block()),
            _ => self.overflow.get(&address).copied(),
        }
    }

    /// Whether a block is remembered to have been freed at this address.
    pub fn was_freed(&self, address: u64) -> bool {
        self.slot(address) == Slot::freed(address)
    }

    /// The blocks that start in a range, by address.
    pub fn within(&self, range: Range<u64>) -> Vec<PlacedBlock> {
        let mut found = Vec::new();
        let mut visit = |address: u64, block: Block| {
            if range.contains(&address) {
                found.push(PlacedBlock { address, block });
            }
        };
        for (start, page) in self
            .directory
            .pages(range.start..=range.end.max(range.start))
        {
            for (position, slot) in page.taken() {
                visit(address_of(start, position, slot), slot.block());
            }
        }
        for (&address, &block) in &self.overflow {
            visit(address, block);
        }
        for (&address, blocks) in &self.covered {
            for &block in blocks {
                visit(address, block);
            }
        }
        found.sort_unstable_by_key(|placed| (placed.address, placed.block.size));
        found
    }

    /// The last block that starts no later than `address`, of those that have a slot.
    pub fn last_up_to(&self, address: u64) -> Option<PlacedBlock> {
        self.directory
            .pages(0..=address)
            .rev()
            .find_map(|(start, page)| {
                let blocks = page.taken().map(|(position, slot)| PlacedBlock {
                    address: address_of(start, position, slot),
                    block: slot.block(),
                });
                let candidates = blocks.filter(|placed| placed.address <= address);
                candidates.max_by_key(|placed| placed.address)
            })
    }

    pub fn mark_all_as_warmup(&mut self) {
        for page in self.directory.pages_mut() {
            page.mark_all_as_warmup();
        }
        let covered = self.covered.values_mut().flatten();
        for block in self.overflow.values_mut().chain(covered) {
            block.mark_as_warmup();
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

    #[test]
    fn the_table_does_not_grow_with_addresses_that_were_freed() {
        let mut table = BlockTable::default();
        let kept = Block::new(ContextId(7), 3);
        table.insert(5, kept);
        let most_pages = FIRST_SWEEP_AT_BYTES / LISTED_SLOT_BYTES;
        for page in 1..3 * most_pages as u64 {
            table.insert(page << PAGE_SPAN_BITS, Block::new(ContextId(2), 8));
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
            let block = Block::new(ContextId(step as u32), 1 + step as u64);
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
        let listed = table
            .within(0..u64::MAX)
            .into_iter()
            .map(|it| (it.address, it.block));
        assert!(listed.eq(model));
    }
}
