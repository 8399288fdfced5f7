//! Which blocks are an arena's, and which chunks they were cut from.
//!
//! An arena takes large chunks from the allocator beneath it. The figures count the blocks that it
//! hands out, and not those chunks, or the same bytes would count twice. A block ends when the
//! arena frees it, when the arena is reset, or when its chunk is freed.

use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::wire::decode::ArenaId;

#[derive(Clone, Default)]
pub struct Arenas {
    /// The end of each chunk, by its address.
    chunks: BTreeMap<u64, u64>,
    /// The arena of each live block, by the block's address.
    owners: BTreeMap<u64, ArenaId>,
    /// The addresses of each arena's live blocks.
    blocks: FxHashMap<ArenaId, FxHashSet<u64>>,
    /// The arena whose allocation or free comes next in the log.
    pub next: Option<ArenaId>,
    /// The chunk that went back last. A realloc gives it back before its own free is logged.
    pub last_returned: Range<u64>,
}

impl Arenas {
    pub fn add_chunk(&mut self, address: u64, size: u64) {
        self.chunks.insert(address, address.saturating_add(size));
    }

    pub fn is_in_chunk(&self, address: u64) -> bool {
        let before = self.chunks.range(..=address).next_back();
        before.is_some_and(|(&start, &end)| address < end || address == start)
    }

    /// Forgets the chunk at an address, and gives its blocks. Gives nothing if there is no chunk.
    pub fn remove_chunk(&mut self, address: u64) -> Option<Vec<u64>> {
        let end = self.chunks.remove(&address)?;
        self.last_returned = address..end.max(address.saturating_add(1));
        let inside = self.owners.range(self.last_returned.clone());
        Some(inside.map(|(&block, _)| block).collect())
    }

    pub fn add_block(&mut self, address: u64, arena: ArenaId) {
        self.remove_block(address);
        self.owners.insert(address, arena);
        self.blocks.entry(arena).or_default().insert(address);
    }

    pub fn has_block(&self, address: u64) -> bool {
        self.owners.contains_key(&address)
    }

    pub fn remove_block(&mut self, address: u64) {
        let Some(arena) = self.owners.remove(&address) else {
            return;
        };
        let blocks = self.blocks.entry(arena).or_default();
        blocks.remove(&address);
        if blocks.is_empty() {
            self.blocks.remove(&arena);
        }
    }

    pub fn blocks_of(&self, arena: ArenaId) -> Vec<u64> {
        let blocks = self.blocks.get(&arena).into_iter().flatten();
        blocks.copied().collect()
    }
}
