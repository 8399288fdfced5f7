//! Takes the recordings that JavaScript writes apart into instances and their logs.

use std::collections::BTreeMap;
use std::fmt;
use std::io::BufRead;
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::{Context, Result, anyhow, bail};
use rustc_hash::{FxHashMap, FxHashSet};

use super::threads::{LogIndex, SharedHeap};
use super::{InstanceHandle, LogSink, ModuleHandle};
use crate::instrument::{Description, Prepared};
use crate::module::Original;
use crate::wire::Batch;
use crate::wire::log_memory::HeapImage;
use crate::wire::recording::{InstanceNumber, ModuleId, Record, RecordReader, Thread, TimedEvents};
use crate::wire::threads::SharedMemoryId;

/// A profile must have room for the labels of each.
const MOST_INSTANCES: usize = 200_000;
/// About a year, which is far more than any run takes. It keeps a damaged time from overflowing.
const LATEST_MICROS: u64 = 1 << 45;

/// Finds the original of a module that a recording describes.
pub type FindOriginal = dyn Fn(&Description) -> Result<Original>;

/// Reads any number of recordings, whole or piece by piece, into one sink.
pub struct RecordingReader {
    sink: Arc<dyn LogSink>,
    modules: FxHashMap<ModuleId, ModuleHandle>,
    find_original: Option<Box<FindOriginal>>,
    /// The time that all others count from, in milliseconds since 1970. It is that of the first
    /// events, unless it was set before.
    start_millis: Option<f64>,
    instance_count: usize,
    /// The logs that may have had more events than the recordings hold.
    unfinished: FxHashSet<Log>,
    /// The threads of one memory may be in several recordings.
    shared_heaps: BTreeMap<SharedMemoryId, SharedHeap>,
    records: RecordReader,
}

/// Where the events of one instance in a recording go.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Log {
    Alone(InstanceHandle),
    OfThread(SharedMemoryId, LogIndex),
}

/// What must be kept from one piece of a recording to the next.
#[derive(Default)]
pub struct RecordingState {
    instances: FxHashMap<InstanceNumber, Log>,
    /// These outlast their threads, since another may still begin.
    shared_memories: Vec<SharedMemoryId>,
    /// The parts that have come of an instance's memory.
    heap: Option<HeapImage>,
}

impl RecordingState {
    /// Gives the whole image after its last part, which is empty.
    fn add_heap_part(&mut self, bytes: &[u8]) -> Option<HeapImage> {
        if bytes.is_empty() {
            return self.heap.take();
        }
        match &mut self.heap {
            Some(image) => image.memory.extend_from_slice(bytes),
            None => {
                self.heap = Some(HeapImage {
                    copies: bytes.to_vec(),
                    ..HeapImage::default()
                });
            }
        }
        None
    }

    fn instance(&self, number: InstanceNumber) -> Result<Log> {
        let instance = self.instances.get(&number).copied();
        instance.context("a record names an instance that was not begun")
    }
}

/// Where the input ended.
#[derive(PartialEq)]
pub enum End {
    AfterRecord,
    InsideRecord,
}

/// Marks an error that is no sign of a damaged recording.
#[derive(Debug)]
pub struct Unusable(anyhow::Error);

impl fmt::Display for Unusable {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:#}", self.0)
    }
}

impl RecordingReader {
    pub fn new(sink: Arc<dyn LogSink>) -> Self {
        Self {
            sink,
            modules: FxHashMap::default(),
            find_original: None,
            start_millis: None,
            instance_count: 0,
            unfinished: FxHashSet::default(),
            shared_heaps: BTreeMap::new(),
            records: RecordReader::default(),
        }
    }

    /// Counts time from this moment.
    pub fn start_clock_now(&mut self) {
        self.start_millis = Some(millis_now());
    }

    /// Accepts modules that were not added, but that a recording describes.
    pub fn find_originals_with(&mut self, find: Box<FindOriginal>) {
        self.find_original = Some(find);
    }

    pub fn add_module(&mut self, id: ModuleId, module: Arc<Prepared>) -> ModuleHandle {
        let handle = self.sink.add_module(module);
        self.modules.insert(id, handle);
        handle
    }

    pub fn has_instances(&self) -> bool {
        self.instance_count > 0
    }

    /// Whether an instance may have had more events than the recordings hold.
    pub fn has_unfinished_instances(&self) -> bool {
        !self.unfinished.is_empty()
    }

    /// The instance of a recording that has only one, once the sink has all that was read of it.
    pub fn instance_if_caught_up(&self, state: &RecordingState) -> Option<InstanceHandle> {
        match *state.instances.values().next()? {
            Log::Alone(instance) => Some(instance),
            Log::OfThread(memory, log) => {
                self.shared_heaps.get(&memory)?.instance_if_caught_up(log)
            }
        }
    }

