//! What each event does where the user has named an [arena](crate::record::arenas).
//!
//! The guest may write anywhere in a chunk, since an arena's other functions keep their books there.

use super::Recorder;
use crate::record::ContextId;
use crate::record::arenas::Arenas;
use crate::wire::decode::{ArenaId, ArenaNotice};

impl Recorder {
    pub(super) fn arena_notice(&mut self, notice: ArenaNotice) {
        match notice {
            ArenaNotice::InArena { arena } => self.arenas().next = Some(arena),
            ArenaNotice::ChunkTaken { address, size } => {
                self.arenas().add_chunk(address, size);
                self.allow_stores(address, size);
            }
            ArenaNotice::ChunkReturned { address } => {
                // It may be a block of the program's, as when an arena frees its own handle.
                if !self.end_chunk(address) && self.heap.is_live(address) {
                    self.end_block(address);
                }
            }
            ArenaNotice::Reset { arena } => {
                for address in self.arenas().blocks_of(arena) {
                    self.end_block(address);
                }
            }
        }
    }

    #[inline(never)]
    pub(super) fn allocate_among_arenas(&mut self, context: ContextId, address: u64, size: u64) {
        if let Some(arena) = self.arenas().next.take() {
            self.prepare_cut(arena, address);
        }
        self.add_block(context, address, size);
        if !self.arenas().is_in_chunk(address) {
            self.allow_stores(address, size);
        }
    }

    /// A chunk's first block may have the chunk's address, so it matters whose free this is.
    #[inline(never)]
    pub(super) fn free_among_arenas(&mut self, address: u64) {
        let is_arenas = self.arenas().next.take().is_some();
        let has_ended = if is_arenas {
            !self.heap.is_live(address) && self.arenas().last_returned.contains(&address)
        } else {
            self.end_chunk(address)
        };
        if !has_ended {
            self.end_block(address);
        }
    }

    /// Frees the blocks of the chunk at an address, and says whether there was one.
    pub(super) fn end_chunk(&mut self, address: u64) -> bool {
        let arenas = self.arenas.as_mut();
        let Some(blocks) = arenas.and_then(|arenas| arenas.remove_chunk(address)) else {
            return false;
        };
        for block in blocks {
            self.end_block(block);
        }
        self.forbid_stores(address);
        true
    }

    fn prepare_cut(&mut self, arena: ArenaId, address: u64) {
        if self.arenas().has_block(address) {
            let is_empty = self.heap.has_block(address, 0);
            self.aggregators.anomalies.unseen_arena_frees += u64::from(!is_empty);
        } else if !self.arenas().is_in_chunk(address)
            && let Some(around) = self.heap.block_around(address)
            && !self.arenas().has_block(around.address)
        {
            // The program has allocated this one itself, and given it to the arena.
            self.remove_block(around.address);
            self.arenas().add_chunk(around.address, around.block.size);
        }
        self.arenas().add_block(address, arena);
    }

    fn end_block(&mut self, address: u64) {
        self.arenas().remove_block(address);
        self.remove_block(address);
        if !self.arenas().is_in_chunk(address) {
            self.forbid_stores(address);
        }
    }

    fn arenas(&mut self) -> &mut Arenas {
        self.arenas.get_or_insert_default()
    }
}
