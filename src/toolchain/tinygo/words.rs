//! Reads the guest's memory a word at a time.

use std::ops::Range;

use crate::toolchain::interface::StaticPointer;

pub const WORD: u64 = 4;

/// The whole words in a range of addresses. There are none if it leaves the memory.
pub fn words(memory: &[u8], addresses: Range<u64>) -> impl Iterator<Item = StaticPointer> {
    let bytes = memory.get(addresses.start as usize..addresses.end as usize);
    let (words, _rest) = bytes.unwrap_or_default().as_chunks();
    let addresses = addresses.step_by(WORD as usize);
    addresses.zip(words).map(|(address, &word)| StaticPointer {
        address,
        value: u32::from_le_bytes(word).into(),
    })
}
