//! Makes one log of the logs of threads that share a memory. To the sink they are one instance.
//!
//! [`crate::wire::threads`] says how their events are ordered. The log that the sink gets has no
//! tickets. In their place, it says where the events of another thread begin.

mod merge;
mod queue;

use std::ops::Range;

use anyhow::Result;

use super::{InstanceHandle, LogSink, ModuleHandle};
use crate::wire::Batch;
use crate::wire::event::{self, DISORDER, SWITCH, THREAD_BEGAN};
use crate::wire::log_memory::{HeapImage, ThreadCopies};
use crate::wire::recording::Progress;
use crate::wire::threads::{Disorder, ThreadNumber, Ticket};
pub use merge::LogIndex;
use merge::Merge;

/// 512 MiB. Logs are read many times a second, so only one that is lost holds up this much.
const MOST_WAITING_WORDS: usize = 128 << 20;

#[derive(Default)]
pub struct SharedHeap {
    merge: Merge,
    /// By [`LogIndex`].
    logs: Vec<ThreadLog>,
    /// One for each module that has the memory. Nearly always there is one.
    outputs: Vec<Output>,
    /// The latest that the host has said.
    progress: Option<Progress>,
    /// The memory, and the ticket that came next when it was read.
    image: Option<(Vec<u8>, Ticket)>,
    /// The time of the latest events.
    micros: u64,
}

struct ThreadLog {
    number: ThreadNumber,
    /// Its position in [`SharedHeap::outputs`].
    output: usize,
    /// Its position among the threads of that output, once it has had an event.
    thread_index: Option<u32>,
    /// As in a [`HeapImage`].
    copies: Vec<u8>,
}

/// The one log of all threads of a module.
struct Output {
    module: ModuleHandle,
    instance: InstanceHandle,
    /// What the sink has yet to be given.
    words: Vec<u32>,
    thread_count: u32,
    current: Option<LogIndex>,
}

impl Output {
    #[inline]
    fn add_event(&mut self, index: LogIndex, log: &mut ThreadLog, records: &[u32]) {
        if self.current != Some(index) {
            self.current = Some(index);
            if let Some(thread) = log.thread_index {
                self.words.push(event::header(SWITCH, thread));
            } else {
                self.words
                    .extend(event::notice(THREAD_BEGAN, log.number.0.into()));
                log.thread_index = Some(self.thread_count);
                self.thread_count += 1;
            }
        }
        self.words.extend_from_slice(records);
    }
}

impl SharedHeap {
    pub fn add_thread(
        &mut self,
        module: ModuleHandle,
        number: ThreadNumber,
        sink: &dyn LogSink,
    ) -> LogIndex {
        let known = self.outputs.iter().position(|it| it.module == module);
        let output = known.unwrap_or_else(|| {
            self.outputs.push(Output {
                module,
                instance: sink.add_instance(module),
                words: Vec::new(),
                thread_count: 0,
                current: None,
            });
            self.outputs.len() - 1
        });
        self.logs.push(ThreadLog {
            number,
            output,
            thread_index: None,
            copies: Vec::new(),
        });
        self.merge.add_log()
    }

    /// Fails if the events are damaged, though those before the damage are taken.
    pub fn add_events(&mut self, log: LogIndex, batch: &Batch, sink: &dyn LogSink) -> Result<()> {
        let pushed = self.merge.push(log, batch.words);
        self.take_due();
        while self.merge.waiting_words() > MOST_WAITING_WORDS
            && let Some(ticket) = self.merge.first_waiting()
        {
            self.merge.skip_to(ticket);
            self.note_disorder();
            self.take_due();
        }
        self.hand_over(batch.micros.clone(), sink)?;
        pushed
    }

    /// How the sink knows a log's module, once it has all that log's events.
    pub fn instance_if_caught_up(&self, log: LogIndex) -> Option<InstanceHandle> {
        let output = &self.outputs[self.logs[log.0].output];
        (!self.merge.has_waiting(log)).then_some(output.instance)
    }

