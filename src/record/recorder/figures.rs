//! Copies out what a recorder has found.

use super::Recorder;
use crate::record::gaps::Gaps;
use crate::record::recorded::{Holdings, StackHolding};
use crate::record::stores::Frees;
use crate::record::{Amount, ContextId, Figures, Recorded};

/// Walking more blocks takes a noticeable time, so it is left to a run with a leak scan.
const MOST_BLOCKS_FOR_GAPS: u64 = 1 << 20;

impl Recorder {
    pub fn recorded(&self) -> Recorded {
        let aggregators = &self.aggregators;
        let objects = aggregators.objects.as_ref();
        let figures = aggregators.stacks.figures(aggregators.peak.id());
        Recorded {
            contexts: self.contexts.contexts().to_vec(),
            holdings: (self.frees == Frees::Seen).then(|| self.holdings(&figures)),
            figures,
            linear_memory: aggregators.linear_memory.bytes(),
            anomalies: aggregators.anomalies.clone(),
            retention: aggregators.retention.as_deref().cloned(),
            stores: self.stores.as_ref().map(|judge| judge.findings.clone()),
            cut_stacks: self.log.cursor.cut_stacks,
            timeline: aggregators.timeline.moments().to_vec(),
            site_histories: self.site_histories(),
            sizes: aggregators.sizes.classes(),
            phases: aggregators.phases.clone(),
            callers: self.callers.clone(),
            interpreted: self.interpreted.frames.clone(),
            objects: objects.map(|it| it.figures.clone()).unwrap_or_default(),
            regrown: aggregators.regrowth.found(),
            refusals: self.refusals(),
            guest_stack: aggregators.guest_stack.clone(),
            collections: aggregators.collections,
            lowest_block: self.lowest_block(),
        }
    }

    /// As [`Self::recorded`], with a timeline no finer than that of a run of this length.
    pub fn recorded_until(&self, micros: u64) -> Recorded {
        Recorded {
            timeline: self.aggregators.timeline.coarsened_for(micros),
            ..self.recorded()
        }
    }

    fn holdings(&self, figures: &[(ContextId, Figures)]) -> Holdings {
        let aggregators = &self.aggregators;
        let of_stack = |&(context, figures): &(ContextId, Figures)| {
            let stack = aggregators.stacks.known(context);
            stack.maximum.is_classified.then(|| StackHolding {
                context,
                maximum: stack.maximum,
                ages: stack.ages.as_of(aggregators.clock, figures.live.objects),
            })
        };
        let live: Amount = figures.iter().map(|(_, figures)| figures.live).sum();
        let most_of = |context| aggregators.stacks.known(context).maximum.most;
        Holdings {
            stacks: figures.iter().filter_map(of_stack).collect(),
            lines: aggregators.maxima.of_lines(most_of),
            watched: aggregators.maxima.watched.clone(),
            extent: aggregators.extent,
            gaps: self.gaps(live.objects + aggregators.warmup_blocks),
        }
    }

    fn gaps(&self, live_blocks: u64) -> Option<Gaps> {
        if live_blocks > MOST_BLOCKS_FOR_GAPS && self.aggregators.retention.is_none() {
            return None;
        }
        // A table may have long stretches of freed blocks after its last live one.
        let blocks = self.heap.blocks().take(live_blocks as usize);
        Some(Gaps::measure(blocks, self.aggregators.extent.start))
    }
}
