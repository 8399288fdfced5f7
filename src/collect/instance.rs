//! The record of one instance.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;

use super::classifier::Classifier;
use super::headroom::{Alarm, HeadroomSettings, HeadroomWatch};
use super::module::CollectedModule;
use crate::hosts::MeasurementId;
use crate::profile::Leaks;
use crate::record::{Detail, Recorder};
use crate::wire::Batch;

pub struct Instance {
    /// Covers the instance's whole life.
    pub recorder: Recorder,
    /// One for each measurement that is under way.
    pub measurements: BTreeMap<MeasurementId, Recorder>,
    /// The scan of the memory that the host has sent, until more events follow.
    pub leaks: Option<Leaks>,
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
        if manifest.sees_frees {
            recorder.classify_with(Arc::new(classifier));
        } else {
            recorder.expect_unseen_frees();
        }
        Self {
            recorder,
            measurements: BTreeMap::new(),
            leaks: None,
            headroom: headroom.map(|settings| HeadroomWatch::new(module, settings)),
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
