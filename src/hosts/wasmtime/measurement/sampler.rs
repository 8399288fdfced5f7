//! Samples the guest's stack at intervals, with wasmtime's `GuestProfiler`.
//!
//! A thread advances the engine's epoch at each interval, and the guest takes a sample at its next
//! epoch check. The sample weighs as much as the time that the guest has spent in its own code
//! since the one before, so waiting in a host call counts for nothing.

use std::sync::{Arc, Mutex, Weak};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use wasmtime::{AsContext, CallHook, GuestProfiler};

use super::samples::CpuSamples;
use crate::hosts::wasmtime::compile::{Artifact, Code};
use crate::sync::lock;

pub struct Sampler {
    code: Code,
    state: Mutex<State>,
}

struct State {
    /// Absent once the samples have been taken out.
    profiler: Option<GuestProfiler>,
    /// Time in the guest's own code, before `resumed_at`, that no sample has taken yet.
    unsampled: Duration,
    /// The moment of the last sample, or of the last change between the guest and the host.
    resumed_at: Instant,
}

/// The part of a run that a sample falls in.
#[derive(Clone, Copy, PartialEq)]
pub enum RunPhase {
    Warmup,
    Measured,
}

impl Sampler {
    /// Starts the thread that advances the epoch. It ends once the sampler has been dropped.
    pub fn start(code: &Code, name: &str, interval: Duration) -> Result<Arc<Self>> {
        let state = State {
            profiler: Some(new_profiler(code, name, interval)?),
            unsampled: Duration::ZERO,
            resumed_at: Instant::now(),
        };
        let sampler = Arc::new(Self {
            code: code.clone(),
            state: Mutex::new(state),
        });
        let weak_sampler = Arc::downgrade(&sampler);
        thread::Builder::new()
            .name("sampler".to_owned())
            .spawn(move || advance_epochs(&weak_sampler, interval))?;
        Ok(sampler)
    }

    /// Keeps time in the host out of the samples. Called at each change between guest and host.
    pub fn on_transition(&self, transition: CallHook) {
        let mut state = lock(&self.state);
        if transition.entering_host() {
            let time_in_guest = state.resumed_at.elapsed();
            state.unsampled += time_in_guest;
        }
        state.resumed_at = Instant::now();
    }

    /// Charges the time since the last sample to the guest's stack. Time in the warm-up is dropped.
    pub fn sample(&self, store: impl AsContext, phase: RunPhase) {
        let mut state = lock(&self.state);
        let time = std::mem::take(&mut state.unsampled) + state.resumed_at.elapsed();
        if phase == RunPhase::Measured
            && let Some(profiler) = &mut state.profiler
        {
            profiler.sample(store, time);
        }
        state.resumed_at = Instant::now();
    }

    /// Ends the sampling.
    pub fn finish(&self) -> Result<CpuSamples> {
        let profiler = lock(&self.state).profiler.take();
        let mut json = Vec::new();
        profiler
            .context("the sampling has ended")?
            .finish(&mut json)?;
        CpuSamples::read(json, &self.code)
    }
}

/// `name` is what the guest is called in the Firefox Profiler.
fn new_profiler(code: &Code, name: &str, interval: Duration) -> wasmtime::Result<GuestProfiler> {
    match code.artifact().clone() {
        Artifact::Module(module) => {
            GuestProfiler::new(code.engine(), name, interval, [(name.to_owned(), module)])
        }
        Artifact::Component(component) => {
            GuestProfiler::new_component(code.engine(), name, interval, component, [])
        }
    }
}

fn advance_epochs(sampler: &Weak<Sampler>, interval: Duration) {
    while let Some(sampler) = sampler.upgrade() {
        sampler.code.engine().increment_epoch();
        // A sleeping thread must not keep the sampler alive.
        drop(sampler);
        thread::sleep(interval);
    }
}
