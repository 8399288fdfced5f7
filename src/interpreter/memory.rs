//! A linear memory that is cheap to copy and takes room only where it was written.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::{Bits, Trap};

pub const PAGE_BYTES: u64 = 1 << 16;
/// As many as 32-bit addresses reach.
const MOST_PAGES: u64 = 1 << 16;
/// The unit in which copies of a memory share their contents.
const CHUNK_BYTES: u64 = 1 << 14;

#[derive(Clone)]
pub struct Memory {
    pages: u64,
    /// By address divided by [`CHUNK_BYTES`]. One that is absent is all zero.
    chunks: FxHashMap<u64, Rc<Vec<u8>>>,
}

/// The part of a range of memory that lies in one chunk.
struct Piece {
    chunk: u64,
    in_chunk: std::ops::Range<usize>,
    in_range: std::ops::Range<usize>,
}

impl Memory {
    pub fn new(pages: u64) -> Self {
        Self {
            pages: pages.min(MOST_PAGES),
            chunks: FxHashMap::default(),
        }
    }

    pub fn pages(&self) -> u64 {
        self.pages
    }

    /// Gives the number of pages before, or nothing if there is no room for more.
    pub fn grow(&mut self, more_pages: u64) -> Option<u64> {
        let before = self.pages;
        self.pages = before
            .checked_add(more_pages)
            .filter(|&after| after <= MOST_PAGES)?;
        Some(before)
    }

    pub fn read(&self, address: u64, bytes: &mut [u8]) -> Result<(), Trap> {
        for piece in self.pieces(address, bytes.len())? {
            match self.chunks.get(&piece.chunk) {
                Some(chunk) => bytes[piece.in_range].copy_from_slice(&chunk[piece.in_chunk]),
                None => bytes[piece.in_range].fill(0),
            }
        }
        Ok(())
    }

    pub fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), Trap> {
        for piece in self.pieces(address, bytes.len())? {
            self.chunk_mut(piece.chunk)[piece.in_chunk].copy_from_slice(&bytes[piece.in_range]);
        }
        Ok(())
    }

    /// Zeros take no room where nothing was written yet.
    pub fn fill(&mut self, address: u64, length: usize, byte: u8) -> Result<(), Trap> {
        for piece in self.pieces(address, length)? {
            if byte != 0 || self.chunks.contains_key(&piece.chunk) {
                self.chunk_mut(piece.chunk)[piece.in_chunk].fill(byte);
            }
        }
        Ok(())
    }

    fn chunk_mut(&mut self, chunk: u64) -> &mut [u8] {
        let zeros = || Rc::new(vec![0; CHUNK_BYTES as usize]);
        Rc::make_mut(self.chunks.entry(chunk).or_insert_with(zeros)).as_mut_slice()
    }

    /// Reads a little-endian value of `width` bytes.
    pub fn load(&self, address: u64, width: usize) -> Result<Bits, Trap> {
        let mut bytes = [0; size_of::<Bits>()];
        self.read(address, &mut bytes[..width])?;
        Ok(Bits::from_le_bytes(bytes))
    }

    /// Writes the lowest `width` bytes of a value.
    pub fn store(&mut self, address: u64, width: usize, value: Bits) -> Result<(), Trap> {
        self.write(address, &value.to_le_bytes()[..width])
    }

    /// How many bytes have room set aside for them.
    pub fn bytes_in_use(&self) -> u64 {
        self.chunks.len() as u64 * CHUNK_BYTES
    }

    /// Fails unless the whole range is inside the memory.
    fn pieces(
        &self,
        address: u64,
        length: usize,
    ) -> Result<impl Iterator<Item = Piece> + use<>, Trap> {
        let end = address.checked_add(length as u64).ok_or(Trap)?;
        if end > self.pages * PAGE_BYTES {
            return Err(Trap);
        }
        let chunks = address / CHUNK_BYTES..end.div_ceil(CHUNK_BYTES);
        Ok(chunks.map(move |chunk| {
            let chunk_start = chunk * CHUNK_BYTES;
            let from = address.max(chunk_start);
            let to = end.min(chunk_start + CHUNK_BYTES);
            Piece {
                chunk,
                in_chunk: (from - chunk_start) as usize..(to - chunk_start) as usize,
                in_range: (from - address) as usize..(to - address) as usize,
            }
        }))
    }
}
