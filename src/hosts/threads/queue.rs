//! The events of one thread that wait for their turn.

use anyhow::{Result, ensure};

use crate::wire::threads::{EVENT_HEAD_BYTES, EVENT_LENGTH, EVENT_TICKET, Ticket};

const WORD_BYTES: u32 = size_of::<u32>() as u32;
const HEAD_WORDS: usize = (EVENT_HEAD_BYTES / WORD_BYTES) as usize;
const LENGTH_WORD: usize = (EVENT_LENGTH / WORD_BYTES) as usize;
const TICKET_WORD: usize = (EVENT_TICKET / WORD_BYTES) as usize;

#[derive(Default)]
pub struct Queue {
    /// Whole events, with their heads.
    words: Vec<u32>,
    /// How many of the words have been taken.
    taken: usize,
}

impl Queue {
    /// Adds the whole events at the start of `words`, and fails if anything follows them.
    pub fn push(&mut self, words: &[u32]) -> Result<()> {
        let mut whole = 0;
        while let Some(length) = length_of_first(&words[whole..]) {
            whole += length;
        }
        // Not sooner, or a long queue would be moved again and again.
        if self.taken >= self.waiting_words() {
            self.words.drain(..self.taken);
            self.taken = 0;
        }
        self.words.extend_from_slice(&words[..whole]);
        ensure!(whole == words.len(), "a thread's event log is damaged");
        Ok(())
    }

    pub fn waiting_words(&self) -> usize {
        self.words.len() - self.taken
    }

    #[inline]
    pub fn first_ticket(&self) -> Option<Ticket> {
        self.words
            .get(self.taken + TICKET_WORD)
            .copied()
            .map(Ticket)
    }

    /// Takes the first event, which must be there, and gives its records.
    #[inline]
    pub fn pop(&mut self) -> &[u32] {
        let start = self.taken;
        self.taken += (self.words[start + LENGTH_WORD] / WORD_BYTES) as usize;
        &self.words[start + HEAD_WORDS..self.taken]
    }

    /// A program may start thousands of threads, one after another.
    pub fn shrink(&mut self) {
        self.words = self.words.split_off(self.taken);
        self.taken = 0;
    }
}

/// In words. Gives nothing unless a whole event is there.
fn length_of_first(words: &[u32]) -> Option<usize> {
    let length = (words.get(LENGTH_WORD)? / WORD_BYTES) as usize;
    (HEAD_WORDS..=words.len())
        .contains(&length)
        .then_some(length)
}
