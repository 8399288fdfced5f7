//! Copies each event of the guest's log to the recorder's thread, once and in order.

use std::sync::{Mutex, mpsc};
use std::time::Instant;

use anyhow::{Context, Result};

use super::memory::LogMemory;
use super::recorder_thread::{Message, RecorderThread};
use crate::hosts::wasmtime::halted::Halted;
use crate::sync::lock;
use crate::wire::Batch;
use crate::wire::log_memory::{GuestState, LOG_START};

/// Forwards one guest's log to a sink. The guest's thread and its supervisor share it.
pub struct LogForwarder {
    state: Mutex<State>,
}

struct State {
    /// Present from the guest's first call of the hook until its store is about to be dropped.
    memory: Option<LogMemory>,
    /// The address up to which the log has been forwarded.
    forwarded_to: u32,
    /// When the log was last forwarded, in microseconds after `started`.
    forwarded_at: u64,
    started: Instant,
    /// Absent once the recording has ended.
    recorder: Option<RecorderThread>,
}

impl State {
    /// Sends a batch even if there are no new events, since it also tells the recorder the time.
    fn forward_new_events(&mut self) {
        let (Some(memory), Some(recorder)) = (&self.memory, &self.recorder) else {
            return;
        };
        let events = memory.events_from(self.forwarded_to);
        let now = self.started.elapsed().as_micros() as u64;
        let micros = self.forwarded_at..now;
        self.forwarded_to = events.end;
        self.forwarded_at = now;
        recorder.send_copy(events.words, micros);
    }

    fn send_after_new_events(&mut self, message: Message) {
        self.forward_new_events();
        if let Some(recorder) = &self.recorder {
            recorder.send(message);
        }
    }
}

impl LogForwarder {
    /// `sink` is given each batch, on a thread of its own. Its first error ends that thread.
    pub fn new(sink: impl FnMut(&Batch) -> Result<()> + Send + 'static) -> Result<Self> {
        let recorder = RecorderThread::spawn(sink)?;
        let state = State {
            memory: None,
            forwarded_to: LOG_START,
            forwarded_at: 0,
            started: Instant::now(),
            recorder: Some(recorder),
        };
        Ok(Self {
            state: Mutex::new(state),
        })
    }

    /// Tells the forwarder where the guest's memories are.
    ///
    /// # Safety
    ///
    /// `log` is the start of a rewritten module's log memory, and `heap` is all of a memory of the
    /// same store. Both stay where they are until the next `attach` or [`Self::detach`], or for the
    /// heap [`Self::forget_heap`].
    pub(super) unsafe fn attach(&self, log: *mut u8, heap: Option<*const [u8]>) {
        // SAFETY: the caller vouches for the memories until the value is replaced or removed.
        lock(&self.state).memory = unsafe { LogMemory::new(log, heap) };
    }

    /// Forwards what is left in the log, and lets go of the guest's memories.
    pub fn detach(&self) {
        let mut state = lock(&self.state);
        state.forward_new_events();
        state.memory = None;
    }

    /// Lets go of the guest's first memory, which may be about to move.
    pub fn forget_heap(&self) {
        if let Some(memory) = &mut lock(&self.state).memory {
            memory.forget_heap();
        }
    }

    /// Hands the recorder all that the guest has logged, and the time. Any thread may call this.
    pub fn forward_new_events(&self) {
        lock(&self.state).forward_new_events();
    }

    /// Forwards the log and empties it. Only the hook calls this, on the guest's own thread.
    pub(super) fn flush(&self) {
        let mut state = lock(&self.state);
        state.forward_new_events();
        state.forwarded_to = LOG_START;
        if let Some(memory) = &mut state.memory {
            memory.rewind();
        }
    }

    /// Adds events of the host's own, after all that the guest has logged.
    pub fn add_host_events(&self, words: &[u32]) {
        lock(&self.state).send_after_new_events(Message::Events {
            words: words.iter().map(|word| word.to_le()).collect(),
            micros: 0..0,
        });
    }

    /// Calls `look` on the recorder's thread, once the sink has taken in all that the guest has
    /// logged. Gives nothing if that thread has ended.
    pub fn when_caught_up<T: Send + 'static>(
        &self,
        look: impl FnOnce() -> T + Send + 'static,
    ) -> Option<T> {
        let (reply, replies) = mpsc::channel();
        let task = Box::new(move || {
            _ = reply.send(look());
        });
        lock(&self.state).send_after_new_events(Message::Task(task));
        replies.recv().ok()
    }

    /// Lends `look` the memory and the globals of a guest that was rewritten for a leak scan. If
    /// the memory cannot be reached, it is empty and all values are zero.
    pub fn read_guest_state<T>(
        &self,
        halted: &Halted,
        global_count: usize,
        look: impl FnOnce(GuestState) -> T,
    ) -> T {
        // The lock keeps the store alive: the guest's thread needs it to detach the forwarder.
        let state = lock(&self.state);
        if let Some(memory) = &state.memory
            && let Some(heap) = memory.heap(halted)
        {
            return look(memory.guest_state(halted, &heap, global_count));
        }
        look(GuestState {
            memory: &[],
            globals: vec![0; global_count],
            stack_top: 0,
            stack_lowest: 0,
        })
    }

    /// Ends the recording, and waits for the sink. Whatever the guest does later is not recorded.
    pub fn finish(&self) -> Result<()> {
        let mut state = lock(&self.state);
        state.forward_new_events();
        let recorder = state.recorder.take();
        drop(state);
        recorder.context("the recording has already ended")?.join()
    }
}
