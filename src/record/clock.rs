//! Gives the events of one log their times.
//!
//! Reading a clock for each event would cost more than the event. So a host notes only when it
//! collected a batch, and the batch's words are taken to be spread evenly since the last.

use std::ops::Range;

use crate::wire::Batch;

/// The timeline is sampled about this often while the log doubles in length.
const SAMPLES_PER_DOUBLING: usize = 512;

#[derive(Clone, Default)]
pub struct LogClock {
    /// The stretch of time that the current batch fell in.
    micros: Range<u64>,
    batch_words: usize,
    /// The length of the log up to the end of the current batch.
    total_words: usize,
}

impl LogClock {
    /// Time never goes back, whatever the batch says.
    pub fn start_batch(&mut self, batch: &Batch) {
        let start = batch.micros.start.max(self.micros.end);
        self.micros = start..batch.micros.end.max(start);
        self.batch_words = batch.words.len();
        self.total_words += batch.words.len();
    }

    /// The time at which `words_left` words of the current batch are still to come.
    pub fn micros_before(&self, words_left: usize) -> u64 {
        let Range { start, end } = self.micros;
        let remaining =
            u128::from(end - start) * words_left as u128 / self.batch_words.max(1) as u128;
        end - remaining as u64
    }

    /// How many words to replay between two samples of the timeline.
    pub fn words_per_sample(&self) -> usize {
        self.total_words / SAMPLES_PER_DOUBLING + 1
    }
}
