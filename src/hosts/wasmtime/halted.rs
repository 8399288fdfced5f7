//! The proof that a guest's memory can be read.

use std::sync::mpsc::{self, Receiver, Sender};

/// Shows that no code of the guest runs. The guest's memory is kept until the value is dropped.
pub struct Halted {
    /// Nothing is ever sent: the guest's thread waits for the channel to close.
    _keeps_store: Option<Sender<()>>,
    /// Whether the guest's thread is in a call to the host, which may write to the memory yet.
    pub(super) is_in_host: bool,
}

impl Halted {
    /// For a guest that is paused. The pause itself keeps the store alive.
    pub(super) fn while_paused(is_in_host: bool) -> Self {
        Self {
            _keeps_store: None,
            is_in_host,
        }
    }

    /// For our own code on the guest's thread, which has the store.
    pub(super) fn on_guests_thread() -> Self {
        Self::while_paused(false)
    }

    /// For the end of a run. The guest's thread waits for the release before it drops its store.
    pub(super) fn until_released() -> (Self, StoreRelease) {
        let (sender, receiver) = mpsc::channel();
        let halted = Self {
            _keeps_store: Some(sender),
            is_in_host: false,
        };
        (halted, StoreRelease(receiver))
    }
}

/// Tells the guest's thread when nobody needs the guest's memory any more.
pub(super) struct StoreRelease(Receiver<()>);

impl StoreRelease {
    /// Blocks until the matching [`Halted`] has been dropped.
    pub fn wait(&self) {
        _ = self.0.recv();
    }
}
