//! The one place where every host's logs end up.

mod measuring;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use regex::Regex;

use super::classifier::Classifier;
use super::headroom::{Alarm, HeadroomSettings};
use super::instance::Instance;
use super::module::CollectedModule;
use super::parts::{self, InstanceSnapshot};
use super::scripts::Scripts;
use super::snapshot::LiveBlocks;
use super::{MemoryAlarm, RunSnapshot, Snapshot};
use crate::hosts::{InstanceHandle, LogSink, MeasurementId, ModuleHandle};
use crate::instrument::Prepared;
use crate::profile::{Leaks, Names, Profile};
use crate::record::{Amount, PatternSet, Recorded, Recorder};
use crate::sync::lock;
use crate::wire::Batch;
use crate::wire::log_memory::{GuestState, HeapImage};
use crate::wire::recording::ScriptSource;
pub use measuring::MeasurementOfAll;

#[derive(Clone)]
pub struct CollectorSettings {
    pub names: Names,
    /// For each of these, the most that is live below the functions that it finds is recorded.
    pub patterns: Vec<Regex>,
    /// Present if an alarm is to be raised when a guest nears its memory limit.
    pub headroom: Option<HeadroomSettings>,
}

impl CollectorSettings {
    /// With nothing watched.
    pub fn with_names(names: Names) -> Self {
        Self {
            names,
            patterns: Vec::new(),
            headroom: None,
        }
    }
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
    scripts: Arc<Mutex<Scripts>>,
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
    /// The figures of each measurement that was under way.
    measured: BTreeMap<MeasurementId, Arc<Recorded>>,
    leaks: Option<Leaks>,
    micros: u64,
}

struct Entry {
    module_handle: ModuleHandle,
    module: Arc<CollectedModule>,
    instance: Mutex<Instance>,
}

impl Entry {
    /// The scan that holds for the instance as it is now, or else one that says that there is none.
    /// Gives nothing unless the module was rewritten for a scan.
    fn last_scan(&self, state: &Instance) -> Option<Leaks> {
        self.module.manifest().heap.as_ref()?;
        let has_blocks = state.recorder.live_bytes() > 0;
        let unscanned = || Leaks {
            partial: has_blocks,
            unscanned_instances: has_blocks.into(),
            ..Leaks::default()
        };
        Some(state.leaks.clone().unwrap_or_else(unscanned))
    }
}

impl LogSink for Collector {
    fn add_module(&self, module: Arc<Prepared>) -> ModuleHandle {
        let modules = &mut lock(&self.registry).modules;
        let patterns = self.settings.patterns.iter().cloned();
        let patterns = patterns.take(PatternSet::MOST_PATTERNS).collect();
        modules.push(Arc::new(CollectedModule::new(module, patterns)));
        ModuleHandle(modules.len() - 1)
    }

    fn add_instance(&self, module_handle: ModuleHandle) -> InstanceHandle {
        let mut registry = lock(&self.registry);
        let module = Arc::clone(&registry.modules[module_handle.0]);
        let classifier = Classifier::new(Arc::clone(&module), Arc::clone(&self.scripts));
        let instance = Mutex::new(Instance::new(&module, classifier, self.settings.headroom));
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

    fn add_script(&self, script: &ScriptSource) {
        lock(&self.scripts).add(script);
    }

    fn collect_garbage(&self, instance: InstanceHandle, guest: &GuestState) {
        if let Ok(entry) = self.entry(instance) {
            lock(&entry.instance).collect_garbage(&entry.module, guest);
        }
    }

    fn add_heap(&self, instance: InstanceHandle, image: HeapImage) -> Result<()> {
        self.collect_garbage(instance, &image.guest_state(0));
        let snapshot = self.snapshot(instance, SnapshotContent::WithBlocks)?;
        let leaks = snapshot.scan_of_hosted(image);
        lock(&self.entry(instance)?.instance).leaks = leaks;
        Ok(())
    }

    fn end_instance(&self, instance: InstanceHandle, micros: u64) {
        let mut registry = lock(&self.registry);
        let Some(entry) = registry.instances.remove(&instance) else {
            return;
        };
        let state = lock(&entry.instance);
        let measurements = state.measurements.iter();
        let measured = measurements.map(|(&id, fork)| (id, Arc::new(fork.recorded_until(micros))));
        let gone = GoneInstance {
            measured: measured.collect(),
            module_handle: entry.module_handle,
            recorded: Arc::new(state.recorder.recorded_until(micros)),
            leaks: entry.last_scan(&state),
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
            scripts: Arc::default(),
            alarms: Mutex::default(),
        })
    }

