//! The record of one instance.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;

use super::classifier::Classifier;
use super::garbage::TracedHeap;
use super::headroom::{Alarm, HeadroomSettings, HeadroomWatch};
use super::module::CollectedModule;
use crate::hosts::MeasurementId;
use crate::profile::Leaks;
use crate::record::{Detail, Garbage, Recorder};
use crate::toolchain::TypedBlock;
use crate::wire::Batch;
use crate::wire::log_memory::GuestState;

pub struct Instance {
    /// Covers the instance's whole life.
    pub recorder: Recorder,
    /// One for each measurement that is under way.
    pub measurements: BTreeMap<MeasurementId, Recorder>,
    /// The scan of the memory that the host has sent, until more events follow.
    pub leaks: Option<Leaks>,
    /// Garbage that the guest's collector keeps, though the recorders have freed it.
    kept_by_chance: Vec<TypedBlock>,
    headroom: Option<HeadroomWatch>,
}

impl Instance {
    pub fn new(
        module: &CollectedModule,
        classifier: Classifier,
        headroom: Option<HeadroomSettings>,
    ) -> Self {
        let manifest = module.manifest();
        let detail = match manifest.heap {
            Some(_) => Detail::ForLeakScan,
            None => Detail::Figures,
        };
        let mut recorder = Recorder::new(manifest.sites.len(), detail);
        recorder.classify_with(Arc::new(classifier));
        if manifest.traced.is_some() {
            recorder.expect_tracing();
        } else if manifest.has_collector {
            recorder.expect_collector();
        } else if !manifest.sees_frees {
            recorder.expect_unseen_frees();
        }
        Self {
            recorder,
            measurements: BTreeMap::new(),
            leaks: None,
            kept_by_chance: Vec::new(),
            headroom: headroom.map(|settings| HeadroomWatch::new(module, settings)),
        }
    }

    /// Frees what the runtime's collector would free, if the module has one.
    pub fn collect_garbage(&mut self, module: &CollectedModule, guest: &GuestState) {
        if !module.manifest().has_collector || guest.memory.is_empty() {
            return;
        }
        for recorder in self.measurements.values_mut().chain([&mut self.recorder]) {
            recorder.free_overwritten();
        }
        let found = module.with_collector(|collector| {
            let blocks = self.recorder.live_blocks();
            let type_of = |context| self.recorder.type_of(context);
            let lowest_block = self.recorder.lowest_block();
            let heap = TracedHeap::new(collector, guest, &blocks, type_of, lowest_block);
            let garbage = heap.garbage();
            self.kept_by_chance = heap.kept_by_chance(&garbage, &self.kept_by_chance);
            Garbage {
                addresses: garbage.iter().map(|block| block.address).collect(),
                has_stale_words: heap.has_stale_words(),
                bytes_kept_by_chance: self.kept_by_chance.iter().map(|block| block.size).sum(),
            }
        });
        let Some(garbage) = found else {
            return;
        };
        for recorder in self.measurements.values_mut().chain([&mut self.recorder]) {
            recorder.free_garbage(&garbage);
        }
    }

    /// `raise` is given any alarm that the events set off.
    pub fn add_events(&mut self, batch: &Batch, mut raise: impl FnMut(Alarm)) -> Result<()> {
        self.leaks = None;
        self.recorder.replay_observed(batch, &mut |recorder| {
            if let Some(watch) = &mut self.headroom
                && let Some(alarm) = watch.check(recorder)
            {
                raise(alarm);
            }
        })?;
        for measurement in self.measurements.values_mut() {
            measurement.replay(batch)?;
        }
        Ok(())
    }
}
