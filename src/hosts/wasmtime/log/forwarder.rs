//! Copies each event of the guest's logs to the recorder's thread, once and in order.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, mpsc};
use std::time::Instant;

use anyhow::{Context, Result};

use super::memory::LogMemory;
use super::replay::Replay;
use crate::hosts::wasmtime::halted::Halted;
use crate::hosts::{InstanceHandle, LogSink, ModuleHandle};
use crate::instrument::Prepared;
use crate::module::ModuleNumber;
use crate::sync::lock;
use crate::wire::event;
use crate::wire::log_memory::{GuestState, LOG_START};

/// Forwards the logs of one guest to a sink. Any thread may use it.
pub struct LogForwarder {
    sink: Arc<dyn LogSink>,
    /// By number. None for a module that has no log.
    modules: Vec<Option<LoggingModule>>,
    state: Mutex<State>,
}

struct LoggingModule {
    handle: ModuleHandle,
    is_scanned: bool,
    has_collector: bool,
    /// The sink knows of it from the start, so that a guest that never starts has figures too.
    first_instance: Mutex<Option<InstanceHandle>>,
}

struct State {
    logs: BTreeMap<InstanceHandle, Log>,
    /// A size that some memory was refused. Its module is the next to call the hook.
    refused_bytes: Option<u64>,
    started: Instant,
    /// Absent once the recording has ended.
    recorder: Option<Replay>,
}

struct Log {
    has_collector: bool,
    /// Present from when it is first reached until its store is about to be dropped.
    memory: Option<LogMemory>,
    /// The address up to which the log has been forwarded.
    forwarded_to: u32,
    /// When the log was last forwarded, in microseconds after the start.
    forwarded_at: u64,
}

impl State {
    fn now(&self) -> u64 {
        self.started.elapsed().as_micros() as u64
    }

    fn add_log(&mut self, instance: InstanceHandle, has_collector: bool) {
        let log = Log {
            has_collector,
            memory: None,
            forwarded_to: LOG_START,
            forwarded_at: self.now(),
        };
        self.logs.insert(instance, log);
    }

    /// Sends a batch even if there are no new events, since it also tells the recorder the time.
    fn forward(&mut self, instance: InstanceHandle) {
        let now = self.now();
        if let Some(log) = self.logs.get_mut(&instance)
            && let (Some(memory), Some(recorder)) = (&log.memory, &self.recorder)
        {
            let events = memory.events_from(log.forwarded_to);
            recorder.send_events(instance, events.words, log.forwarded_at..now);
            log.forwarded_to = events.end;
            log.forwarded_at = now;
        }
    }

    fn instances(&self) -> Vec<InstanceHandle> {
        self.logs.keys().copied().collect()
    }

    fn forward_all(&mut self) {
        for instance in self.instances() {
            self.forward(instance);
        }
    }

    fn send_task(&self, task: impl FnOnce() + Send + 'static) {
        if let Some(recorder) = &self.recorder {
            recorder.send_task(task);
        }
    }

    /// Blocks until the sink has taken in all that was sent.
    fn wait_for_sink(&self) {
        let (sender, receiver) = mpsc::channel::<()>();
        self.send_task(move || drop(sender));
        _ = receiver.recv();
    }

    fn send_notice(&self, instance: InstanceHandle, kind: u32, value: u64) {
        if let Some(recorder) = &self.recorder {
            recorder.send_events(instance, &event::notice(kind, value).map(u32::to_le), 0..0);
        }
    }
}

impl LogForwarder {
    /// `sink` is given each batch, until its first error.
    /// `rewritten` is by number.
    pub fn new(sink: Arc<dyn LogSink>, rewritten: &[Option<Arc<Prepared>>]) -> Result<Self> {
        let mut state = State {
            logs: BTreeMap::new(),
            refused_bytes: None,
            started: Instant::now(),
            recorder: Some(Replay::start(Arc::clone(&sink))?),
        };
        let mut add_module = |prepared: &Arc<Prepared>| {
            let handle = sink.add_module(Arc::clone(prepared));
            let instance = sink.add_instance(handle);
            let has_collector = prepared.manifest.has_collector;
            state.add_log(instance, has_collector);
            LoggingModule {
                handle,
                is_scanned: prepared.manifest.heap.is_some(),
                has_collector,
                first_instance: Mutex::new(Some(instance)),
            }
        };
        let modules = rewritten.iter().map(|it| it.as_ref().map(&mut add_module));
        Ok(Self {
            modules: modules.collect(),
            sink,
            state: Mutex::new(state),
        })
    }

    fn module(&self, number: ModuleNumber) -> Option<&LoggingModule> {
        self.modules.get(number.index())?.as_ref()
    }

    /// Whether leaks or garbage are to be found in a module's memory.
    pub fn needs_heap(&self, module: ModuleNumber) -> bool {
        self.module(module)
            .is_some_and(|it| it.is_scanned || it.has_collector)
    }

    /// Starts the log of one more instance. Gives nothing for a module that was not rewritten.
    pub fn open_log(&self, module: ModuleNumber) -> Option<InstanceHandle> {
        let module = self.module(module)?;
        if let Some(first) = lock(&module.first_instance).take() {
            return Some(first);
        }
        let instance = self.sink.add_instance(module.handle);
        lock(&self.state).add_log(instance, module.has_collector);
        Some(instance)
    }

