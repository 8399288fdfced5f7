//! Carries events from the guest's log to a recorder on a second thread.
//!
//! Any thread can collect what the log holds so far. That is how a guest that spins or is blocked can
//! be stopped with nothing lost, and with no epoch checks in its code, which cost 10 to 50%.

use std::ops::Range;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Instant;

use anyhow::{Context, Result};

use super::halted::Halted;
use crate::wire::Batch;
use crate::wire::log_memory::GuestState;
use crate::wire::log_memory::{
    COPIES_START, COPY_BYTES, CURSOR, FIRST_GLOBAL, HEAP_SIZE, LOG_START, STACK_LOWEST, STACK_TOP,
};

/// How many batches the recorder may fall behind before the guest waits for it.
const QUEUE_LENGTH: usize = 8;

enum Message {
    /// Little-endian, as in the log.
    /// With the stretch of time that they fell in.
    Events(Vec<u32>, Range<u64>),
    Inspect(Box<dyn FnOnce() + Send>),
}

pub struct Feed(Mutex<State>);

struct State {
    log: Option<LogMemory>,
    /// The address up to which the log has been collected.
    collected: u32,
    /// When that was, in microseconds after `started`.
    collected_at: u64,
    started: Instant,
    /// Absent once the run is over.
    queue: Option<SyncSender<Message>>,
    spare_buffers: Receiver<Vec<u32>>,
    worker: Option<JoinHandle<Result<()>>>,
}

/// The log's memory, and the guest's first memory if that is exposed for a leak scan.
struct LogMemory(NonNull<u32>, *const u8);

// SAFETY: the memory belongs to no thread, and `Feed::attach` has its caller keep it alive.
unsafe impl Send for LogMemory {}

impl LogMemory {
    fn cursor(&self) -> &AtomicU32 {
        // SAFETY: the word is inside the memory and aligned, and the guest only ever stores it whole.
        unsafe { AtomicU32::from_ptr(self.0.as_ptr().add(CURSOR as usize / 4)) }
    }

    /// The events from `start` up to the cursor, and the cursor.
    fn events_from(&self, start: u32) -> (&[u32], u32) {
        let end = u32::from_le(self.cursor().load(Ordering::Acquire)).clamp(start, COPIES_START);
        // SAFETY: the range is inside the memory. The guest writes only at or above the cursor, and the
        // cursor goes back only in `Feed::flush`, under the lock that this borrow comes from.
        (
            unsafe {
                std::slice::from_raw_parts(
                    self.0.as_ptr().add(start as usize / 4),
                    (end - start) as usize / 4,
                )
            },
            end,
        )
    }
}

impl State {
    fn collect(&mut self) {
        let (Some(log), Some(queue)) = (&self.log, &self.queue) else {
            return;
        };
        let (events, end) = log.events_from(self.collected);
        let micros = self.collected_at..self.started.elapsed().as_micros() as u64;
        (self.collected, self.collected_at) = (end, micros.end);
        let mut buffer = self.spare_buffers.try_recv().unwrap_or_default();
        buffer.clear();
        buffer.extend_from_slice(events);
        // The recorder's own error is reported by `finish`.
        _ = queue.send(Message::Events(buffer, micros));
    }

    fn collect_then_send(&mut self, message: Message) {
        self.collect();
        if let Some(queue) = &self.queue {
            _ = queue.send(message);
        }
    }
}

