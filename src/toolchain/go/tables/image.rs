//! A module's memory as it is before any code runs. Go's linker leaves out runs of zeros, so its
//! tables lie in thousands of segments.

use std::ffi::CStr;
use std::ops::Range;

use crate::module::{Layout, MAX_MODULE_BYTES};

/// The last zeros of the last table may have been left out too.
const TRAILING_ZEROS: usize = 64;

/// The initial memory from address zero up. Each read gives None if it is out of bounds.
pub struct Image {
    bytes: Vec<u8>,
}

impl Image {
    /// Copies each data segment to its address. None if the data reaches too high an address.
    pub fn new(layout: &Layout) -> Option<Self> {
        let end = layout.end_of_data();
        if end > MAX_MODULE_BYTES {
            return None;
        }
        let mut bytes = vec![0; end as usize + TRAILING_ZEROS];
        for segment in &layout.data_segments {
            if let Some(address) = segment.address {
                let start = address as usize;
                bytes[start..start + segment.bytes.len()].copy_from_slice(segment.bytes);
            }
        }
        Some(Self { bytes })
    }

    pub fn contains(&self, address: usize) -> bool {
        address < self.bytes.len()
    }

    /// The addresses at which `needle` is found, lowest first.
    pub fn find_all<'a>(&'a self, needle: &'a [u8]) -> impl Iterator<Item = usize> {
        memchr::memmem::find_iter(&self.bytes, needle)
    }

    pub fn byte_at(&self, address: usize) -> Option<u8> {
        self.bytes.get(address).copied()
    }

    /// A number of four bytes, which in Go's tables is an offset or a count.
    pub fn u32_at(&self, address: usize) -> Option<usize> {
        let bytes = self.bytes.get(address..)?.first_chunk()?;
        Some(u32::from_le_bytes(*bytes) as usize)
    }

    /// A number of eight bytes, which is the size of Go's pointers.
    pub fn u64_at(&self, address: usize) -> Option<usize> {
        let bytes = self.bytes.get(address..)?.first_chunk()?;
        u64::from_le_bytes(*bytes).try_into().ok()
    }

    /// The text from `address` up to the next zero. None if it is not UTF-8.
    pub fn text_at(&self, address: usize) -> Option<&str> {
        let text = CStr::from_bytes_until_nul(self.bytes.get(address..)?).ok()?;
        text.to_str().ok()
    }

    /// None if it is not UTF-8.
    pub fn text_in(&self, addresses: Range<usize>) -> Option<&str> {
        str::from_utf8(self.bytes.get(addresses)?).ok()
    }

    /// Reads a number in LEB128, and moves `address` past it.
    pub fn read_varint(&self, address: &mut usize) -> Option<u32> {
        let mut reader = wasmparser::BinaryReader::new(self.bytes.get(*address..)?, 0);
        let value = reader.read_var_u32().ok()?;
        *address += reader.current_position();
        Some(value)
    }
}
