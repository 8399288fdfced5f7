//! A module's memory as it is before any code runs. Go's linker leaves out runs of zeros, so its tables
//! lie in thousands of segments.

use crate::module::{Layout, MAX_MODULE_BYTES};

pub struct Image(Vec<u8>);

impl Image {
    pub fn new(layout: &Layout) -> Option<Self> {
        let segments = || {
            layout
                .data_segments
                .iter()
                .filter_map(|&(address, data)| Some((address?, data)))
        };
        let end = segments()
            .map(|(address, data)| address.saturating_add(data.len() as u64))
            .max()
            .unwrap_or(0);
        // The last zeros of the last table may have been left out too.
        let mut bytes = vec![0; Some(end).filter(|&end| end <= MAX_MODULE_BYTES)? as usize + 64];
        for (address, data) in segments() {
            bytes[address as usize..][..data.len()].copy_from_slice(data);
        }
        Some(Self(bytes))
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn find_all<'a>(&'a self, needle: &'a [u8]) -> impl Iterator<Item = usize> {
        memchr::memmem::find_iter(&self.0, needle)
    }

    pub fn byte(&self, address: usize) -> Option<u8> {
        self.0.get(address).copied()
    }

    pub fn word(&self, address: usize) -> Option<usize> {
        Some(u32::from_le_bytes(*self.0.get(address..)?.first_chunk()?) as usize)
    }

    pub fn long(&self, address: usize) -> Option<usize> {
        u64::from_le_bytes(*self.0.get(address..)?.first_chunk()?)
            .try_into()
            .ok()
    }

    pub fn varint(&self, address: &mut usize) -> Option<u32> {
        let mut reader = wasmparser::BinaryReader::new(self.0.get(*address..)?, 0);
        let value = reader.read_var_u32().ok()?;
        *address += reader.current_position();
        Some(value)
    }

    pub fn text(&self, address: usize) -> Option<&str> {
        std::ffi::CStr::from_bytes_until_nul(self.0.get(address..)?)
            .ok()?
            .to_str()
            .ok()
    }
}