    /// Tells the forwarder where an instance's memories are.
    ///
    /// # Safety
    ///
    /// `log` is the start of a rewritten module's log memory, and `heap` is all of a memory of the
    /// same store. Both stay where they are until the next `attach`, [`Self::close_log`] or
    /// [`Self::detach`], or for the heap [`Self::forget_heaps`].
    pub unsafe fn attach(&self, instance: InstanceHandle, log: *mut u8, heap: Option<*const [u8]>) {
        if let Some(open) = lock(&self.state).logs.get_mut(&instance) {
            // SAFETY: the caller vouches for the memories until the value is replaced or removed.
            open.memory = unsafe { LogMemory::new(log, heap) };
        }
    }

    /// Forwards what is left in one log, and tells the sink that its instance is gone.
    pub fn close_log(&self, instance: InstanceHandle) {
        let mut state = lock(&self.state);
        state.forward(instance);
        let was_attached = state
            .logs
            .remove(&instance)
            .is_some_and(|log| log.memory.is_some());
        if was_attached {
            let (sink, now) = (Arc::clone(&self.sink), state.now());
            state.send_task(move || sink.end_instance(instance, now));
        }
    }

    /// Forwards what is left in all logs, and lets go of the guest's memories. To the sink, the
    /// instances stay.
    pub fn detach(&self) {
        let mut state = lock(&self.state);
        state.forward_all();
        for log in state.logs.values_mut() {
            log.memory = None;
        }
    }

    /// Lets go of the guest's own memories, one of which may be about to move.
    pub fn forget_heaps(&self) {
        let mut state = lock(&self.state);
        for memory in state.logs.values_mut().flat_map(|log| &mut log.memory) {
            memory.forget_heap();
        }
    }

    /// Hands the recorder all that the guest has logged, and the time.
    pub fn forward_new_events(&self) {
        lock(&self.state).forward_all();
    }

    /// Forwards a log and empties it. Only the hook calls this, on the guest's own thread.
    pub fn flush(&self, instance: InstanceHandle) {
        let mut state = lock(&self.state);
        if let Some(bytes) = state.refused_bytes.take() {
            state.send_notice(instance, event::MEMORY_REFUSED, bytes);
        }
        state.forward(instance);
        if let Some(log) = state.logs.get_mut(&instance)
            && let Some(memory) = &mut log.memory
        {
            memory.rewind();
            log.forwarded_to = LOG_START;
            if memory.offers_heap() {
                self.collect_in(&mut state, instance, &Halted::on_guests_thread());
            }
        }
    }

    /// Has the sink find the garbage in each heap that has a collector.
    pub fn collect_garbage(&self, halted: &Halted) {
        let mut state = lock(&self.state);
        for instance in state.instances() {
            self.collect_in(&mut state, instance, halted);
        }
    }

    fn collect_in(&self, state: &mut State, instance: InstanceHandle, halted: &Halted) {
        if !state.logs[&instance].has_collector {
            return;
        }
        state.forward(instance);
        state.wait_for_sink();
        if let Some(memory) = &state.logs[&instance].memory
            && let Some(heap) = memory.heap(halted)
        {
            let guest = memory.guest_state(halted, &heap, 0);
            self.sink.collect_garbage(instance, &guest);
        }
    }

    /// Says that one of the guest's memories may not grow to `bytes`.
    pub fn note_refusal(&self, bytes: u64) {
        let mut state = lock(&self.state);
        state.forward_all();
        state.refused_bytes = Some(bytes);
    }

    /// Adds a notice of the host's own to every log, after all that the guest has logged.
    pub fn add_notice(&self, kind: u32, value: u64) {
        let mut state = lock(&self.state);
        for instance in state.instances() {
            state.forward(instance);
            state.send_notice(instance, kind, value);
        }
    }

    /// Calls `look` once the sink has taken in all that the guest has logged. Gives nothing if the
    /// recording has ended.
    pub fn when_caught_up<T: Send + 'static>(
        &self,
        look: impl FnOnce() -> T + Send + 'static,
    ) -> Option<T> {
        let (reply, replies) = mpsc::channel();
        let mut state = lock(&self.state);
        state.forward_all();
        state.send_task(move || _ = reply.send(look()));
        drop(state);
        replies.recv().ok()
    }

    /// Lends `look` the memory and the globals of an instance that was rewritten for a leak scan. If
    /// the memory cannot be reached, it is empty and all values are zero.
    pub fn read_guest_state<T>(
        &self,
        instance: InstanceHandle,
        halted: &Halted,
        global_count: usize,
        look: impl FnOnce(GuestState) -> T,
    ) -> T {
        // The lock keeps the store alive: the guest's thread needs it to detach the forwarder.
        let state = lock(&self.state);
        if let Some(log) = state.logs.get(&instance)
            && let Some(memory) = &log.memory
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
        state.forward_all();
        let recorder = state.recorder.take();
        drop(state);
        recorder
            .context("the recording has already ended")?
            .finish()
    }
}
