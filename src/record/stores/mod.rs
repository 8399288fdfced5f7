//! Judges the stores that a guest logs under `--verify`. One to the heap must lie in a live block,
//! or else it is a *stray*.

mod coverage;
mod deferred_stack;

use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::ContextId;
use crate::wire::decode::StoreNotice;
use coverage::Coverage;
use deferred_stack::DeferredStack;

/// What the check of a guest's stores has found.
#[derive(Clone, Default)]
pub struct StoreFindings {
    /// How many stores went to the heap from outside the allocator.
    pub checked: u64,
    /// How many strays each stack has made.
    pub strays: BTreeMap<ContextId, u64>,
    pub has_seen_block: bool,
    /// Whether the heap was written to while an allocator function ran.
    pub has_allocator_stored: bool,
}

#[derive(Clone)]
pub struct StoreJudge {
    pub findings: StoreFindings,
    pub stack: DeferredStack,
    /// How far before a block's address the guest may write.
    margin_before: u64,
    /// How far past a block's size the guest may write.
    margin_after: u64,
    /// Where frees are not all seen, a block is taken to stay for good.
    frees: Frees,
    heap_start: u64,
    /// By the address at which each ends.
    pools: BTreeMap<u64, Pool>,
    /// What the guest may write to of each live block, by the block's address.
    writable: FxHashMap<u64, Range<u64>>,
    coverage: Coverage,
}

/// A stretch of static data that an allocator may hand out.
#[derive(Clone)]
struct Pool {
    start: u64,
    /// The stretch is heap from here on. Absent until it has held a block.
    lowest_block: Option<u64>,
}

/// Whether the log tells of every free.
#[derive(Clone, Copy, PartialEq)]
pub enum Frees {
    Seen,
    Unseen,
}

impl StoreJudge {
    pub fn new(heap_start: u64, frees: Frees) -> Self {
        Self {
            findings: StoreFindings::default(),
            stack: DeferredStack::default(),
            margin_before: 0,
            margin_after: 0,
            frees,
            heap_start,
            pools: BTreeMap::new(),
            writable: FxHashMap::default(),
            coverage: Coverage::default(),
        }
    }

    pub(super) fn notice(&mut self, notice: StoreNotice) {
        match notice {
            StoreNotice::Margins { before, after } => {
                self.margin_before = before;
                self.margin_after = after;
            }
            StoreNotice::PossiblePool { address, size } => {
                let pool = Pool {
                    start: address,
                    lowest_block: None,
                };
                self.pools.insert(address.saturating_add(size), pool);
            }
            StoreNotice::UsableSize { address, size } => self.allow(address, size),
            StoreNotice::AllocatorStored => self.findings.has_allocator_stored = true,
        }
    }

    #[inline(never)]
    pub(super) fn allocate(&mut self, address: u64, size: u64) {
        self.findings.has_seen_block = true;
        if address < self.heap_start {
            self.note_pool(address);
        }
        self.free(address);
        let start = address.saturating_sub(self.margin_before);
        let end = address.saturating_add(size);
        let writable = start..end.saturating_add(self.margin_after);
        self.coverage.add(writable.clone());
        self.writable.insert(address, writable);
    }

    #[inline(never)]
    pub(super) fn free(&mut self, address: u64) {
        if let Some(writable) = self.writable.remove(&address)
            && self.frees == Frees::Seen
        {
            self.coverage.remove(writable);
        }
    }

    /// The allocator has told the guest that the block at `address` has room for `size` bytes.
    fn allow(&mut self, address: u64, size: u64) {
        let end = address.saturating_add(size);
        if let Some(writable) = self.writable.get(&address)
            && writable.end < end
        {
            self.allocate(address, size);
        }
    }

    /// Counts a store, and says whether it is a stray.
    pub(super) fn is_stray(&mut self, address: u64, size: u64) -> bool {
        let written = address..address.saturating_add(size);
        if written.is_empty() || !self.is_heap(&written) {
            return false;
        }
        self.findings.checked += 1;
        !self.coverage.covers(written)
    }

    /// Forgets the stores so far, and keeps the blocks.
    pub(super) fn forget_stores(&mut self) {
        self.findings.checked = 0;
        self.findings.strays.clear();
    }

    fn is_heap(&self, written: &Range<u64>) -> bool {
        if written.end > self.heap_start {
            return true;
        }
        let pool = self.pools.range(written.start + 1..).next();
        let lowest_block = pool.and_then(|(_, pool)| pool.lowest_block);
        lowest_block.is_some_and(|lowest| lowest <= written.start)
    }

    fn note_pool(&mut self, address: u64) {
        if let Some((_, pool)) = self.pools.range_mut(address + 1..).next()
            && pool.start <= address
        {
            pool.lowest_block = Some(address.min(pool.lowest_block.unwrap_or(address)));
        }
    }
}
