//! Reads the words of the guest's memory, and finds the live block that a word points into.

use std::ops::Range;

use super::cookie;
use super::ids::{BlockId, Id};
use super::snapshot::{FromNew, LiveBlock};
use crate::instrument::HeapLayout;

/// Every chunk of dlmalloc starts at a multiple of this.
pub const CHUNK_ALIGNMENT: u64 = 8;
/// The allocator keeps a word of its own just before each block.
const ALLOCATOR_WORD_BYTES: u64 = 4;

/// How the guest lays out its pointers and blocks.
pub struct HeapFormat {
    pub pointer_bytes: usize,
    /// A block may start with a header that its size leaves out, and be pointed to just after it.
    pub header_bytes: u64,
    /// Where the allocator keeps its bins, if it works as dlmalloc does. A chunk then starts in the
    /// last word of the block before it.
    pub chunk_pointers: Option<Range<u64>>,
    /// Whether a pointer into a block is as good as one to its start.
    pub points_inside: bool,
}

impl HeapFormat {
    pub fn of(layout: &HeapLayout) -> Self {
        Self {
            pointer_bytes: if layout.is_64_bit { 8 } else { 4 },
            header_bytes: layout.header_bytes,
            chunk_pointers: layout.chunk_pointers.clone(),
            points_inside: layout.points_inside,
        }
    }
}

/// A piece of memory as wide as a pointer.
#[derive(Clone, Copy)]
pub struct Word {
    pub address: u64,
    pub value: u64,
}

/// Where a value was found.
#[derive(Clone, Copy, PartialEq)]
pub enum FoundIn {
    Root,
    /// A block that was not cleared still holds the allocator's links from when it was free.
    Block {
        address: u64,
    },
}

/// The block that a value points into.
#[derive(Clone, Copy)]
pub struct Target {
    pub block: BlockId,
    pub points_to: PointsTo,
}

/// The part of its block that a value points to.
#[derive(Clone, Copy, PartialEq)]
pub enum PointsTo {
    Start,
    /// The elements of a C++ array, which follow its cookie.
    Elements,
    /// Any other, which may well be chance.
    Interior,
}

/// Calls a function with each pointer in the block at a position, as a runtime's tables give them.
pub type KnownPointers<'a> = &'a dyn Fn(usize, &mut dyn FnMut(u64));

pub struct Heap<'a> {
    memory: &'a [u8],
    /// Without them, any word may be a pointer.
    known_pointers: Option<KnownPointers<'a>>,
    /// Sorted by address.
    blocks: &'a [LiveBlock],
    format: HeapFormat,
    index: AddressIndex,
}

impl<'a> Heap<'a> {
    /// `blocks` must be sorted by address.
    pub fn new(memory: &'a [u8], blocks: &'a [LiveBlock], format: HeapFormat) -> Self {
        Self {
            memory,
            known_pointers: None,
            blocks,
            format,
            index: AddressIndex::new(blocks),
        }
    }

    /// A heap in which a pointer to any part of a block is as good as one to its start.
    pub fn with_known_pointers(blocks: &'a [LiveBlock], pointers: KnownPointers<'a>) -> Self {
        let format = HeapFormat {
            points_inside: true,
            ..HeapFormat::of(&HeapLayout::default())
        };
        Self {
            known_pointers: Some(pointers),
            ..Self::new(&[], blocks, format)
        }
    }

    /// Calls `visit` with each block that a block points to.
    #[inline]
    pub fn visit_targets(&self, block: BlockId, mut visit: impl FnMut(Target)) {
        let mut follow = |value, address| {
            if let Some(target) = self.target(value, FoundIn::Block { address }) {
                visit(target);
            }
        };
        let start = self.block(block).address;
        match self.known_pointers {
            Some(visit_pointers) => {
                visit_pointers(block.index(), &mut |value| follow(value, start))
            }
            None => {
                for word in self.words(start, self.end_of(block)) {
                    follow(word.value, word.address);
                }
            }
        }
    }

    pub fn block_ids(&self) -> impl Iterator<Item = BlockId> + use<> {
        (0..self.blocks.len() as u32).map(BlockId)
    }

    #[inline]
    pub fn block(&self, id: BlockId) -> &LiveBlock {
        &self.blocks[id.index()]
    }

    /// The words from the address `start` up to `end`, as far as they lie inside the memory.
    pub fn words(&self, start: u64, end: u64) -> impl Iterator<Item = Word> {
        let end = end.min(self.memory.len() as u64);
        let bytes = self
            .memory
            .get(start as usize..end as usize)
            .unwrap_or_default();
        let addresses = (start..).step_by(self.format.pointer_bytes);
        let values = bytes.chunks_exact(self.format.pointer_bytes).map(read_word);
        addresses
            .zip(values)
            .map(|(address, value)| Word { address, value })
    }

    /// The address after a block. Not every block has the header that its size leaves out, so room
    /// for one is added only as far as the next block allows.
    fn end_of(&self, id: BlockId) -> u64 {
        let block = self.block(id);
        let end_without_header = block.address.saturating_add(block.size);
        let end_with_header = end_without_header.saturating_add(self.format.header_bytes);
        let limit = match self.blocks.get(id.index() + 1) {
            Some(next) => next.address.saturating_sub(ALLOCATOR_WORD_BYTES),
            None => u64::MAX,
        };
        end_with_header.min(limit).max(end_without_header)
    }

