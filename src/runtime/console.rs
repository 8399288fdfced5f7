//! The world outside a run.

use std::io;
use std::sync::Arc;

use crate::profile::EndingKind;

#[derive(Clone, Copy, PartialEq)]
pub enum Stream {
    Stdout,
    Stderr,
}

/// Where output and progress go, and where a stop comes from.
pub trait Console: Send + Sync {
    fn write(&self, stream: Stream, bytes: &[u8]) -> io::Result<()>;

    fn is_terminal(&self, stream: Stream) -> bool;

    /// A step that may take long has begun.
    fn step(&self, description: &str);

    /// Something that must reach the user at once.
    fn warn(&self, message: &str);

    /// From here on, a request to stop must wait for [`Self::stop_request`] to pick it up.
    fn guest_starts(&self);

    /// The same for work of our own after the guest, which is not stopped by a request that stopped the guest.
    fn work_starts(&self);

    /// Called again and again while the guest or that work runs. `describe` says how far it has come.
    fn running(&self, describe: &dyn Fn() -> String);

    fn stop_request(&self) -> Option<EndingKind>;
}

/// Drops the guest's output, and leaves the rest to another console if it has one. It is never a terminal,
/// so the guest does the same at a desk and in CI.
pub struct Silence(pub Option<Arc<dyn Console>>);

impl Console for Silence {
    fn write(&self, _: Stream, _: &[u8]) -> io::Result<()> {
        Ok(())
    }

    fn is_terminal(&self, _: Stream) -> bool {
        false
    }

    fn step(&self, description: &str) {
        self.0.iter().for_each(|console| console.step(description));
    }

    fn warn(&self, message: &str) {
        self.0.iter().for_each(|console| console.warn(message));
    }

    fn guest_starts(&self) {
        self.0.iter().for_each(|console| console.guest_starts());
    }

    fn work_starts(&self) {
        self.0.iter().for_each(|console| console.work_starts());
    }

    fn running(&self, describe: &dyn Fn() -> String) {
        self.0.iter().for_each(|console| console.running(describe));
    }

    fn stop_request(&self) -> Option<EndingKind> {
        self.0.as_ref()?.stop_request()
    }
}
