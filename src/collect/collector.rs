//! The one place where every host's logs end up.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};

use super::headroom::{Alarm, HeadroomSettings};
use super::instance::Instance;
use super::module::CollectedModule;
use super::parts::{self, InstanceSnapshot};
use super::{MemoryAlarm, Snapshot};
use crate::hosts::{InstanceHandle, LogSink, ModuleHandle};
use crate::instrument::Prepared;
use crate::profile::{Names, Profile};
use crate::record::{Amount, Recorded, Recorder};
use crate::sync::lock;
use crate::wire::Batch;

#[derive(Clone, Copy)]
pub struct CollectorSettings {
    pub names: Names,
    /// Present if an alarm is to be raised when a guest nears its memory limit.
    pub headroom: Option<HeadroomSettings>,
}

/// What a snapshot is taken for.
#[derive(Clone, Copy, PartialEq)]
pub enum SnapshotContent {
    Figures,
    /// Also lists every live block, if the module was rewritten for a leak scan.
    WithBlocks,
}

/// Each instance has a lock of its own, so instances on different threads do not wait for each
/// other.
pub struct Collector {
    settings: CollectorSettings,
    registry: Mutex<Registry>,
    alarms: Mutex<Vec<(Arc<CollectedModule>, Alarm)>>,
}

#[derive(Default)]
struct Registry {
    modules: Vec<Arc<CollectedModule>>,
    instances: BTreeMap<InstanceHandle, Arc<Entry>>,
    gone: BTreeMap<InstanceHandle, GoneInstance>,
    instances_added: u64,
}

/// The figures of an instance, without the far larger tables that it takes to record more.
struct GoneInstance {
    module_handle: ModuleHandle,
    recorded: Arc<Recorded>,
    micros: u64,
}

struct Entry {
    module_handle: ModuleHandle,
    module: Arc<CollectedModule>,
    instance: Mutex<Instance>,
}

/// A call of the library's `measure` that is under way. Its events go into a second set of
/// figures, which starts at zero, as well as into the instance's own.
pub struct OpenMeasurement {
    instance: InstanceHandle,
    /// How many others were under way when it began.
    nesting: usize,
}

impl LogSink for Collector {
    fn add_module(&self, module: Arc<Prepared>) -> ModuleHandle {
        let modules = &mut lock(&self.registry).modules;
        modules.push(Arc::new(CollectedModule::new(module)));
        ModuleHandle(modules.len() - 1)
    }

    fn add_instance(&self, module_handle: ModuleHandle) -> InstanceHandle {
        let mut registry = lock(&self.registry);
        let module = Arc::clone(&registry.modules[module_handle.0]);
        let instance = Mutex::new(Instance::new(&module, self.settings.headroom));
        let handle = InstanceHandle(registry.instances_added);
        registry.instances_added += 1;
        registry.instances.insert(
            handle,
            Arc::new(Entry {
                module_handle,
                module,
                instance,
            }),
        );
        handle
    }

    fn add_events(&self, instance: InstanceHandle, batch: &Batch) -> Result<()> {
        let entry = self.entry(instance)?;
        let raise = |alarm| lock(&self.alarms).push((Arc::clone(&entry.module), alarm));
        lock(&entry.instance).add_events(batch, raise)
    }

    fn end_instance(&self, instance: InstanceHandle, micros: u64) {
        let mut registry = lock(&self.registry);
        let Some(entry) = registry.instances.remove(&instance) else {
            return;
        };
        let gone = GoneInstance {
            module_handle: entry.module_handle,
            recorded: Arc::new(lock(&entry.instance).recorder.recorded_until(micros)),
            micros,
        };
        registry.gone.insert(instance, gone);
    }
}

impl Collector {
    pub fn new(settings: CollectorSettings) -> Arc<Self> {
        Arc::new(Self {
            settings,
            registry: Mutex::default(),
            alarms: Mutex::default(),
        })
    }

    /// All that an instance has allocated so far. It is far cheaper than a snapshot.
    pub fn allocated(&self, instance: InstanceHandle) -> Result<Amount> {
        Ok(lock(&self.entry(instance)?.instance).recorder.allocated())
    }

    pub fn snapshot(&self, instance: InstanceHandle, content: SnapshotContent) -> Result<Snapshot> {
        let entry = self.entry(instance)?;
        Ok(self.snapshot_of(&entry, &lock(&entry.instance).recorder, content))
    }

    /// Frees the record of an instance that will log no more.
    pub fn remove_instance(&self, instance: InstanceHandle) {
        lock(&self.registry).instances.remove(&instance);
    }

    /// Starts a second set of figures from zero.
    pub fn start_measurement(&self, instance: InstanceHandle) -> Result<OpenMeasurement> {
        let entry = self.entry(instance)?;
        let mut state = lock(&entry.instance);
        let nesting = state.measurements.len();
        let fork = state.recorder.fork();
        state.measurements.push(fork);
        Ok(OpenMeasurement { instance, nesting })
    }

    /// Also ends any measurement that began inside this one, and was left by a panic.
    pub fn finish_measurement(&self, measurement: OpenMeasurement) -> Result<Snapshot> {
        let entry = self.entry(measurement.instance)?;
        let ended = lock(&entry.instance)
            .measurements
            .split_off(measurement.nesting);
        Ok(self.snapshot_of(&entry, &ended[0], SnapshotContent::Figures))
    }

    /// One profile of all instances, in which labels keep them apart.
    pub fn merged_profile(&self) -> Result<Profile> {
        let mut instances = BTreeMap::new();
        let registry = lock(&self.registry);
        for (&handle, entry) in &registry.instances {
            let recorder = &lock(&entry.instance).recorder;
            let running = InstanceSnapshot {
                module: entry.module_handle,
                snapshot: self.snapshot_of(entry, recorder, SnapshotContent::Figures),
                gone_at_micros: None,
            };
            instances.insert(handle, running);
        }
        for (&handle, gone) in &registry.gone {
            let snapshot = Snapshot {
                module: Arc::clone(&registry.modules[gone.module_handle.0]),
                names: self.settings.names,
                recorded: Arc::clone(&gone.recorded),
                blocks: None,
            };
            let gone = InstanceSnapshot {
                module: gone.module_handle,
                snapshot,
                gone_at_micros: Some(gone.micros),
            };
            instances.insert(handle, gone);
        }
        drop(registry);
        parts::merge(instances.into_values().collect())
    }

    /// The alarms that were raised since the last call.
    pub fn take_alarms(&self) -> Vec<MemoryAlarm> {
        let raised = std::mem::take(&mut *lock(&self.alarms));
        let name_stacks = |(module, Alarm { facts, growth })| {
            let snapshot = Snapshot {
                module,
                names: self.settings.names,
                recorded: Arc::new(growth),
                blocks: None,
            };
            MemoryAlarm {
                facts,
                growth: snapshot.samples_only(),
            }
        };
        raised.into_iter().map(name_stacks).collect()
    }

    fn entry(&self, instance: InstanceHandle) -> Result<Arc<Entry>> {
        let entry = lock(&self.registry).instances.get(&instance).cloned();
        entry.context("the instance is no longer recorded")
    }

    fn snapshot_of(
        &self,
        entry: &Entry,
        recorder: &Recorder,
        content: SnapshotContent,
    ) -> Snapshot {
        let lists_blocks =
            content == SnapshotContent::WithBlocks && entry.module.manifest().heap.is_some();
        Snapshot {
            module: Arc::clone(&entry.module),
            names: self.settings.names,
            recorded: Arc::new(recorder.recorded()),
            blocks: lists_blocks.then(|| recorder.live_blocks()),
        }
    }
}
