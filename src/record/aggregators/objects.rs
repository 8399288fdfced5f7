//! Which blocks does JavaScript hold, as objects of which classes, and who frees them?
//!
//! An object is the block that its address leads to. So it is made by the stack that allocated the
//! block, and it ends with that, whether JavaScript frees it or moves it into the guest.

use std::collections::BTreeMap;
use std::collections::hash_map::Entry;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::record::block_table::{Block, PlacedBlock};
use crate::record::{Amount, ContextId};
use crate::wire::decode::ClassId;

/// What has become of the objects of one class that one stack made.
#[derive(Clone, Copy, Default)]
pub struct Fates {
    pub made: u64,
    /// By the program itself.
    pub freed: u64,
    /// By a finalizer, after the program had dropped them.
    pub finalized: u64,
}

#[derive(Clone, Default)]
pub struct ObjectFigures {
    /// Whether the host has said that it watches JavaScript's objects and finalizers.
    pub are_watched: bool,
    /// The names, by class.
    pub classes: Vec<String>,
    pub fates: FxHashMap<(ClassId, ContextId), Fates>,
    /// All the blocks that finalizers have freed, by the context that made them.
    pub finalized: BTreeMap<ContextId, Amount>,
}

#[derive(Clone, Default)]
pub struct Objects {
    pub figures: ObjectFigures,
    pub is_in_finalizer: bool,
    /// The class of each live object, by the address of its block.
    live: FxHashMap<u64, ClassId>,
    /// The other live blocks whose address the host has been given.
    handed_over: FxHashSet<u64>,
}

impl Objects {
    /// A block that JavaScript wraps again is still one object.
    pub fn make(&mut self, placed: PlacedBlock, class: ClassId) {
        if placed.block.is_from_warmup() {
            return;
        }
        if let Entry::Vacant(entry) = self.live.entry(placed.address) {
            entry.insert(class);
            let key = (class, placed.block.context());
            self.figures.fates.entry(key).or_default().made += 1;
        }
    }

    pub fn hand_over(&mut self, placed: PlacedBlock) {
        self.handed_over.insert(placed.address);
    }

    pub fn take_back(&mut self, placed: PlacedBlock) {
        self.handed_over.remove(&placed.address);
    }

    /// Most guests under JavaScript have no objects, and pay only for this check.
    #[inline(always)]
    pub fn free(&mut self, address: u64, block: Block) {
        if self.is_in_finalizer || !self.live.is_empty() || !self.handed_over.is_empty() {
            self.note_free(address, block);
        }
    }

    #[inline(never)]
    fn note_free(&mut self, address: u64, block: Block) {
        if !self.handed_over.is_empty() {
            self.handed_over.remove(&address);
        }
        if block.is_from_warmup() {
            return;
        }
        if self.is_in_finalizer {
            let finalized = self.figures.finalized.entry(block.context());
            finalized.or_default().add(block.size);
        }
        if let Some(class) = self.live.remove(&address) {
            let key = (class, block.context());
            let fates = self.figures.fates.entry(key).or_default();
            if self.is_in_finalizer {
                fates.finalized += 1;
            } else {
                fates.freed += 1;
            }
        }
    }

    /// The addresses of the live blocks that the host may hold, in order.
    pub fn held_by_host(&self) -> Vec<u64> {
        let mut addresses: Vec<_> = self.live.keys().chain(&self.handed_over).copied().collect();
        addresses.sort_unstable();
        addresses.dedup();
        addresses
    }

    /// The classes stay, since later objects refer to them.
    pub fn forget_figures(&mut self) {
        self.figures.fates.clear();
        self.figures.finalized.clear();
        self.live.clear();
    }
}
