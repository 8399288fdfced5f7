//! Has the sink take in events: on a thread of its own while the guest runs on, if a core is free for that.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::mpsc::{self, Receiver, Sender, SyncSender};
use std::sync::{Arc, OnceLock};
use std::thread::{self, JoinHandle};

use anyhow::{Error, Result};

use crate::hosts::{InstanceHandle, LogSink};
use crate::wire::Batch;

/// How many batches the recorder may fall behind before the guest waits for it.
const QUEUE_LENGTH: usize = 8;

enum Message {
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

/// Takes events to the sink. The sink's first error ends that.
pub enum Replay {
    Thread(RecorderThread),
    /// With one core, a second thread would only add copies and switches.
    AtOnce {
        sink: Arc<dyn LogSink>,
        failure: OnceLock<Error>,
    },
}

pub struct RecorderThread {
    queue: SyncSender<Message>,
    /// Buffers whose events the sink has taken in, to be filled again.
    spare_buffers: Receiver<Vec<u32>>,
    handle: JoinHandle<Result<()>>,
}

impl Replay {
    pub fn start(sink: Arc<dyn LogSink>) -> Result<Self> {
        if thread::available_parallelism().is_ok_and(|cores| cores.get() == 1) {
            let failure = OnceLock::new();
            return Ok(Self::AtOnce { sink, failure });
        }
        let (queue, messages) = mpsc::sync_channel(QUEUE_LENGTH);
        let (used_buffers, spare_buffers) = mpsc::channel();
        let handle = thread::Builder::new()
            .name("recorder".to_owned())
            .spawn(move || handle_messages(messages, &*sink, used_buffers))?;
        Ok(Self::Thread(RecorderThread {
            queue,
            spare_buffers,
            handle,
        }))
    }

    /// `words` are little-endian, as in the log. Blocks while the sink is far behind.
    pub fn send_events(&self, instance: InstanceHandle, words: &[u32], micros: Range<u64>) {
        match self {
            Self::Thread(thread) => {
                let mut buffer = thread.spare_buffers.try_recv().unwrap_or_default();
                buffer.clear();
                buffer.extend_from_slice(words);
                // Sending fails only if the sink has, and `finish` reports that.
                _ = thread.queue.send(Message::Events {
                    instance,
                    words: buffer,
                    micros,
                });
            }
            Self::AtOnce { sink, failure } => {
                if failure.get().is_none()
                    && let Err(error) = add_events(&**sink, instance, words, micros)
                {
                    _ = failure.set(error);
                }
            }
        }
    }

    /// Does `task` once the sink has taken in all earlier events.
    pub fn send_task(&self, task: impl FnOnce() + Send + 'static) {
        match self {
            Self::Thread(thread) => _ = thread.queue.send(Message::Task(Box::new(task))),
            Self::AtOnce { .. } => task(),
        }
    }

    /// Waits until the sink has taken in all that was sent, and returns its error if it had one.
    pub fn finish(self) -> Result<()> {
        match self {
            Self::Thread(RecorderThread { queue, handle, .. }) => {
                drop(queue);
                handle
                    .join()
                    .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            }
            Self::AtOnce { failure, .. } => failure.into_inner().map_or(Ok(()), Err),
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
                words,
                micros,
            } => {
                add_events(sink, instance, &words, micros)?;
                _ = used_buffers.send(words);
            }
            Message::Task(task) => task(),
        }
    }
    Ok(())
}

fn add_events(
    sink: &dyn LogSink,
    instance: InstanceHandle,
    words: &[u32],
    micros: Range<u64>,
) -> Result<()> {
    let words: Cow<[u32]> = if cfg!(target_endian = "big") {
        words.iter().copied().map(u32::from_le).collect()
    } else {
        words.into()
    };
    sink.add_events(
        instance,
        &Batch {
            words: &words,
            micros,
        },
    )
}
