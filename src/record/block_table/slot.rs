//! A block, and its form in one word.

use crate::record::context_tree::ContextId;

/// A slot covers two to this power of addresses.
pub const SLOT_SPAN_BITS: u32 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Block {
    pub size: u64,
    /// The context that allocated it, and two flags. A slot has 27 bits for these.
    origin: u32,
}

impl Block {
    const WARMUP: u32 = 1 << 26;
    const GROWN: u32 = 1 << 25;

    #[inline(always)]
    pub fn new(context: ContextId, size: u64) -> Self {
        Self {
            size,
            origin: context.0,
        }
    }

    #[inline(always)]
    pub fn context(self) -> ContextId {
        ContextId(self.origin & !(Self::WARMUP | Self::GROWN))
    }

    /// Whether it was allocated before the figures began.
    #[inline(always)]
    pub fn is_from_warmup(self) -> bool {
        self.origin & Self::WARMUP != 0
    }

    /// Whether it has taken the place of another block.
    pub fn is_grown(self) -> bool {
        self.origin & Self::GROWN != 0
    }

    pub fn mark_as_grown(&mut self) {
        self.origin |= Self::GROWN;
    }

    pub fn mark_as_warmup(&mut self) {
        self.origin |= Self::WARMUP;
    }

    #[inline(always)]
    pub(super) fn fits_in_slot(self) -> bool {
        self.size >> Slot::SIZE_SHIFT == 0
    }
}

#[derive(Clone, Copy)]
pub struct PlacedBlock {
    pub address: u64,
    pub block: Block,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct DatedBlock {
    pub block: Block,
    /// How many bytes had been allocated when it was made, with its own.
    pub birth: u64,
}

/// A block in one word. From the top: 32 bits of size, 27 of origin, one that marks the slot as
/// taken, and the 4 bits of the address that the slot's position does not give.
#[derive(Clone, Copy, PartialEq)]
pub struct Slot(u64);

impl Slot {
    pub const EMPTY: Self = Self(0);
    const LOW_ADDRESS: u64 = Self::TAKEN - 1;
    const TAKEN: u64 = 1 << SLOT_SPAN_BITS;
    const ORIGIN_SHIFT: u32 = SLOT_SPAN_BITS + 1;
    const SIZE_SHIFT: u32 = 32;
    /// Stands in for the size in a slot whose block was freed.
    const FREED: u64 = 1 << Self::SIZE_SHIFT;

    pub(super) fn new(address: u64, block: Block) -> Self {
        let origin = u64::from(block.origin) << Self::ORIGIN_SHIFT;
        Self(block.size << Self::SIZE_SHIFT | origin | Self::key(address))
    }

    /// What a free leaves behind, so that a second free of the address is known as such.
    pub(super) fn freed(address: u64) -> Self {
        Self(Self::FREED | address & Self::LOW_ADDRESS)
    }

    /// The low bits of a slot that holds a block at `address`.
    fn key(address: u64) -> u64 {
        Self::TAKEN | address & Self::LOW_ADDRESS
    }

    pub(super) fn low_address(self) -> u64 {
        self.0 & Self::LOW_ADDRESS
    }

    pub(super) fn is_taken(self) -> bool {
        self.0 & Self::TAKEN != 0
    }

    pub(super) fn holds(self, address: u64) -> bool {
        self.0 & (Self::TAKEN | Self::LOW_ADDRESS) == Self::key(address)
    }

    pub(super) fn block(self) -> Block {
        Block {
            size: self.0 >> Self::SIZE_SHIFT,
            origin: self.0 as u32 >> Self::ORIGIN_SHIFT,
        }
    }

    pub(super) fn mark_as_grown(&mut self) {
        self.0 |= u64::from(Block::GROWN) << Self::ORIGIN_SHIFT;
    }

    pub(super) fn mark_as_warmup(&mut self) {
        self.0 |= u64::from(Block::WARMUP) << Self::ORIGIN_SHIFT;
    }
}
