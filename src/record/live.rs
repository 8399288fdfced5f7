//! The blocks that are live, by address.
//!
//! Allocators hand out neighbouring addresses, so a table indexed by address stays in the cache where
//! a hash map does not. It has one slot for every 16 bytes, in pages that exist only where blocks do.
//! A block that finds its slot taken, or that does not fit in one, goes to a hash map.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::contexts::ContextId;

const SLOT_SPAN_BITS: u32 = 4;
const PAGE_SPAN_BITS: u32 = 12;
const SLOTS: usize = 1 << (PAGE_SPAN_BITS - SLOT_SPAN_BITS);
/// Higher addresses, which only a 64-bit memory has, would make the directory too long.
const TABLE_END: u64 = 1 << 35;
const FIRST_SWEEP_AT_PAGES: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Block {
    pub context: ContextId,
    pub size: u64,
}

/// From the top: 32 bits of size, 27 of context, one that marks the slot as taken, and the 4 bits of
/// the address that the slot's position does not give.
#[derive(Clone, Copy, Default, PartialEq)]
struct Slot(u64);

impl Slot {
    const EMPTY: Self = Self(0);
    const TAKEN: u64 = 1 << SLOT_SPAN_BITS;
    /// Stands in for the size in a slot whose block was freed.
    const FREED: u64 = 1 << 32;
    const KEY_MASK: u64 = 2 * Self::TAKEN - 1;
    const CONTEXT_SHIFT: u32 = SLOT_SPAN_BITS + 1;

    fn key(address: u64) -> u64 {
        (address | Self::TAKEN) & Self::KEY_MASK
    }

    fn new(address: u64, block: Block) -> Self {
        Self(
            block.size << 32 | u64::from(block.context) << Self::CONTEXT_SHIFT | Self::key(address),
        )
    }

    fn freed(address: u64) -> Self {
        Self(Self::FREED | address & (Self::TAKEN - 1))
    }

    fn is_taken(self) -> bool {
        self.0 & Self::TAKEN != 0
    }

    fn holds(self, address: u64) -> bool {
        self.0 & Self::KEY_MASK == Self::key(address)
    }

    fn block(self) -> Block {
        Block {
            context: self.0 as u32 >> Self::CONTEXT_SHIFT,
            size: self.0 >> 32,
        }
    }
}

type Page = [Slot; SLOTS];

#[derive(Clone, Default)]
pub struct LiveBlocks {
    directory: Vec<Option<Box<Page>>>,
    pages: usize,
    pages_after_sweep: usize,
    overflow: FxHashMap<u64, Block>,
    /// Empty blocks whose address was handed out again, as a bump allocator does.
    covered: FxHashMap<u64, Vec<Block>>,
}

impl LiveBlocks {
    /// Adds a block. Returns the one that was at this address, if its free was missed.
    #[inline(always)]
    pub fn insert(&mut self, address: u64, block: Block) -> Option<Block> {
        if self.overflow.is_empty()
            && block.size >> 32 == 0
            && let Some(slot) = self.slot(address)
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
            .take_from_table(address)
            .or_else(|| self.overflow.remove(&address));
        if address < TABLE_END && self.slot(address).is_none() {
            self.add_page(address);
        }
        match self.slot(address) {
            Some(slot) if !slot.is_taken() && block.size >> 32 == 0 => {
                *slot = Slot::new(address, block)
            }
            _ => drop(self.overflow.insert(address, block)),
        }
        if let Some(empty) = previous.filter(|previous| previous.size == 0) {
            self.covered.entry(address).or_default().push(empty);
            return None;
        }
        previous
    }

    #[inline(always)]
    pub fn remove(&mut self, address: u64) -> Option<Block> {
        self.take_from_table(address)
            .or_else(|| self.remove_slowly(address))
    }

    #[inline(never)]
    fn remove_slowly(&mut self, address: u64) -> Option<Block> {
        self.overflow.remove(&address).or_else(|| {
            let blocks = self.covered.get_mut(&address)?;
            let block = blocks.pop();
            if blocks.is_empty() {
                self.covered.remove(&address);
            }
            block
        })
    }

    #[inline(always)]
    fn take_from_table(&mut self, address: u64) -> Option<Block> {
        let slot = self.slot(address).filter(|slot| slot.holds(address))?;
        Some(std::mem::replace(slot, Slot::freed(address)).block())
    }