    pub fn note_progress(&mut self, progress: Progress) {
        if !self.has_ended() {
            self.progress = Some(progress);
        }
    }

    /// Whether the program has exited, so that later events do not count.
    pub fn has_ended(&self) -> bool {
        self.progress.is_some_and(|progress| progress.is_last)
    }

    /// An image without memory has only its thread's copies.
    pub fn add_image(&mut self, log: LogIndex, mut image: HeapImage) {
        let used = image.copies.iter().rposition(|&byte| byte != 0);
        // Few copies are used, and a program may have had thousands of threads.
        image
            .copies
            .truncate(used.map_or(0, |last| (last + 1).next_multiple_of(8)));
        image.copies.shrink_to_fit();
        self.logs[log.0].copies = image.copies;
        if !image.memory.is_empty()
            && let Some(progress) = self.progress
        {
            self.image = Some((image.memory, progress.ticket));
        }
    }

    pub fn close_log(&mut self, log: LogIndex) {
        self.merge.close(log);
    }

    /// Gives the sink the last events, and the memory. Returns how it knows the modules.
    pub fn finish(mut self, sink: &dyn LogSink) -> Result<Vec<InstanceHandle>> {
        self.take_last_events();
        self.hand_over(self.micros..self.micros, sink)?;
        let instances: Vec<_> = self.outputs.iter().map(|it| it.instance).collect();
        // A scan knows the blocks of only one module.
        if let [instance] = instances[..]
            && let Some(image) = self.into_image()
        {
            sink.add_heap(instance, image)?;
        }
        Ok(instances)
    }

    /// The logs were read one after another, while threads may have run on. What waits past the
    /// host's ticket is left out, so that the figures are those of one moment.
    fn take_last_events(&mut self) {
        let Some(Progress { ticket: end, .. }) = self.progress else {
            if self.merge.first_waiting().is_some() {
                self.note_disorder();
            }
            return;
        };
        let mut missing = 0;
        while let Some(ticket) = self.merge.first_waiting()
            && ticket.distance_from(end) < 0
        {
            missing += ticket.distance_from(self.merge.next_ticket()) as usize;
            self.merge.skip_to(ticket);
            self.take_due();
        }
        missing += end.distance_from(self.merge.next_ticket()).max(0) as usize;
        // Each thread may have taken a ticket for an event that it has yet to publish.
        if missing >= self.logs.len() {
            self.note_disorder();
        }
    }

    /// Gives nothing if there have been events since the memory was read.
    fn into_image(self) -> Option<HeapImage> {
        let (memory, ticket) = self.image?;
        if self.merge.next_ticket().distance_from(ticket) > 0 {
            return None;
        }
        let mut image = HeapImage {
            memory,
            ..HeapImage::default()
        };
        for ThreadLog { number, copies, .. } in self.logs {
            if number == ThreadNumber::MAIN {
                image.copies = copies;
            } else {
                image.other_threads.push(ThreadCopies { number, copies });
            }
        }
        Some(image)
    }

    fn take_due(&mut self) {
        self.merge.take_due(|index, records| {
            let log = &mut self.logs[index.0];
            self.outputs[log.output].add_event(index, log, records);
        });
    }

    fn note_disorder(&mut self) {
        for output in &mut self.outputs {
            let cause = Disorder::EventsMissing as u64;
            output.words.extend(event::notice(DISORDER, cause));
        }
    }

    fn hand_over(&mut self, micros: Range<u64>, sink: &dyn LogSink) -> Result<()> {
        self.micros = self.micros.max(micros.end);
        for output in self.outputs.iter_mut().filter(|it| !it.words.is_empty()) {
            let batch = Batch {
                words: &output.words,
                micros: micros.clone(),
            };
            let added = sink.add_events(output.instance, &batch);
            output.words.clear();
            added?;
        }
        Ok(())
    }
}
