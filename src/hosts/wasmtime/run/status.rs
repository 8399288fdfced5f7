//! What the guest's thread and its supervisor tell each other during a run.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use crate::hosts::wasmtime::traffic::SharedTraffic;

#[derive(Default)]
pub struct RunStatus {
    /// Set by the supervisor.
    is_stopped: AtomicBool,
    /// Set by the guest's thread.
    calls_returned: AtomicU64,
    pub traffic: SharedTraffic,
}

impl RunStatus {
    pub fn stop(&self) {
        self.is_stopped.store(true, Ordering::SeqCst);
    }

    #[inline]
    pub fn is_stopped(&self) -> bool {
        self.is_stopped.load(Ordering::SeqCst)
    }

    pub fn set_calls_returned(&self, calls: u64) {
        self.calls_returned.store(calls, Ordering::Relaxed);
    }

    /// How many calls of the entry point have returned, warm-up included.
    pub fn calls_returned(&self) -> u64 {
        self.calls_returned.load(Ordering::Relaxed)
    }
}