    #[inline(always)]
    fn slot(&mut self, address: u64) -> Option<&mut Slot> {
        let page = self
            .directory
            .get_mut((address >> PAGE_SPAN_BITS) as usize)?
            .as_mut()?;
        Some(&mut page[(address >> SLOT_SPAN_BITS) as usize % SLOTS])
    }

    fn add_page(&mut self, address: u64) {
        if self.pages >= FIRST_SWEEP_AT_PAGES.max(2 * self.pages_after_sweep) {
            self.drop_empty_pages();
        }
        let position = (address >> PAGE_SPAN_BITS) as usize;
        if position >= self.directory.len() {
            self.directory.resize(position + 1, None);
        }
        self.directory[position] = Some(Box::new([Slot::EMPTY; SLOTS]));
        self.pages += 1;
    }

    /// Keeps the table in step with the live heap when an allocator never reuses an address.
    fn drop_empty_pages(&mut self) {
        for entry in &mut self.directory {
            if entry
                .take_if(|page| page.iter().all(|slot| !slot.is_taken()))
                .is_some()
            {
                self.pages -= 1;
            }
        }
        self.pages_after_sweep = self.pages;
    }

    pub fn get(&mut self, address: u64) -> Option<Block> {
        let in_table = self
            .slot(address)
            .filter(|slot| slot.holds(address))
            .map(|slot| slot.block());
        in_table.or_else(|| self.overflow.get(&address).copied())
    }

    /// Whether a block is remembered to have been freed at this address.
    pub fn was_freed(&mut self, address: u64) -> bool {
        self.slot(address)
            .is_some_and(|slot| *slot == Slot::freed(address))
    }

    /// The blocks that start in a range, in order.
    pub fn within(&self, range: Range<u64>) -> Vec<(u64, Block)> {
        let first = range.start >> PAGE_SPAN_BITS;
        let pages = (first..=range.end >> PAGE_SPAN_BITS)
            .zip(self.directory.get(first as usize..).unwrap_or_default());
        let in_table = pages.flat_map(|(number, page)| {
            let slots = (0..)
                .zip(page.iter().flat_map(|page| page.iter()))
                .filter(|(_, slot)| slot.is_taken());
            slots.map(move |(position, slot): (u64, _)| {
                (
                    number << PAGE_SPAN_BITS
                        | position << SLOT_SPAN_BITS
                        | slot.0 & (Slot::TAKEN - 1),
                    slot.block(),
                )
            })
        });
        let overflow = self
            .overflow
            .iter()
            .map(|(&address, &block)| (address, block));
        let covered = self
            .covered
            .iter()
            .flat_map(|(&address, blocks)| blocks.iter().map(move |&block| (address, block)));
        let mut blocks: Vec<_> = in_table
            .chain(overflow)
            .chain(covered)
            .filter(|(address, _)| range.contains(address))
            .collect();
        blocks.sort_unstable_by_key(|(address, block)| (*address, block.size));
        blocks
    }

    /// Sets bits in the context of every block.
    pub fn mark_all(&mut self, mark: ContextId) {
        let slots = self
            .directory
            .iter_mut()
            .flatten()
            .flat_map(|page| page.iter_mut());
        for slot in slots.filter(|slot| slot.is_taken()) {
            *slot = Slot::new(
                slot.0,
                Block {
                    context: slot.block().context | mark,
                    ..slot.block()
                },
            );
        }
        for block in self
            .overflow
            .values_mut()
            .chain(self.covered.values_mut().flatten())
        {
            block.context |= mark;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_table_does_not_grow_with_addresses_that_were_freed() {
        let mut live = LiveBlocks::default();
        let kept = Block {
            context: 7,
            size: 3,
        };
        live.insert(5, kept);
        for page in 1..10 * FIRST_SWEEP_AT_PAGES as u64 {
            live.insert(
                page << PAGE_SPAN_BITS,
                Block {
                    context: 2,
                    size: 8,
                },
            );
            live.remove(page << PAGE_SPAN_BITS);
        }
        assert!(live.directory.iter().flatten().count() <= FIRST_SWEEP_AT_PAGES);
        assert_eq!(live.remove(5), Some(kept));
    }
}
