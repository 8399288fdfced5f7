//! Samples the guest's stack at intervals, with wasmtime's `GuestProfiler`.
//!
//! A thread advances the engine's epoch at each interval, and the guest takes a sample at its next
//! epoch check. The sample weighs as much as the time that the guest has spent in its own code
//! since the one before, so waiting in a host call counts for nothing.

use std::sync::{Arc, Mutex, Weak};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use wasmtime::{AsContext, CallHook, GuestProfiler, Module, WasmBacktrace};

use super::samples::CpuSamples;
use crate::hosts::wasmtime::compile::Code;
use crate::sync::lock;

pub struct Sampler {
    code: Code,
    /// What the module is called in the Firefox Profiler.
    name: String,
    interval: Duration,
    state: Mutex<State>,
}

struct State {
    /// Made once the module is known. A component gives its modules out only in a backtrace.
    profiler: Option<ModuleProfiler>,
    /// Time in the guest's own code, before `resumed_at`, that no sample has taken yet.
    unsampled: Duration,
    /// The moment of the last sample, or of the last change between the guest and the host.
    resumed_at: Instant,
}

struct ModuleProfiler {
    profiler: GuestProfiler,
    module: Module,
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
            profiler: None,
            unsampled: Duration::ZERO,
            resumed_at: Instant::now(),
        };
        let sampler = Arc::new(Self {
            code: code.clone(),
            name: name.to_owned(),
            interval,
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
        if state.profiler.is_none() {
            state.profiler = self.profiler_for_running_module(&store);
        }
        if phase == RunPhase::Measured
            && let Some(ModuleProfiler { profiler, .. }) = &mut state.profiler
        {
            profiler.sample(store, time);
        }
        state.resumed_at = Instant::now();
    }

    /// Gives nothing if the profiled module has no frame on the guest's stack.
    fn profiler_for_running_module(&self, store: impl AsContext) -> Option<ModuleProfiler> {
        let backtrace = WasmBacktrace::capture(&store);
        let frame = backtrace
            .frames()
            .iter()
            .find(|frame| self.code.profiled_frame(frame).is_some())?;
        let module = frame.module().clone();
        let profiler = self.new_profiler(Some(&module)).ok()?;
        Some(ModuleProfiler { profiler, module })
    }

    fn new_profiler(&self, module: Option<&Module>) -> wasmtime::Result<GuestProfiler> {
        let named_module = module.map(|module| (self.name.clone(), module.clone()));
        GuestProfiler::new(self.code.engine(), &self.name, self.interval, named_module)
    }

    /// Takes the samples so far.
    pub fn finish(&self) -> Result<CpuSamples> {
        let started = lock(&self.state).profiler.take();
        let mut json = Vec::new();
        let Some(ModuleProfiler { profiler, module }) = started else {
            // A run that was too short for a sample still gets a valid file.
            self.new_profiler(None)?.finish(&mut json)?;
            return CpuSamples::read(json, &self.code, None);
        };
        profiler.finish(&mut json)?;
        CpuSamples::read(json, &self.code, Some(&module))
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