    /// Gives nothing if the value is no pointer to a live block.
    #[inline]
    pub fn target(&self, value: u64, found_in: FoundIn) -> Option<Target> {
        let block = self.last_block_at_or_below(value)?;
        let offset = value - self.block(block).address;
        let points_to = if offset == 0 || offset == self.format.header_bytes {
            PointsTo::Start
        } else if self.follows_cookie(block, offset) {
            self.judge_array_pointer(block, value, found_in)?
        } else {
            let end = self.end_of(block);
            if value >= end || (found_in != FoundIn::Root && self.is_next_chunk(value, end)) {
                return None;
            }
            if self.format.points_inside {
                PointsTo::Start
            } else {
                PointsTo::Interior
            }
        };
        Some(Target { block, points_to })
    }

    /// Whether a block looks like a C++ array whose elements start at `offset`.
    #[inline]
    fn follows_cookie(&self, id: BlockId, offset: u64) -> bool {
        let block = self.block(id);
        let word_bytes = self.format.pointer_bytes as u64;
        if block.from_new == FromNew::No || !cookie::is_possible(offset, block.size, word_bytes) {
            return false;
        }
        self.word_at(block.address + offset - word_bytes)
            .is_some_and(|count| cookie::fits(count, offset, block.size, word_bytes))
    }

    /// What to make of a `value` that points past a cookie. The end of a block that may be an empty
    /// array is also a place that allocators point to.
    fn judge_array_pointer(&self, id: BlockId, value: u64, found_in: FoundIn) -> Option<PointsTo> {
        let block = self.block(id);
        let end = block.address + block.size;
        if value < end {
            return Some(PointsTo::Elements);
        }
        let is_from_new = block.from_new == FromNew::Yes;
        if let FoundIn::Block { address } = found_in
            && self.is_next_chunk(value, end)
            && self.is_in_pair_of_links(address, value)
        {
            return is_from_new.then_some(PointsTo::Interior);
        }
        // Only with dlmalloc can the allocator's own pointers be told from the program's.
        (is_from_new || self.format.chunk_pointers.is_some()).then_some(PointsTo::Elements)
    }

    /// Whether the word at `address` looks like one of the two links of a chunk that was free. The
    /// other one leads to the same chunk, or to a bin.
    fn is_in_pair_of_links(&self, address: u64, value: u64) -> bool {
        let Some(other) = self.word_at(address ^ self.format.pointer_bytes as u64) else {
            return false;
        };
        let bins = self.format.chunk_pointers.as_ref();
        other == value || bins.is_some_and(|bins| bins.contains(&other))
    }

    fn word_at(&self, address: u64) -> Option<u64> {
        let end = address.saturating_add(self.format.pointer_bytes as u64);
        Some(self.words(address, end).next()?.value)
    }

    /// Whether an address inside a block is where the allocator's next chunk starts.
    #[inline]
    fn is_next_chunk(&self, address: u64, block_end: u64) -> bool {
        self.format.chunk_pointers.is_some()
            && address.is_multiple_of(CHUNK_ALIGNMENT)
            && block_end - address <= self.format.pointer_bytes as u64
    }

    #[inline]
    fn last_block_at_or_below(&self, address: u64) -> Option<BlockId> {
        if address < self.blocks.first()?.address {
            return None;
        }
        let bucket = address >> self.index.bucket_bits;
        let start = self.index.blocks_before(bucket);
        let end = self.index.blocks_before(bucket + 1);
        let in_bucket = self.blocks[start..end].partition_point(|block| block.address <= address);
        Some(BlockId((start + in_bucket - 1) as u32))
    }
}

/// Reads a little-endian word of four or eight bytes.
#[inline]
fn read_word(bytes: &[u8]) -> u64 {
    match *bytes {
        [a, b, c, d] => u64::from(u32::from_le_bytes([a, b, c, d])),
        _ => bytes.try_into().map_or(0, u64::from_le_bytes),
    }
}

/// Cuts the addresses into buckets of one size, about as many as there are blocks, so that a search
/// for an address has to look at only the few blocks that start in its bucket.
struct AddressIndex {
    /// The bucket of an address is the address shifted right by this many bits.
    bucket_bits: u32,
    /// For each bucket up to that of the last block, how many blocks start in earlier buckets.
    blocks_before: Vec<u32>,
    block_count: usize,
}

impl AddressIndex {
    fn new(blocks: &[LiveBlock]) -> Self {
        let last_address = blocks.last().map_or(0, |block| block.address);
        let mean_distance = last_address / (blocks.len() as u64 + 1);
        let bucket_bits = mean_distance.max(1).ilog2() + 1;
        let mut blocks_before = Vec::new();
        for (position, block) in blocks.iter().enumerate() {
            // Adds the buckets up to the block's own, unless an earlier block has done so.
            let bucket = (block.address >> bucket_bits) as usize;
            blocks_before.resize(bucket + 1, position as u32);
        }
        Self {
            bucket_bits,
            blocks_before,
            block_count: blocks.len(),
        }
    }

    #[inline]
    fn blocks_before(&self, bucket: u64) -> usize {
        match self.blocks_before.get(bucket as usize) {
            Some(&count) => count as usize,
            None => self.block_count,
        }
    }
}
