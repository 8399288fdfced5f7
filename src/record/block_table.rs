//! A map from address to block, built for the way allocators behave.
//!
//! Allocators hand out neighbouring addresses, so a table indexed by address stays in the cache
//! where a hash map does not. It has one slot for every 16 bytes, in pages that exist only where
//! blocks do. A block that finds its slot taken, or that does not fit in one, goes to a hash map.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::context_tree::ContextId;

/// A slot covers two to this power of addresses.
const SLOT_SPAN_BITS: u32 = 4;
/// A page covers two to this power of addresses.
const PAGE_SPAN_BITS: u32 = 12;
const SLOTS_PER_PAGE: usize = 1 << (PAGE_SPAN_BITS - SLOT_SPAN_BITS);
/// Higher addresses, which only a 64-bit memory has, would make the directory too long.
const TABLE_END: u64 = 1 << 35;
const FIRST_SWEEP_AT_PAGES: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Block {
    pub size: u64,
    /// The context that allocated it, and the [`Block::WARMUP`] bit. A slot has 27 bits for these.
    origin: u32,
}

impl Block {
    const WARMUP: u32 = 1 << 26;

    #[inline(always)]
    pub fn new(context: ContextId, size: u64) -> Self {
        Self {
            size,
            origin: context.0,
        }
    }

    #[inline(always)]
    pub fn context(self) -> ContextId {
        ContextId(self.origin & !Self::WARMUP)
    }

    /// Whether it was allocated before the figures began.
    #[inline(always)]
    pub fn is_from_warmup(self) -> bool {
        self.origin & Self::WARMUP != 0
    }

    #[inline(always)]
    fn fits_in_slot(self) -> bool {
        self.size >> Slot::SIZE_SHIFT == 0
    }
}

#[derive(Clone, Copy)]
pub struct PlacedBlock {
    pub address: u64,
    pub block: Block,
}

/// A block in one word. From the top: 32 bits of size, 27 of origin, one that marks the slot as
/// taken, and the 4 bits of the address that the slot's position does not give.
#[derive(Clone, Copy, PartialEq)]
struct Slot(u64);

impl Slot {
    const EMPTY: Self = Self(0);
    const LOW_ADDRESS: u64 = Self::TAKEN - 1;
    const TAKEN: u64 = 1 << SLOT_SPAN_BITS;
    const ORIGIN_SHIFT: u32 = SLOT_SPAN_BITS + 1;
    const SIZE_SHIFT: u32 = 32;
    /// Stands in for the size in a slot whose block was freed.
    const FREED: u64 = 1 << Self::SIZE_SHIFT;

    fn new(address: u64, block: Block) -> Self {
        let origin = u64::from(block.origin) << Self::ORIGIN_SHIFT;
        Self(block.size << Self::SIZE_SHIFT | origin | Self::key(address))
    }

    /// What a free leaves behind, so that a second free of the address is known as such.
    fn freed(address: u64) -> Self {
        Self(Self::FREED | address & Self::LOW_ADDRESS)
    }

    /// The low bits of a slot that holds a block at `address`.
    fn key(address: u64) -> u64 {
        Self::TAKEN | address & Self::LOW_ADDRESS
    }

    fn is_taken(self) -> bool {
        self.0 & Self::TAKEN != 0
    }

    fn holds(self, address: u64) -> bool {
        self.0 & (Self::TAKEN | Self::LOW_ADDRESS) == Self::key(address)
    }

    fn block(self) -> Block {
        Block {
            size: self.0 >> Self::SIZE_SHIFT,
            origin: self.0 as u32 >> Self::ORIGIN_SHIFT,
        }
    }

    fn mark_as_warmup(&mut self) {
        self.0 |= u64::from(Block::WARMUP) << Self::ORIGIN_SHIFT;
    }
}

type Page = [Slot; SLOTS_PER_PAGE];