    /// Takes in a recording, or its next piece, and returns only at the end of `input`. A piece
    /// must end where a record does: the reading cannot go on after [`End::InsideRecord`].
    pub fn read(&mut self, input: &mut impl BufRead, state: &mut RecordingState) -> Result<End> {
        let mut records = std::mem::take(&mut self.records);
        while let Some(record) = records.next(input)? {
            match record {
                Record::Start => state.instances.clear(),
                Record::Instance {
                    number,
                    module,
                    description,
                    thread,
                } => {
                    let log = self.add_instance(module, description, thread)?;
                    state.instances.insert(number, log);
                    state.shared_memories.extend(thread.map(|it| it.memory));
                }
                Record::Progress { number, progress } => {
                    if let Log::OfThread(memory, _) = state.instance(number)? {
                        shared_heap(&mut self.shared_heaps, memory)?.note_progress(progress);
                    }
                }
                Record::Events {
                    number,
                    events,
                    is_whole,
                } => {
                    let added = self.add_events(state.instance(number)?, &events);
                    if !is_whole {
                        // The last event may be cut and so fail, but those before it are in.
                        return Ok(End::InsideRecord);
                    }
                    added?;
                }
                Record::Done { number, gone_at } => {
                    let log = state.instance(number)?;
                    self.unfinished.remove(&log);
                    if let Some(millis) = gone_at {
                        state.instances.remove(&number);
                        self.end_log(log, millis);
                    }
                }
                Record::Script(script) => self.sink.add_script(&script),
                Record::HeapPart { number, bytes } => {
                    if let Some(image) = state.add_heap_part(bytes) {
                        self.add_heap(state.instance(number)?, image)?;
                    }
                }
                Record::Cut => return Ok(End::InsideRecord),
            }
        }
        self.records = records;
        Ok(End::AfterRecord)
    }

    /// Ends the instances of a recording whose writer has just gone, with any other threads that
    /// share their memories.
    pub fn end_recording(&mut self, state: RecordingState) -> Result<()> {
        for log in state.instances.into_values() {
            self.end_log(log, millis_now());
        }
        for memory in state.shared_memories {
            let Some(heap) = self.shared_heaps.remove(&memory) else {
                continue;
            };
            for instance in heap.finish(&*self.sink)? {
                self.sink
                    .end_instance(instance, self.micros_at(millis_now()));
            }
        }
        Ok(())
    }

    /// Gives the sink what threads have left waiting. Nothing more may be read after it.
    pub fn finish(&mut self) -> Result<()> {
        for heap in std::mem::take(&mut self.shared_heaps).into_values() {
            heap.finish(&*self.sink)?;
        }
        Ok(())
    }

    fn end_log(&mut self, log: Log, millis: f64) {
        match log {
            Log::Alone(instance) => self.sink.end_instance(instance, self.micros_at(millis)),
            Log::OfThread(memory, log) => {
                if let Some(heap) = self.shared_heaps.get_mut(&memory) {
                    heap.close_log(log);
                }
            }
        }
    }

    fn add_heap(&mut self, log: Log, image: HeapImage) -> Result<()> {
        match log {
            Log::Alone(instance) => self.sink.add_heap(instance, image),
            Log::OfThread(memory, log) => {
                shared_heap(&mut self.shared_heaps, memory)?.add_image(log, image);
                Ok(())
            }
        }
    }

    fn micros_at(&self, millis: f64) -> u64 {
        let since_start = millis - self.start_millis.unwrap_or(millis);
        // The conversion turns a negative time, or one that is no number, into zero.
        ((since_start * 1000.0) as u64).min(LATEST_MICROS)
    }

    fn add_instance(
        &mut self,
        id: ModuleId,
        description: &[u8],
        thread: Option<Thread>,
    ) -> Result<Log> {
        if self.instance_count >= MOST_INSTANCES {
            bail!(Unusable(anyhow!(
                "there are more than {MOST_INSTANCES} instances; record a shorter run"
            )));
        }
        let module = match self.modules.get(&id) {
            Some(&known) => known,
            None => self.add_described_module(id, description)?,
        };
        let log = match thread {
            Some(Thread { memory, number }) => {
                let heap = self.shared_heaps.entry(memory).or_default();
                Log::OfThread(memory, heap.add_thread(module, number, &*self.sink))
            }
            None => Log::Alone(self.sink.add_instance(module)),
        };
        self.instance_count += 1;
        self.unfinished.insert(log);
        Ok(log)
    }

    fn add_described_module(&mut self, id: ModuleId, description: &[u8]) -> Result<ModuleHandle> {
        let description = Description::decode(id, description)?;
        let find_original = self
            .find_original
            .as_ref()
            .context("a module was rewritten by memprofile instrument; use the original")?;
        let original = find_original(&description).map_err(|error| anyhow!(Unusable(error)))?;
        let prepared = Prepared::from_manifest(Arc::new(original), description.manifest);
        Ok(self.add_module(id, Arc::new(prepared)))
    }

    fn add_events(&mut self, log: Log, events: &TimedEvents) -> Result<()> {
        self.start_millis.get_or_insert(events.from_millis);
        let batch = Batch {
            words: events.words,
            micros: self.micros_at(events.from_millis)..self.micros_at(events.to_millis),
        };
        match log {
            Log::Alone(instance) => {
                self.unfinished.insert(log);
                self.sink.add_events(instance, &batch)
            }
            Log::OfThread(memory, index) => {
                let heap = shared_heap(&mut self.shared_heaps, memory)?;
                if !heap.has_ended() {
                    self.unfinished.insert(log);
                }
                heap.add_events(index, &batch, &*self.sink)
            }
        }
    }
}

fn shared_heap(
    heaps: &mut BTreeMap<SharedMemoryId, SharedHeap>,
    memory: SharedMemoryId,
) -> Result<&mut SharedHeap> {
    let heap = heaps.get_mut(&memory);
    heap.context("a thread goes on after its process has ended")
}

fn millis_now() -> f64 {
    let since_1970 = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    since_1970.as_secs_f64() * 1000.0
}
