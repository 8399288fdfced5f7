//! The event log: what a rewritten module writes and the recorder reads.
//!
//! The log is a run of little-endian 32-bit words. The low three bits of a record's first word are its
//! tag, and the rest are its payload. A 64-bit value is two words, low first.

pub const TAG_BITS: u32 = 3;
pub const TAG_MASK: u32 = (1 << TAG_BITS) - 1;

/// Payload: a call site. An allocation is preceded by the frames that changed since the one before
/// it, innermost first.
pub const FRAME: u32 = 1;
/// Payload: the stack's depth. Then the address and the size.
pub const ALLOCATE: u32 = 2;
/// Then the address.
pub const FREE: u32 = 3;
/// As [`ALLOCATE`], with 64-bit values.
pub const ALLOCATE_WIDE: u32 = 4;
/// As [`FREE`], with a 64-bit address.
pub const FREE_WIDE: u32 = 5;
/// Payload: one of the notices below. Then a 64-bit value.
pub const NOTICE: u32 = 6;
/// As [`ALLOCATE`], with a 64-bit size and no address.
pub const COUNT: u32 = 7;

/// The value is the size of the guest's linear memories, in bytes.
pub const MEMORY_SIZE: u32 = 0;
/// All that was allocated so far is left out of the figures.
pub const WARMUP_ENDED: u32 = 1;
/// As [`MEMORY_SIZE`], after growth that no allocator function asked for.
pub const MEMORY_GREW_OUTSIDE: u32 = 2;
/// The value is the index of an allocator's inner function that was called from outside it.
pub const BYPASS: u32 = 3;
/// The value is an address, with a size in its upper half. Frees that block, or all blocks in that range.
pub const FREE_RANGE: u32 = 4;
/// The value is an address, where there need not be a block.
pub const FREE_IF_LIVE: u32 = 5;
/// The value is as for [`FREE_RANGE`], but the address may be garbage. Frees that block. The allocation
/// that follows has an address of zero, which stands for the block's.
pub const RESIZE: u32 = 6;

/// Preceded by frames as an allocation is. The value is the depth of the stack of the free that follows.
pub const FREE_STACK: u32 = 7;
/// The value is how many calls of the entry point have been measured. Counts what is live.
pub const CALLS_MADE: u32 = 8;
/// The value is the length of a phase's name. The name follows, padded to a whole word.
pub const MARK: u32 = 9;
/// The value is a size that a memory was not allowed to grow to.
pub const MEMORY_REFUSED: u32 = 10;

/// A longer name is cut to this many bytes.
pub const LONGEST_MARK: u32 = 256;
/// The site of a frame that starts a stack afresh. Those outside it were left behind by a trap or an exception.
pub const RESTART_SITE: u32 = u32::MAX >> TAG_BITS;

pub const fn header(tag: u32, payload: u32) -> u32 {
    payload << TAG_BITS | tag
}

pub const fn notice(kind: u32, value: u64) -> [u32; 3] {
    [header(NOTICE, kind), value as u32, (value >> 32) as u32]
}
