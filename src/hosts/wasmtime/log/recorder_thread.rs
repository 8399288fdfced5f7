//! The thread on which the sink takes in events, while the guest runs on.

use std::ops::Range;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender, SyncSender};
use std::thread::{self, JoinHandle};

use anyhow::Result;

use crate::hosts::{InstanceHandle, LogSink};
use crate::wire::Batch;

/// How many batches the recorder may fall behind before the guest waits for it.
const QUEUE_LENGTH: usize = 8;

pub enum Message {
    Events {
        instance: InstanceHandle,
        /// Little-endian, as in the log.
        words: Vec<u32>,
        /// The stretch of time that the events fell in.
        micros: Range<u64>,
    },
    /// Work to do once the sink has taken in all earlier events.
    Task(Box<dyn FnOnce() + Send>),
}

pub struct RecorderThread {
    queue: SyncSender<Message>,
    /// Buffers whose events the sink has taken in, to be filled again.
    spare_buffers: Receiver<Vec<u32>>,
    handle: JoinHandle<Result<()>>,
}

impl RecorderThread {
    /// `sink` is given each batch in turn. Its first error ends the thread.
    pub fn spawn(sink: Arc<dyn LogSink>) -> Result<Self> {
        let (queue, messages) = mpsc::sync_channel(QUEUE_LENGTH);
        let (used_buffers, spare_buffers) = mpsc::channel();
        let handle = thread::Builder::new()
            .name("recorder".to_owned())
            .spawn(move || handle_messages(messages, &*sink, used_buffers))?;
        Ok(Self {
            queue,
            spare_buffers,
            handle,
        })
    }

    /// Queues a copy of `words`.
    pub fn send_copy(&self, instance: InstanceHandle, words: &[u32], micros: Range<u64>) {
        let mut buffer = self.spare_buffers.try_recv().unwrap_or_default();
        buffer.clear();
        buffer.extend_from_slice(words);
        self.send(Message::Events {
            instance,
            words: buffer,
            micros,
        });
    }

    /// Blocks while the queue is full.
    pub fn send(&self, message: Message) {
        // Sending fails only if the sink has, and `join` reports that.
        _ = self.queue.send(message);
    }

    /// Waits until the sink has taken in all that was sent, and returns its error if it had one.
    pub fn join(self) -> Result<()> {
        drop(self.queue);
        match self.handle.join() {
            Ok(result) => result,
            Err(panic) => std::panic::resume_unwind(panic),
        }
    }
}

fn handle_messages(
    messages: Receiver<Message>,
    sink: &dyn LogSink,
    used_buffers: Sender<Vec<u32>>,
) -> Result<()> {
    for message in messages {
        match message {
            Message::Events {
                instance,
                mut words,
                micros,
            } => {
                if cfg!(target_endian = "big") {
                    for word in &mut words {
                        *word = word.swap_bytes();
                    }
                }
                sink.add_events(
                    instance,
                    &Batch {
                        words: &words,
                        micros,
                    },
                )?;
                _ = used_buffers.send(words);
            }
            Message::Task(task) => task(),
        }
    }
    Ok(())
}
