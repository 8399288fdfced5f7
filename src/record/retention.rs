//! What a leak scan needs beyond the figures. It is kept only when one is asked for.

use std::collections::BTreeMap;
use std::ops::Range;

use super::contexts::ContextId;
use super::tally::Amount;

#[derive(Clone, Default)]
pub struct Retention {
    /// By the stack of the call, where that is known, and by whether the block had been freed before.
    pub invalid_frees: BTreeMap<(Option<ContextId>, bool), u64>,
    /// After some of the calls: how many had been made, and what each context had live.
    pub history: Vec<(u64, Vec<Amount>)>,
    /// What is left of warm-up's blocks, by context.
    pub warmup_live: Vec<Amount>,
    /// The bytes that warm-up allocated, and its peak.
    pub warmup_bytes: (u64, u64),
    /// The size of the memory before it grew. Static data lies below this.
    pub initial_memory: Option<u64>,
    /// The addresses that blocks have had: those that start in the initial memory, and all.
    pub used_initially: Option<Range<u64>>,
    pub used: Option<Range<u64>>,
    /// The stack of the free that comes next.
    pub(super) freeing: Option<ContextId>,
}

impl Retention {
    /// The contexts that this speaks of.
    pub fn contexts(&self) -> impl Iterator<Item = ContextId> {
        let counts = self
            .history
            .iter()
            .map(|(_, live)| live)
            .chain([&self.warmup_live]);
        let live = counts.flat_map(|live| {
            (0..)
                .zip(live)
                .filter(|(_, amount)| amount.objects > 0)
                .map(|(context, _)| context)
        });
        live.chain(self.invalid_frees.keys().filter_map(|key| key.0))
    }

    pub(super) fn note_block(&mut self, address: u64, size: u64) {
        let end = address.saturating_add(size);
        let widen = |range: &mut Option<Range<u64>>| {
            let known = range.get_or_insert(address..end);
            *known = known.start.min(address)..known.end.max(end);
        };
        widen(&mut self.used);
        if self.initial_memory.is_some_and(|size| address < size) {
            widen(&mut self.used_initially);
        }
    }
}
