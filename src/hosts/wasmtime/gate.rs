//! Pauses a guest that was compiled with epoch checks.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use wasmtime::Engine;

use super::halted::Halted;

/// One instruction, such as a large `memory.fill`, can take this long.
const PAUSE_WITHIN: Duration = Duration::from_secs(2);

pub struct Gate {
    engine: Engine,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    closed_at: Option<Instant>,
    /// Before that.
    closed_for: Duration,
    runs_wasm: bool,
}

impl Gate {
    pub fn new(engine: &Engine) -> Self {
        Self {
            engine: engine.clone(),
            state: Mutex::default(),
            changed: Condvar::new(),
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The guest's thread stops running its code.
    pub(super) fn leave(&self) {
        let mut state = self.state();
        state.runs_wasm = false;
        if state.closed_at.is_some() {
            self.changed.notify_all();
        }
    }

    /// The guest's thread is about to run its code, and waits until it may.
    pub(super) fn enter(&self) {
        let open = self
            .changed
            .wait_while(self.state(), |state| state.closed_at.is_some());
        open.unwrap_or_else(PoisonError::into_inner).runs_wasm = true;
    }

    /// Pauses the guest until [`Self::open`]. Calls `look` once it holds still, unless that takes too long.
    pub fn close<T>(&self, look: impl FnOnce(&Halted) -> T) -> Option<T> {
        self.state().closed_at.get_or_insert_with(Instant::now);
        let deadline = Instant::now() + PAUSE_WITHIN;
        while self.state().runs_wasm && Instant::now() < deadline {
            // Again and again, since the guest may have been setting its next deadline.
            self.engine.increment_epoch();
            drop(
                self.changed
                    .wait_timeout(self.state(), Duration::from_millis(10)),
            );
        }
        // The lock keeps the gate closed.
        let state = self.state();
        (!state.runs_wasm).then(|| look(&Halted { _keeps_store: None }))
    }

    pub fn open(&self) {
        let mut state = self.state();
        let closed_for = state.closed_at.take().map(|at| at.elapsed());
        state.closed_for += closed_for.unwrap_or_default();
        self.changed.notify_all();
    }

    pub(super) fn time_closed(&self) -> Duration {
        let state = self.state();
        state.closed_for + state.closed_at.map(|at| at.elapsed()).unwrap_or_default()
    }
}
