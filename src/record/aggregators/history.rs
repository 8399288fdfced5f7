//! What did the largest sites have live, as time went by?
//!
//! Going through all stacks takes time, so it is done at most once in each of a few stretches, and only
//! after enough events to pay for it. As in the timeline, the stretches double when there are too many.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::maxima::LineId;
use crate::record::ContextId;

const MOST_SAMPLES: usize = 160;
const MOST_SITES: usize = 16;
/// A site with less than one in this many of the live bytes is too thin to see.
const SMALLEST_SHARE: u64 = 256;
/// How many words of the log come between two samples, for each stack.
const WORDS_FOR_EACH_STACK: usize = 16;

#[derive(Clone, Default)]
pub struct History {
    samples: Vec<Sample>,
    /// A stretch lasts two to this power of microseconds.
    stretch_bits: u32,
    words_since_sample: usize,
    /// A stack of each line that has been in a sample.
    contexts: FxHashMap<LineId, ContextId>,
}

#[derive(Clone)]
struct Sample {
    micros: u64,
    bytes_by_line: Vec<(LineId, u64)>,
}

/// The two lists run in step.
pub struct SiteHistory {
    /// Any one of the site's.
    pub context: ContextId,
    pub micros: Vec<u64>,
    pub bytes: Vec<u64>,
}

impl History {
    pub fn count_words(&mut self, words: usize) {
        self.words_since_sample += words;
    }

    pub fn is_due(&self, micros: u64, stack_count: usize) -> bool {
        let last = self.samples.last();
        self.words_since_sample >= stack_count * WORDS_FOR_EACH_STACK
            && last.is_none_or(|it| it.micros >> self.stretch_bits != micros >> self.stretch_bits)
    }

    /// `live` has the bytes of each stack that holds any.
    pub fn add(&mut self, micros: u64, live: impl Iterator<Item = (ContextId, LineId, u64)>) {
        let mut by_line = FxHashMap::<LineId, u64>::default();
        let mut total: u64 = 0;
        for (context, line, bytes) in live {
            self.contexts.entry(line).or_insert(context);
            let sum = by_line.entry(line).or_default();
            *sum = sum.saturating_add(bytes);
            total = total.saturating_add(bytes);
        }
        by_line.retain(|_, bytes| *bytes >= total / SMALLEST_SHARE);
        self.samples.pop_if(|last| last.micros == micros);
        self.samples.push(Sample {
            micros,
            bytes_by_line: by_line.into_iter().collect(),
        });
        self.words_since_sample = 0;
        while self.samples.len() > MOST_SAMPLES {
            self.stretch_bits += 1;
            let bits = self.stretch_bits;
            self.samples.dedup_by_key(|sample| sample.micros >> bits);
        }
    }

    /// The sites that have held most at any one time.
    pub fn largest_sites(&self) -> Vec<SiteHistory> {
        let mut most = FxHashMap::<LineId, u64>::default();
        for &(line, bytes) in self.samples.iter().flat_map(|it| &it.bytes_by_line) {
            let known = most.entry(line).or_default();
            *known = bytes.max(*known);
        }
        let mut lines: Vec<_> = most.into_iter().collect();
        lines.sort_unstable_by_key(|&(line, bytes)| (Reverse(bytes), line.0));
        let largest = lines.into_iter().take(MOST_SITES);
        largest.map(|(line, _)| self.of_line(line)).collect()
    }

    fn of_line(&self, line: LineId) -> SiteHistory {
        let bytes_in = |sample: &Sample| {
            let found = sample.bytes_by_line.iter().find(|(it, _)| *it == line);
            found.map_or(0, |&(_, bytes)| bytes)
        };
        SiteHistory {
            context: self.contexts[&line],
            micros: self.samples.iter().map(|sample| sample.micros).collect(),
            bytes: self.samples.iter().map(bytes_in).collect(),
        }
    }
}
