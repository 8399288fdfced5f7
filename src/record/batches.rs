//! Gives events their time, and stops between them for the timeline and for an observer.

use std::ops::Range;

use anyhow::Result;

use super::{Moment, Recorder};

/// The timeline is looked at about this often while the log doubles in length.
const LOOKS_PER_DOUBLING: usize = 512;

impl Recorder {
    /// Takes in whole events that took no time.
    pub fn replay(&mut self, words: &[u32]) -> Result<()> {
        self.replay_batch(words, 0..0, &mut |_| {})
    }

    /// Takes in whole events, which are spread evenly over `micros`. `observe` is called after the batch, and as
    /// soon as an allocation that made memory grow is in the figures.
    pub fn replay_batch(
        &mut self,
        batch: &[u32],
        micros: Range<u64>,
        observe: &mut dyn FnMut(&Self),
    ) -> Result<()> {
        let start = micros.start.max(self.micros.end);
        (self.micros, self.batch_length) = (start..micros.end.max(start), batch.len());
        self.awaits_allocation = self.awaits_allocation.saturating_sub(1);
        let mut words = batch;
        loop {
            let (is_awaiting, live_before) =
                (self.awaits_allocation > 0, self.tallies.live_bytes());
            let stride = if is_awaiting {
                0
            } else {
                (self.words_replayed + batch.len()) / LOOKS_PER_DOUBLING
            };
            words = self.replay_down_to(words, words.len().saturating_sub(stride + 1))?;
            let (live, highest) = (self.tallies.live_bytes(), self.tallies.take_highest());
            let micros = self.time_before(words);
            self.timeline.note(Moment {
                micros,
                live,
                highest,
                linear_memory: self.linear_memory,
            });
            if is_awaiting && live > live_before {
                self.awaits_allocation = 0;
                observe(self);
            }
            if words.is_empty() {
                break;
            }
        }
        self.words_replayed += batch.len();
        if self.awaits_allocation == 0 {
            observe(self);
        }
        Ok(())
    }

    /// The time at which this much of the batch is left.
    pub(super) fn time_before(&self, words: &[u32]) -> u64 {
        let Range { start, end } = self.micros;
        end - (u128::from(end - start) * words.len() as u128 / self.batch_length.max(1) as u128)
            as u64
    }
}
