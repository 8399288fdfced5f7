//! The two places at which the host hears from a running guest, both on the guest's thread: an
//! epoch check that finds the epoch advanced, and each change between wasm code and the host.

use std::sync::Arc;

use wasmtime::{Store, UpdateDeadline, ensure};

use super::status::RunStatus;
use crate::hosts::wasmtime::measurement::{Measurement, RunPhase, Sampler};
use crate::hosts::wasmtime::pause::PauseControl;
use crate::hosts::wasmtime::store::StoreData;

/// A deadline that is reached as soon as the epoch advances.
const NEXT_EPOCH: u64 = 1;

pub fn install(
    store: &mut Store<StoreData>,
    measurement: &Measurement,
    status: &Arc<RunStatus>,
    warmup_calls: u64,
) {
    // With no callback, a guest that has epoch checks traps at the deadline, which halts it.
    store.set_epoch_deadline(NEXT_EPOCH);
    if let Some(sampler) = measurement.sampler() {
        sample_at_each_epoch(store, Arc::clone(sampler), Arc::clone(status), warmup_calls);
    }
    if let Some(pause_control) = measurement.pause_control() {
        allow_pause_at_each_epoch(store, Arc::clone(pause_control), Arc::clone(status));
    }
    watch_host_calls(store, measurement, Arc::clone(status));
}

fn sample_at_each_epoch(
    store: &mut Store<StoreData>,
    sampler: Arc<Sampler>,
    status: Arc<RunStatus>,
    warmup_calls: u64,
) {
    store.epoch_deadline_callback(move |store| {
        let phase = if status.calls_returned() < warmup_calls {
            RunPhase::Warmup
        } else {
            RunPhase::Measured
        };
        sampler.sample(store, phase);
        Ok(UpdateDeadline::Continue(NEXT_EPOCH))
    });
}

fn allow_pause_at_each_epoch(
    store: &mut Store<StoreData>,
    pause_control: Arc<PauseControl>,
    status: Arc<RunStatus>,
) {
    store.epoch_deadline_callback(move |_| {
        // The guest waits between these two calls for as long as it is paused.
        pause_control.leave_wasm();
        pause_control.enter_wasm();
        if status.is_stopped() {
            Ok(UpdateDeadline::Interrupt)
        } else {
            Ok(UpdateDeadline::Continue(NEXT_EPOCH))
        }
    });
}

/// The call hook runs before and after every host call, so it must stay cheap.
fn watch_host_calls(
    store: &mut Store<StoreData>,
    measurement: &Measurement,
    status: Arc<RunStatus>,
) {
    let pause_control = measurement.pause_control().cloned();
    let sampler = measurement.sampler().cloned();
    store.call_hook(move |mut store, transition| {
        if let Some(pause_control) = &pause_control {
            if transition.entering_host() {
                pause_control.leave_wasm();
            } else {
                pause_control.enter_wasm();
            }
        }
        // A stopped guest may spin until the process ends, but it must not reach the host.
        ensure!(!status.is_stopped(), "the guest was stopped");
        ensure!(!store.data().is_pipe_closed(), "the output was closed");
        if let Some(sampler) = &sampler {
            sampler.on_transition(transition);
            // An epoch that passed in a host call would give a sample of whatever comes next.
            store.set_epoch_deadline(NEXT_EPOCH);
        }
        Ok(())
    });
}
