//! The one place where every host's logs end up.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use rustc_hash::FxHashMap;

use super::headroom::{Alarm, HeadroomSettings};
use super::instance::Instance;
use super::module::CollectedModule;
use super::{MemoryAlarm, Snapshot};
use crate::hosts::{InstanceHandle, LogSink, ModuleHandle};
use crate::instrument::Prepared;
use crate::profile::{self, Names, Part, Profile};
use crate::record::{Amount, Recorder};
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
    instances_added: u64,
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
        let mut entries: Vec<_> = lock(&self.registry).instances.values().cloned().collect();
        entries.sort_by_key(|entry| entry.module_handle.0);
        let mut module_names = UniqueNames::default();
        let mut parts = Vec::new();
        for of_one_module in entries.chunk_by(|a, b| a.module_handle == b.module_handle) {
            let file_name = of_one_module[0].module.original().wasm().file_name();
            let module_name = module_names.make_unique(file_name);
            for (number, entry) in (1u32..).zip(of_one_module) {
                let snapshot = self.snapshot_of(
                    entry,
                    &lock(&entry.instance).recorder,
                    SnapshotContent::Figures,
                );
                parts.push(Part {
                    module: module_name.clone(),
                    instance: format!("{module_name}#{number}"),
                    profile: snapshot.hosted_profile()?,
                });
            }
        }
        profile::merge(parts)
    }

    /// The alarms that were raised since the last call.
    pub fn take_alarms(&self) -> Vec<MemoryAlarm> {
        let raised = std::mem::take(&mut *lock(&self.alarms));
        let name_stacks = |(module, Alarm { facts, growth })| {
            let snapshot = Snapshot {
                module,
                names: self.settings.names,
                recorded: growth,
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
            recorded: recorder.recorded(),
            blocks: lists_blocks.then(|| recorder.live_blocks()),
        }
    }
}

/// Tells apart different modules whose files have one name.
#[derive(Default)]
struct UniqueNames {
    uses: FxHashMap<String, u32>,
}

impl UniqueNames {
    fn make_unique(&mut self, name: String) -> String {
        let uses = self.uses.entry(name.clone()).or_default();
        *uses += 1;
        match *uses {
            1 => name,
            number => format!("{name} ({number})"),
        }
    }
}
