//! The blocks that are live in one memory, and what each allocation and free does to them.

use super::block_table::{Block, BlockTable, DatedBlock, PlacedBlock};

/// No allocation succeeds at address zero.
const NO_ADDRESS: u64 = 0;
/// How far into its block a plain pointer, Rust's `Rc` and C++'s `make_shared` put a value.
const HEADER_SIZES: [u64; 4] = [0, 8, 12, 16];

#[derive(Clone, Default)]
pub struct Heap {
    blocks: BlockTable,
    /// The address of the latest allocation, until that is freed.
    newest: u64,
}

pub struct Freed {
    pub block: Block,
    pub birth: u64,
    /// Whether nothing was allocated while it lived.
    pub was_temporary: bool,
}

impl Heap {
    /// Adds a block. Returns the one that was at this address, if its free was missed.
    #[inline(always)]
    pub fn allocate(&mut self, address: u64, block: DatedBlock) -> Option<DatedBlock> {
        self.newest = address;
        self.blocks.insert(address, block)
    }

    /// Gives nothing if no block is live at the address.
    #[inline(always)]
    pub fn free(&mut self, address: u64) -> Option<Freed> {
        let DatedBlock { block, birth } = self.blocks.remove(address)?;
        let was_temporary = self.newest == address;
        // Written as a choice of values, since a branch here would often be mispredicted.
        self.newest = if was_temporary {
            NO_ADDRESS
        } else {
            self.newest
        };
        Some(Freed {
            block,
            birth,
            was_temporary,
        })
    }

    /// Leaves things as a block does that is freed at once. Fails, with no change, if the address is
    /// not known to be vacant.
    #[inline(always)]
    pub fn allocate_and_free(&mut self, address: u64) -> bool {
        let is_vacant = self.blocks.mark_as_freed(address);
        if is_vacant {
            self.newest = NO_ADDRESS;
        }
        is_vacant
    }

    pub fn block_at(&self, address: u64) -> Option<Block> {
        self.blocks.get(address)
    }

    pub fn mark_as_grown(&mut self, address: u64) {
        self.blocks.mark_as_grown(address);
    }

    pub fn is_live(&self, address: u64) -> bool {
        self.blocks.get(address).is_some()
    }

    /// Whether a block is remembered to have been freed at the address.
    pub fn was_freed(&self, address: u64) -> bool {
        self.blocks.was_freed(address)
    }

    pub fn has_block(&self, address: u64, size: u64) -> bool {
        self.blocks
            .get(address)
            .is_some_and(|block| block.size == size)
    }

    /// The live block that an address lies in.
    pub fn block_around(&self, address: u64) -> Option<PlacedBlock> {
        let before = self.block_just_before(address);
        let before = before.or_else(|| self.blocks.last_up_to(address))?;
        (address - before.address < before.block.size).then_some(before)
    }

    /// A program points to a block's start or just past a header, and those are quick to try.
    fn block_just_before(&self, address: u64) -> Option<PlacedBlock> {
        HEADER_SIZES.into_iter().find_map(|header| {
            let start = address.checked_sub(header)?;
            let block = self.blocks.get(start)?;
            (header < block.size).then_some(PlacedBlock {
                address: start,
                block,
            })
        })
    }

    /// The blocks that start in the `size` bytes at `address`, by address.
    pub fn blocks_in(&self, address: u64, size: u64) -> Vec<PlacedBlock> {
        self.blocks.within(address..address + size).collect()
    }

    /// Every live block, by address.
    pub fn blocks(&self) -> impl Iterator<Item = PlacedBlock> {
        self.blocks.within(0..u64::MAX)
    }

    /// The address of the block of `size` bytes that is being resized.
    ///
    /// An optimiser passes garbage for an address that the allocator has no use for. The block is
    /// then the newest, or the only one of its size.
    pub fn find_resized(&self, logged_address: u64, size: u64) -> u64 {
        for address in [logged_address, self.newest] {
            if self.has_block(address, size) {
                return address;
            }
        }
        let of_that_size: Vec<_> = self.blocks().filter(|it| it.block.size == size).collect();
        match of_that_size[..] {
            [only] => only.address,
            _ => logged_address,
        }
    }

    /// The blocks of warm-up stay known, so that freeing one later is no surprise.
    pub fn end_warmup(&mut self) {
        self.blocks.mark_all_as_warmup();
    }
}
