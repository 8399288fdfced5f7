//! The blocks of a heap whose collector does not log what it frees.
//!
//! The host finds the garbage by tracing. Where it keeps a block that the collector frees, that shows
//! once a newer block lies in its place.

use super::block_table::{Block, PlacedBlock};

/// Unless the host traces, overwritten blocks are looked for each time the list has doubled and
/// grown by this many. So the list stays in proportion to the heap.
const FEWEST_NEW_BLOCKS: usize = 1 << 20;

#[derive(Clone, Default)]
pub struct UnsweptHeap {
    /// A block comes after all that it has overwritten.
    blocks: Vec<PlacedBlock>,
    /// How many at the start of `blocks` are sorted by address, and apart.
    settled: usize,
    lowest_address: Option<u64>,
}

impl UnsweptHeap {
    pub fn add(&mut self, address: u32, block: Block) {
        let address = address.into();
        self.blocks.push(PlacedBlock { address, block });
        self.lowest_address = Some(address.min(self.lowest_address.unwrap_or(address)));
    }

    pub fn is_crowded(&self) -> bool {
        self.blocks.len() > 2 * self.settled + FEWEST_NEW_BLOCKS
    }

    /// The lowest that any block has had.
    pub fn lowest_address(&self) -> Option<u64> {
        self.lowest_address
    }

    /// Removes each block that a newer one overlaps, and gives it to `free`.
    pub fn remove_overwritten(&mut self, mut free: impl FnMut(Block)) {
        let mut by_address: Vec<(usize, PlacedBlock)> = self.blocks.drain(..).enumerate().collect();
        by_address.sort_by_key(|(_, placed)| placed.address);
        let mut age_of_last = 0;
        for (age, placed) in by_address {
            if let Some(&last) = self.blocks.last()
                && placed.address < last.address + last.block.size
            {
                if age < age_of_last {
                    free(placed.block);
                    continue;
                }
                free(last.block);
                self.blocks.pop();
            }
            self.blocks.push(placed);
            age_of_last = age;
        }
        self.settled = self.blocks.len();
    }

    /// Removes the blocks at `addresses`, and gives each to `free`. Both lists must be in the same
    /// order, as they are after [`Self::remove_overwritten`].
    pub fn remove(&mut self, addresses: &[u64], mut free: impl FnMut(Block)) {
        let mut addresses = addresses.iter().peekable();
        let is_freed = |placed: &mut PlacedBlock| addresses.next_if_eq(&&placed.address).is_some();
        for placed in self.blocks.extract_if(.., is_freed) {
            free(placed.block);
        }
        self.settled = self.blocks.len();
    }

    /// By address.
    pub fn blocks(&self) -> Vec<PlacedBlock> {
        let mut blocks = self.blocks.clone();
        blocks.sort_by_key(|placed| placed.address);
        blocks
    }

    pub fn end_warmup(&mut self) {
        for placed in &mut self.blocks {
            placed.block.mark_as_warmup();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::ContextId;

    #[test]
    fn a_block_goes_once_a_newer_one_overlaps_it() {
        let mut heap = UnsweptHeap::default();
        let oldest_first = [(16, 64), (96, 8), (112, 7), (160, 5), (48, 10), (80, 48)];
        for (address, size) in oldest_first {
            heap.add(address, Block::new(ContextId::ROOT, size));
        }
        let mut freed = Vec::new();
        heap.remove_overwritten(|block| freed.push(block.size));
        assert_eq!(freed, [64, 8, 7]);
        let addresses: Vec<_> = heap.blocks().iter().map(|it| it.address).collect();
        assert_eq!(addresses, [48, 80, 160]);
        assert_eq!(heap.lowest_address(), Some(16));
    }
}
