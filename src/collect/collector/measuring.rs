//! Measurements. The events of an instance then go into a second set of figures, which starts at
//! zero, as well as into its own.

use anyhow::{Context, Result};

use super::{Collector, SnapshotContent};
use crate::collect::Snapshot;
use crate::collect::parts::{self, InstanceSnapshot};
use crate::hosts::{InstanceHandle, MeasurementId};
use crate::profile::Profile;
use crate::sync::lock;

/// A measurement of one instance that is under way.
pub struct OpenMeasurement {
    instance: InstanceHandle,
    /// It is the number of others that were under way when it began.
    id: MeasurementId,
}

/// A measurement of all instances that is under way, also of those that are yet to begin.
pub struct MeasurementOfAll {
    id: MeasurementId,
    instances: Vec<InstanceHandle>,
    first_later: InstanceHandle,
}

impl Collector {
    pub fn start_measurement(&self, instance: InstanceHandle) -> Result<OpenMeasurement> {
        let entry = self.entry(instance)?;
        let mut state = lock(&entry.instance);
        let id = MeasurementId(state.measurements.len() as u64);
        let fork = state.recorder.fork();
        state.measurements.insert(id, fork);
        Ok(OpenMeasurement { instance, id })
    }

    /// Also ends any measurement that began inside this one, and was left by a panic.
    pub fn finish_measurement(&self, measurement: OpenMeasurement) -> Result<Snapshot> {
        let OpenMeasurement { instance, id } = measurement;
        let entry = self.entry(instance)?;
        let ended = lock(&entry.instance).measurements.split_off(&id);
        Ok(self.snapshot_of(&entry, &ended[&id], SnapshotContent::Figures))
    }

    /// Starts one in several instances. It may overlap with others.
    pub fn start_joint_measurement(
        &self,
        id: MeasurementId,
        instances: &[InstanceHandle],
    ) -> Result<()> {
        for &instance in instances {
            let entry = self.entry(instance)?;
            let mut state = lock(&entry.instance);
            let fork = state.recorder.fork();
            state.measurements.insert(id, fork);
        }
        Ok(())
    }

    /// An instance that has begun since the measurement did counts with all of its figures.
    pub fn finish_joint_measurement(
        &self,
        id: MeasurementId,
        instances: &[InstanceHandle],
    ) -> Result<Profile> {
        let parts = instances.iter().map(|&it| self.take_measured(id, it));
        parts::merge(parts.collect::<Result<_>>()?)
    }

    /// No instance may end during the call.
    pub fn start_measuring_all(&self, id: MeasurementId) -> Result<MeasurementOfAll> {
        let first_later = InstanceHandle(lock(&self.registry).instances_added);
        let mut instances = self.instances();
        instances.retain(|&instance| instance < first_later);
        self.start_joint_measurement(id, &instances)?;
        Ok(MeasurementOfAll {
            id,
            instances,
            first_later,
        })
    }

    pub fn finish_measuring_all(&self, mut measurement: MeasurementOfAll) -> Result<Profile> {
        let later = measurement.first_later.0..lock(&self.registry).instances_added;
        measurement.instances.extend(later.map(InstanceHandle));
        self.finish_joint_measurement(measurement.id, &measurement.instances)
    }

    fn take_measured(&self, id: MeasurementId, handle: InstanceHandle) -> Result<InstanceSnapshot> {
        if let Ok(entry) = self.entry(handle) {
            let mut state = lock(&entry.instance);
            let fork = state.measurements.remove(&id);
            let recorder = fork.as_ref().unwrap_or(&state.recorder);
            return Ok(self.part_of(handle, &entry, recorder, SnapshotContent::Figures));
        }
        let mut registry = lock(&self.registry);
        let gone = registry
            .gone
            .get_mut(&handle)
            .context("the instance is no longer recorded")?;
        let recorded = gone.measured.remove(&id).unwrap_or(gone.recorded.clone());
        Ok(InstanceSnapshot {
            leaks: None,
            ..self.part_of_gone(&registry, handle, &recorded)
        })
    }
}