impl Feed {
    /// `sink` is given each batch, on a thread of its own. Its first error ends that thread.
    pub fn new(mut sink: impl FnMut(&Batch) -> Result<()> + Send + 'static) -> Result<Self> {
        let (queue, messages) = mpsc::sync_channel(QUEUE_LENGTH);
        let (recycle, spare_buffers) = mpsc::channel();
        let worker = thread::Builder::new()
            .name("recorder".to_owned())
            .spawn(move || {
                for message in messages {
                    match message {
                        Message::Events(mut buffer, micros) => {
                            if cfg!(target_endian = "big") {
                                buffer.iter_mut().for_each(|word| *word = word.swap_bytes());
                            }
                            sink(&Batch {
                                words: &buffer,
                                micros,
                            })?;
                            _ = recycle.send(buffer);
                        }
                        Message::Inspect(inspect) => inspect(),
                    }
                }
                Ok(())
            })?;
        let state = State {
            log: None,
            collected: LOG_START,
            collected_at: 0,
            started: Instant::now(),
            queue: Some(queue),
            spare_buffers,
            worker: Some(worker),
        };
        Ok(Self(Mutex::new(state)))
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// # Safety
    ///
    /// `log` is the start of a rewritten module's log memory, and `heap` is null or the start of its first
    /// memory. Both stay where they are until the next call of this or of [`Self::detach`].
    pub(super) unsafe fn attach(&self, log: *mut u8, heap: *const u8) {
        self.lock().log = NonNull::new(log.cast()).map(|log| LogMemory(log, heap));
    }

    /// For when the guest's first memory may be about to move.
    pub(super) fn forget_heap(&self) {
        self.lock()
            .log
            .iter_mut()
            .for_each(|log| log.1 = std::ptr::null());
    }

    /// Hands the recorder all that the guest has logged, and the time.
    pub(super) fn collect(&self) {
        self.lock().collect();
    }

    pub(super) fn detach(&self) {
        let mut state = self.lock();
        state.collect();
        state.log = None;
    }

    /// The host hook: empties the log. Only the guest's own thread calls this.
    pub(super) fn flush(&self) {
        let mut state = self.lock();
        state.collect();
        state.collected = LOG_START;
        if let Some(log) = &state.log {
            log.cursor().store(LOG_START.to_le(), Ordering::Relaxed);
        }
    }

    /// Adds events of the host's own, after all that the guest has logged.
    pub(super) fn add(&self, events: &[u32]) {
        self.lock().collect_then_send(Message::Events(
            events.iter().map(|word| word.to_le()).collect(),
            0..0,
        ));
    }

    /// Calls `look` on the sink's thread, once the sink has taken in all that the guest has logged.
    /// Gives nothing if that thread has ended.
    pub fn inspect<T: Send + 'static>(
        &self,
        look: impl FnOnce() -> T + Send + 'static,
    ) -> Option<T> {
        let (answer, answered) = mpsc::channel();
        self.lock()
            .collect_then_send(Message::Inspect(Box::new(move || _ = answer.send(look()))));
        answered.recv().ok()
    }

    /// Looks at a guest that was rewritten for a leak scan, and that holds still.
    pub fn examine<T>(&self, _: &Halted, globals: usize, look: impl FnOnce(GuestState) -> T) -> T {
        let state = self.lock();
        let log = state.log.as_ref().filter(|log| !log.1.is_null());
        let copy = |position: u32| {
            // SAFETY: the rewriter copies no more globals than the log memory has room for.
            log.map_or(0, |log| {
                u64::from_le(unsafe {
                    log.0
                        .byte_add((COPIES_START + position * COPY_BYTES) as usize)
                        .cast()
                        .read()
                })
            })
        };
        // SAFETY: the guest has logged this size, the lock keeps the store alive, and no guest code runs. A host
        // call that was blocked may still fill a buffer, which a conservative scan reads as any other bytes.
        let memory = log.map_or(&[][..], |log| unsafe {
            std::slice::from_raw_parts(log.1, copy(HEAP_SIZE) as usize)
        });
        let globals = (FIRST_GLOBAL..).take(globals).map(copy).collect();
        look(GuestState {
            memory,
            globals,
            stack_top: copy(STACK_TOP),
            stack_lowest: copy(STACK_LOWEST),
        })
    }

    /// Ends the recording. Whatever the guest does from here on is not in it.
    pub fn finish(&self) -> Result<()> {
        let mut state = self.lock();
        state.collect();
        state.queue = None;
        let worker = state
            .worker
            .take()
            .context("the recording has already ended")?;
        drop(state);
        worker
            .join()
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}
