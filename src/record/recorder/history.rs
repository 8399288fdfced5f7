//! Decides when to note what each site holds.

use super::{Recorder, classify};
use crate::record::SiteHistory;
use crate::record::membership::DefinedFrames;
use crate::record::stores::Frees;

impl Recorder {
    /// Is called as the log is replayed. Under a collector, what is live is known only at times.
    pub(super) fn sample_sites_if_due(&mut self, micros: u64, words_replayed: usize) {
        let aggregators = &mut self.aggregators;
        aggregators.history.count_words(words_replayed);
        let stacks = &aggregators.stacks;
        if self.frees == Frees::Seen && aggregators.history.is_due(micros, stacks.count()) {
            let live = stacks.live_bytes_with_lines();
            aggregators.history.add(micros, live);
        }
    }

    /// Is called once the garbage is gone. The stacks of a collected heap get their lines only here.
    pub(super) fn sample_collected_sites(&mut self, micros: u64) {
        let holding = self.aggregators.stacks.holding();
        let unclassified = holding.filter(|(_, entry)| !entry.maximum.is_classified);
        for context in unclassified.map(|(it, _)| it).collect::<Vec<_>>() {
            let frames = DefinedFrames {
                callers: &self.callers,
                interpreted: &self.interpreted.frames,
            };
            let membership = classify(context, self.classifier.as_deref(), &self.contexts, frames);
            self.aggregators.add_stack(context, membership);
        }
        let live = self.aggregators.stacks.live_bytes_with_lines();
        self.aggregators.history.add(micros, live);
    }

    /// They end with what is live now, where that is known.
    pub(super) fn site_histories(&self) -> Vec<SiteHistory> {
        let mut history = self.aggregators.history.clone();
        if self.frees == Frees::Seen {
            let live = self.aggregators.stacks.live_bytes_with_lines();
            history.add(self.clock.micros_before(0), live);
        }
        history.largest_sites()
    }
}
