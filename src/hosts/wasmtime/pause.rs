//! Pauses a guest that was compiled with epoch checks.
//!
//! The guest's thread reports each time that it leaves or enters wasm code, and it cannot enter
//! during a pause. So a guest in a host call runs none of its code already. A guest in its own code
//! is brought to an epoch check, where it leaves and tries to enter again.

use std::sync::{Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use wasmtime::Engine;

use super::halted::Halted;
use crate::sync::lock;

/// One instruction, such as a large `memory.fill`, can take this long.
const PAUSE_WITHIN: Duration = Duration::from_secs(2);
const ASK_AGAIN_AFTER: Duration = Duration::from_millis(10);

pub struct PauseControl {
    engine: Engine,
    state: Mutex<State>,
    /// Signalled when the guest starts to wait during a pause, and when a pause ends.
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// Present during a pause.
    paused_at: Option<Instant>,
    /// The total length of the pauses that have ended.
    earlier_pauses: Duration,
    place: Place,
}

/// What the guest's thread is doing.
#[derive(Clone, Copy, Default, PartialEq)]
enum Place {
    /// That includes a long instruction such as `memory.fill`, which wasmtime does not report.
    Wasm,
    #[default]
    Host,
    /// It waits for a pause to end.
    Waiting,
}

impl State {
    fn is_paused(&self) -> bool {
        self.paused_at.is_some()
    }

    fn time_paused(&self) -> Duration {
        match self.paused_at {
            Some(paused_at) => self.earlier_pauses + paused_at.elapsed(),
            None => self.earlier_pauses,
        }
    }
}

impl PauseControl {
    pub fn new(engine: &Engine) -> Self {
        Self {
            engine: engine.clone(),
            state: Mutex::default(),
            changed: Condvar::new(),
        }
    }

    /// The guest's thread calls this when it stops running wasm code.
    pub(super) fn leave_wasm(&self) {
        let mut state = lock(&self.state);
        state.place = Place::Host;
    }

    /// The guest's thread calls this before it runs wasm code. Blocks during a pause.
    pub(super) fn enter_wasm(&self) {
        let mut state = lock(&self.state);
        while state.is_paused() {
            state.place = Place::Waiting;
            self.changed.notify_all();
            state = self
                .changed
                .wait(state)
                .unwrap_or_else(PoisonError::into_inner);
        }
        state.place = Place::Wasm;
    }

    pub(super) fn is_in_host(&self) -> bool {
        lock(&self.state).place == Place::Host
    }

    /// Pauses the guest until [`Self::resume`], and calls `look` once it holds still. Gives nothing
    /// if the guest takes too long to get there.
    pub fn pause<T>(&self, look: impl FnOnce(&Halted) -> T) -> Option<T> {
        lock(&self.state).paused_at.get_or_insert_with(Instant::now);
        self.wait_for_guest_to_leave_wasm();

        // The lock is held while `look` runs, so that nobody can resume the guest meanwhile.
        let state = lock(&self.state);
        if state.place == Place::Wasm {
            return None;
        }
        Some(look(&Halted::while_paused(state.place == Place::Host)))
    }

    fn wait_for_guest_to_leave_wasm(&self) {
        let deadline = Instant::now() + PAUSE_WITHIN;
        while lock(&self.state).place == Place::Wasm && Instant::now() < deadline {
            // One increment is not enough: the guest misses it if it is setting its next deadline.
            self.engine.increment_epoch();
            let state = lock(&self.state);
            drop(self.changed.wait_timeout(state, ASK_AGAIN_AFTER));
        }
    }

    pub fn resume(&self) {
        let mut state = lock(&self.state);
        state.earlier_pauses = state.time_paused();
        state.paused_at = None;
        self.changed.notify_all();
    }

    /// The total length of all pauses, including one that is under way.
    pub(super) fn time_paused(&self) -> Duration {
        lock(&self.state).time_paused()
    }
}