    /// All that the instances have allocated so far. It is far cheaper than a snapshot.
    pub fn allocated(&self) -> Amount {
        let mut sum = Amount::default();
        for entry in lock(&self.registry).instances.values() {
            let allocated = lock(&entry.instance).recorder.allocated();
            sum.objects = sum.objects.saturating_add(allocated.objects);
            sum.bytes = sum.bytes.saturating_add(allocated.bytes);
        }
        sum
    }

    /// The handles of the instances that are not gone.
    pub fn instances(&self) -> Vec<InstanceHandle> {
        lock(&self.registry).instances.keys().copied().collect()
    }

    /// Of all instances that are not gone.
    pub fn run_snapshot(&self, content: SnapshotContent) -> RunSnapshot {
        let registry = lock(&self.registry);
        let instances = registry.instances.iter().map(|(&handle, entry)| {
            self.part_of(handle, entry, &lock(&entry.instance).recorder, content)
        });
        RunSnapshot(instances.collect())
    }

    pub fn snapshot(&self, instance: InstanceHandle, content: SnapshotContent) -> Result<Snapshot> {
        let entry = self.entry(instance)?;
        Ok(self.snapshot_of(&entry, &lock(&entry.instance).recorder, content))
    }

    /// Frees the record of an instance that will log no more.
    pub fn remove_instance(&self, instance: InstanceHandle) {
        lock(&self.registry).instances.remove(&instance);
    }

    /// One profile of all instances, in which labels keep them apart.
    pub fn merged_profile(&self) -> Result<Profile> {
        let mut instances = BTreeMap::new();
        let registry = lock(&self.registry);
        for (&handle, entry) in &registry.instances {
            let state = lock(&entry.instance);
            let running = InstanceSnapshot {
                leaks: entry.last_scan(&state),
                ..self.part_of(handle, entry, &state.recorder, SnapshotContent::Figures)
            };
            instances.insert(handle, running);
        }
        for (&handle, gone) in &registry.gone {
            instances.insert(handle, self.part_of_gone(&registry, handle, &gone.recorded));
        }
        drop(registry);
        parts::merge(instances.into_values().collect())
    }

    /// The alarms that were raised since the last call.
    pub fn take_alarms(&self) -> Vec<MemoryAlarm> {
        let raised = std::mem::take(&mut *lock(&self.alarms));
        let name_stacks = |(module, Alarm { facts, growth })| {
            let snapshot = self.snapshot_of_figures(&module, Arc::new(growth));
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

    fn part_of(
        &self,
        handle: InstanceHandle,
        entry: &Entry,
        recorder: &Recorder,
        content: SnapshotContent,
    ) -> InstanceSnapshot {
        InstanceSnapshot {
            handle,
            module: entry.module_handle,
            snapshot: self.snapshot_of(entry, recorder, content),
            leaks: None,
            gone_at_micros: None,
        }
    }

    fn part_of_gone(
        &self,
        registry: &Registry,
        handle: InstanceHandle,
        recorded: &Arc<Recorded>,
    ) -> InstanceSnapshot {
        let gone = &registry.gone[&handle];
        let module = &registry.modules[gone.module_handle.0];
        InstanceSnapshot {
            handle,
            module: gone.module_handle,
            snapshot: self.snapshot_of_figures(module, Arc::clone(recorded)),
            leaks: gone.leaks.clone(),
            gone_at_micros: Some(gone.micros),
        }
    }

    fn snapshot_of(
        &self,
        entry: &Entry,
        recorder: &Recorder,
        content: SnapshotContent,
    ) -> Snapshot {
        let lists_blocks =
            content == SnapshotContent::WithBlocks && entry.module.manifest().heap.is_some();
        let list_blocks = || LiveBlocks {
            all: recorder.live_blocks(),
            held_by_host: recorder.held_by_host(),
            held_by_threads: Vec::new(),
        };
        Snapshot {
            blocks: lists_blocks.then(list_blocks),
            ..self.snapshot_of_figures(&entry.module, Arc::new(recorder.recorded()))
        }
    }

    fn snapshot_of_figures(
        &self,
        module: &Arc<CollectedModule>,
        recorded: Arc<Recorded>,
    ) -> Snapshot {
        Snapshot {
            module: Arc::clone(module),
            names: self.settings.names,
            scripts: lock(&self.scripts).clone(),
            disorder: recorded.anomalies.disorder,
            recorded,
            blocks: None,
        }
    }
}
