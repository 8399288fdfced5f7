//! What a module's data segments put into its memory.

use super::Layout;

pub struct InitialData<'a> {
    /// Sorted by address.
    segments: Vec<Segment<'a>>,
}

struct Segment<'a> {
    address: u64,
    bytes: &'a [u8],
}

impl<'a> InitialData<'a> {
    pub fn new(module: &Layout<'a>) -> Self {
        let mut segments = Vec::new();
        for segment in &module.data_segments {
            if let Some(address) = segment.address {
                segments.push(Segment {
                    address,
                    bytes: segment.bytes,
                });
            }
        }
        segments.sort_by_key(|segment| segment.address);
        Self { segments }
    }

    /// What the four bytes at an address start as. Zeros are left out of segments, so each byte may
    /// be in another one, or in none.
    pub fn word_at(&self, address: u64) -> u64 {
        let bytes = [0, 1, 2, 3].map(|step| self.byte_at(address + step).unwrap_or(0));
        u32::from_le_bytes(bytes).into()
    }

    fn byte_at(&self, address: u64) -> Option<u8> {
        let after = self.segments.partition_point(|it| it.address <= address);
        let segment = self.segments[..after].last()?;
        let offset = (address - segment.address) as usize;
        segment.bytes.get(offset).copied()
    }
}