#[derive(Clone, Default)]
pub struct BlockTable {
    directory: Vec<Option<Box<Page>>>,
    pages: usize,
    pages_after_sweep: usize,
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
        if address < TABLE_END && self.slot(address).is_none() {
            self.add_page(address);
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

    fn slot(&self, address: u64) -> Option<Slot> {
        let page = self.directory.get(page_number(address))?.as_ref()?;
        Some(page[position_in_page(address)])
    }

    #[inline(always)]
    fn slot_mut(&mut self, address: u64) -> Option<&mut Slot> {
        let page = self.directory.get_mut(page_number(address))?.as_mut()?;
        Some(&mut page[position_in_page(address)])
    }

    fn add_page(&mut self, address: u64) {
        if self.pages >= FIRST_SWEEP_AT_PAGES.max(2 * self.pages_after_sweep) {
            self.drop_empty_pages();
        }
        let number = page_number(address);
        if number >= self.directory.len() {
            self.directory.resize(number + 1, None);
        }
        self.directory[number] = Some(Box::new([Slot::EMPTY; SLOTS_PER_PAGE]));
        self.pages += 1;
    }

    /// Keeps the table in step with the live heap when an allocator never reuses an address.
    fn drop_empty_pages(&mut self) {
        for entry in &mut self.directory {
            if let Some(page) = entry
                && page.iter().all(|slot| !slot.is_taken())
            {
                *entry = None;
                self.pages -= 1;
            }
        }
        self.pages_after_sweep = self.pages;
    }

    pub fn get(&self, address: u64) -> Option<Block> {
        match self.slot(address) {
            Some(slot) if slot.holds(address) => Some(slot.block()),
            _ => self.overflow.get(&address).copied(),
        }
    }

    /// Whether a block is remembered to have been freed at this address.
    pub fn was_freed(&self, address: u64) -> bool {
        self.slot(address) == Some(Slot::freed(address))
    }

    /// The blocks that start in a range, by address.
    pub fn within(&self, range: Range<u64>) -> Vec<PlacedBlock> {
        let mut found = Vec::new();
        let mut visit = |address: u64, block: Block| {
            if range.contains(&address) {
                found.push(PlacedBlock { address, block });
            }
        };
        let past_last_page = self
            .directory
            .len()
            .min(page_number(range.end).saturating_add(1));
        for number in page_number(range.start)..past_last_page {
            let Some(page) = &self.directory[number] else {
                continue;
            };
            for (position, slot) in page.iter().enumerate() {
                if slot.is_taken() {
                    visit(address_of(number, position, *slot), slot.block());
                }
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
        let pages = self.directory.iter().enumerate();
        for (number, page) in pages.take(page_number(address).saturating_add(1)).rev() {
            let Some(page) = page else {
                continue;
            };
            for (position, &slot) in page.iter().enumerate().rev() {
                let start = address_of(number, position, slot);
                if slot.is_taken() && start <= address {
                    return Some(PlacedBlock {
                        address: start,
                        block: slot.block(),
                    });
                }
            }
        }
        None
    }

    pub fn mark_all_as_warmup(&mut self) {
        for page in self.directory.iter_mut().flatten() {
            for slot in page.iter_mut().filter(|slot| slot.is_taken()) {
                slot.mark_as_warmup();
            }
        }
        let covered = self.covered.values_mut().flatten();
        for block in self.overflow.values_mut().chain(covered) {
            block.origin |= Block::WARMUP;
        }
    }
}

#[inline(always)]
fn page_number(address: u64) -> usize {
    (address >> PAGE_SPAN_BITS) as usize
}

#[inline(always)]
fn position_in_page(address: u64) -> usize {
    (address >> SLOT_SPAN_BITS) as usize % SLOTS_PER_PAGE
}

fn address_of(page_number: usize, position_in_page: usize, slot: Slot) -> u64 {
    (page_number as u64) << PAGE_SPAN_BITS
        | (position_in_page as u64) << SLOT_SPAN_BITS
        | slot.0 & Slot::LOW_ADDRESS
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_table_does_not_grow_with_addresses_that_were_freed() {
        let mut table = BlockTable::default();
        let kept = Block::new(ContextId(7), 3);
        table.insert(5, kept);
        for page in 1..10 * FIRST_SWEEP_AT_PAGES as u64 {
            table.insert(page << PAGE_SPAN_BITS, Block::new(ContextId(2), 8));
            table.remove(page << PAGE_SPAN_BITS);
        }
        assert!(table.directory.iter().flatten().count() <= FIRST_SWEEP_AT_PAGES);
        assert_eq!(table.remove(5), Some(kept));
    }
}
