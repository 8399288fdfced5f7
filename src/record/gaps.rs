//! What lies between the live blocks.
//!
//! An allocator's own records are not read, so a gap is judged by its size alone.

use std::collections::BTreeMap;

use super::ContextId;
use super::block_table::PlacedBlock;

/// A smaller gap is a header and rounding, and a larger one is free.
const SMALLEST_FREE_GAP: u64 = 32;

#[derive(Clone, Default)]
pub struct Gaps {
    /// With the blocks of warm-up.
    pub live_bytes: u64,
    pub overhead_bytes: u64,
    /// The free gap just below each block, by the context that made the block.
    pub pinned: BTreeMap<ContextId, u64>,
}

impl Gaps {
    /// `blocks` are by address, and `heap_start` lies at or below the first.
    pub(super) fn measure(blocks: impl Iterator<Item = PlacedBlock>, heap_start: u64) -> Self {
        let mut gaps = Self::default();
        let mut end_of_last = heap_start;
        for PlacedBlock { address, block } in blocks {
            let gap = address.saturating_sub(end_of_last);
            if gap < SMALLEST_FREE_GAP {
                gaps.overhead_bytes += gap;
            } else {
                *gaps.pinned.entry(block.context()).or_default() += gap;
            }
            gaps.live_bytes = gaps.live_bytes.saturating_add(block.size);
            end_of_last = end_of_last.max(address.saturating_add(block.size));
        }
        gaps
    }
}
