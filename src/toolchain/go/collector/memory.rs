//! Reads pointers from the guest's memory, where Go's maps say that they are.

use crate::toolchain::go::tables::PointerMap;
use crate::toolchain::interface::{Contents, TypedBlock};

pub const WORD_BYTES: u64 = 8;

// Where the fields of a type's descriptor are.
const SIZE: u64 = 0;
/// The length of the part of a value that can hold pointers.
const POINTER_BYTES: u64 = 8;
const FLAGS: u64 = 20;
const KIND: u64 = 23;
const POINTER_BITS: u64 = 32;
/// The flag of a type so large that the runtime works out its bits when it needs them.
const HAS_BITS_ON_DEMAND: u8 = 1 << 4;
/// Before Go 1.24, such a type had this in its kind.
const HAS_PROGRAM_FOR_BITS: u8 = 1 << 6;

#[derive(Clone, Copy)]
pub struct Memory<'a>(pub &'a [u8]);

impl Memory<'_> {
    pub fn word(self, address: u64) -> Option<u64> {
        let bytes = self.0.get(usize::try_from(address).ok()?..)?;
        Some(u64::from_le_bytes(*bytes.first_chunk()?))
    }

    fn byte(self, address: u64) -> Option<u8> {
        self.0.get(usize::try_from(address).ok()?).copied()
    }

    /// Calls `visit` with the address and the value of each pointer from `start` on that is not nil.
    pub fn visit_mapped(self, start: u64, map: PointerMap, visit: &mut impl FnMut(u64, u64)) {
        for position in 0..map.words {
            let address = start.saturating_add(position * WORD_BYTES);
            let Some(value) = self.word(address) else {
                return;
            };
            let is_set = |bits: u64| {
                let byte = self.byte(bits.saturating_add(position / 8));
                byte.is_some_and(|byte| byte >> (position % 8) & 1 == 1)
            };
            if value != 0 && map.bits.is_none_or(is_set) {
                visit(address, value);
            }
        }
    }

    /// A block holds one value of its type, or a row of them.
    pub fn visit_block(self, block: TypedBlock, visit: &mut dyn FnMut(u64)) {
        let unknown = (block.size, PointerMap::of_unknown_words(block.size));
        let (value_bytes, map) = match block.contents {
            Contents::NoType => return,
            Contents::Type(descriptor) => self.layout_of(descriptor.into()).unwrap_or(unknown),
            Contents::UnknownType => unknown,
        };
        if map.words == 0 {
            return;
        }
        for position in 0..block.size / value_bytes {
            let start = block.address + position * value_bytes;
            self.visit_mapped(start, map, &mut |_, value| visit(value));
        }
    }

    /// The size of a type, and the map of its pointers.
    fn layout_of(self, descriptor: u64) -> Option<(u64, PointerMap)> {
        let size = self.word(descriptor + SIZE)?;
        let pointer_bytes = self.word(descriptor + POINTER_BYTES)?.min(size);
        let has_bits = self.byte(descriptor + FLAGS)? & HAS_BITS_ON_DEMAND == 0
            && self.byte(descriptor + KIND)? & HAS_PROGRAM_FOR_BITS == 0;
        let map = PointerMap {
            words: pointer_bytes / WORD_BYTES,
            bits: self.word(descriptor + POINTER_BITS).filter(|_| has_bits),
        };
        Some((size, map))
    }
}
