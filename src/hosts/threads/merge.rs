//! Takes the events of several threads in the order of their tickets.
//!
//! No ticket is left out, so an event can go on as soon as the one before it has. Until then it
//! waits, since the missing one may lie in a log that has yet to be read.

use anyhow::Result;

use super::queue::Queue;
use crate::wire::threads::Ticket;

/// The position of a log among those of one memory.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct LogIndex(pub usize);

#[derive(Default)]
pub struct Merge {
    /// By [`LogIndex`].
    queues: Vec<Queue>,
    /// The logs that may have events waiting.
    busy: Vec<LogIndex>,
    next: Ticket,
}

impl Merge {
    pub fn add_log(&mut self) -> LogIndex {
        self.queues.push(Queue::default());
        LogIndex(self.queues.len() - 1)
    }

    pub fn push(&mut self, log: LogIndex, words: &[u32]) -> Result<()> {
        if !self.busy.contains(&log) {
            self.busy.push(log);
        }
        self.queues[log.0].push(words)
    }

    /// The ticket of the first event that has not been taken.
    pub fn next_ticket(&self) -> Ticket {
        self.next
    }

    pub fn has_waiting(&self, log: LogIndex) -> bool {
        self.queues[log.0].waiting_words() > 0
    }

    pub fn waiting_words(&self) -> usize {
        let busy = self.busy.iter();
        busy.map(|log| self.queues[log.0].waiting_words()).sum()
    }

    /// Gives `take` each event whose turn has come. So is one that comes after its turn was skipped.
    pub fn take_due(&mut self, mut take: impl FnMut(LogIndex, &[u32])) {
        while let Some((log, ticket)) = self.earliest()
            && ticket.distance_from(self.next) <= 0
        {
            let queue = &mut self.queues[log.0];
            while let Some(ticket) = queue.first_ticket()
                && ticket.distance_from(self.next) <= 0
            {
                if ticket == self.next {
                    self.next = ticket.next();
                }
                take(log, queue.pop());
            }
        }
        self.busy
            .retain(|log| self.queues[log.0].waiting_words() > 0);
    }

    /// The ticket of the earliest event that waits.
    pub fn first_waiting(&self) -> Option<Ticket> {
        self.earliest().map(|(_, ticket)| ticket)
    }

    /// Stops waiting for the events before `ticket`.
    pub fn skip_to(&mut self, ticket: Ticket) {
        self.next = ticket;
    }

    /// Says that a log will have no more events.
    pub fn close(&mut self, log: LogIndex) {
        self.queues[log.0].shrink();
    }

    #[inline]
    fn earliest(&self) -> Option<(LogIndex, Ticket)> {
        let firsts = self.busy.iter();
        firsts
            .filter_map(|&log| Some((log, self.queues[log.0].first_ticket()?)))
            .min_by_key(|(_, ticket)| ticket.distance_from(self.next))
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    /// Each event has its own number as its one record.
    #[test]
    fn events_come_out_in_order_however_the_logs_arrive_and_across_a_wrap() {
        const EVENTS: u32 = 2000;
        for seed in 0..50 {
            let mut random = StdRng::seed_from_u64(seed);
            let first = Ticket(u32::MAX - random.random_range(0..EVENTS));
            let mut merge = Merge::default();
            merge.skip_to(first);
            let mut logs: Vec<_> = (0..random.random_range(1..6))
                .map(|_| (merge.add_log(), Vec::new()))
                .collect();
            for number in 0..EVENTS {
                let chosen = random.random_range(0..logs.len());
                logs[chosen]
                    .1
                    .push([12, first.0.wrapping_add(number), number]);
            }

            let mut taken = Vec::new();
            while logs.iter().any(|(_, events)| !events.is_empty()) {
                let chosen = random.random_range(0..logs.len());
                let (log, events) = &mut logs[chosen];
                let count = random.random_range(0..100).min(events.len());
                let words: Vec<_> = events.drain(..count).flatten().collect();
                merge.push(*log, &words).unwrap();
                merge.take_due(|_, records| taken.extend_from_slice(records));
            }
            assert_eq!(taken, Vec::from_iter(0..EVENTS), "seed {seed}");
        }
    }
}
