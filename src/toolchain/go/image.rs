//! A module's memory as it is before any code runs. Go's linker leaves out runs of zeros, so its
//! tables lie in thousands of segments.

use std::ffi::CStr;

use crate::module::{Layout, MAX_MODULE_BYTES};

/// The last zeros of the last table may have been left out too.
const TRAILING_ZEROS: usize = 64;

/// Each read gives None if it is out of bounds.
pub struct Image(Vec<u8>);

impl Image {
    /// None if the data reaches too high an address.
    pub fn new(layout: &Layout) -> Option<Self> {
        let segments = layout
            .data_segments
            .iter()
            .filter_map(|&(address, data)| Some((address?, data)));
        let end = segments
            .clone()
            .map(|(address, data)| address.saturating_add(data.len() as u64))
            .max()
            .unwrap_or(0);
        if end > MAX_MODULE_BYTES {
            return None;
        }
        let mut bytes = vec![0; end as usize + TRAILING_ZEROS];
        for (address, data) in segments {
            bytes[address as usize..][..data.len()].copy_from_slice(data);
        }
        Some(Self(bytes))
    }

    pub fn contains(&self, address: usize) -> bool {
        address < self.0.len()
    }

    pub fn find_all<'a>(&'a self, needle: &'a [u8]) -> impl Iterator<Item = usize> {
        memchr::memmem::find_iter(&self.0, needle)
    }

    pub fn byte(&self, address: usize) -> Option<u8> {
        self.0.get(address).copied()
    }

    /// Four bytes.
    pub fn word(&self, address: usize) -> Option<usize> {
        let bytes = self.0.get(address..)?.first_chunk()?;
        Some(u32::from_le_bytes(*bytes) as usize)
    }

    /// Eight bytes, the size of Go's pointers.
    pub fn long(&self, address: usize) -> Option<usize> {
        let bytes = self.0.get(address..)?.first_chunk()?;
        u64::from_le_bytes(*bytes).try_into().ok()
    }

    /// Moves `address` past the number.
    pub fn varint(&self, address: &mut usize) -> Option<u32> {
        let mut reader = wasmparser::BinaryReader::new(self.0.get(*address..)?, 0);
        let value = reader.read_var_u32().ok()?;
        *address += reader.current_position();
        Some(value)
    }

    /// The text up to the next zero.
    pub fn text(&self, address: usize) -> Option<&str> {
        let text = CStr::from_bytes_until_nul(self.0.get(address..)?).ok()?;
        text.to_str().ok()
    }
}
