//! The world outside a run: where output and progress go, and where a stop comes from.

use std::io;
use std::sync::Arc;

use super::StopRequest;
use crate::diagnostic::Diagnostic;

#[derive(Clone, Copy, PartialEq)]
pub enum Stream {
    Stdout,
    Stderr,
}

pub trait Console: Send + Sync {
    /// Passes on what the guest has printed.
    fn write(&self, stream: Stream, bytes: &[u8]) -> io::Result<()>;

    fn is_terminal(&self, stream: Stream) -> bool;

    /// Announces a step that may take long.
    fn step(&self, description: &str);

    /// Tells the user something that cannot wait for the end of the run.
    fn warn(&self, diagnostic: &Diagnostic);

    /// From here on, a request to stop must wait for [`Self::stop_request`] to pick it up.
    fn guest_starts(&self);

    /// Announces the leak scan after a run. A request that stopped the guest does not stop the
    /// scan, but a new one does.
    fn scan_starts(&self);

    /// Is called again and again while the guest or the scan runs. `describe` says how far it has
    /// come, and may be slow.
    fn progress(&self, describe: &dyn Fn() -> String);

    fn stop_request(&self) -> Option<StopRequest>;
}

/// Drops the guest's output, and leaves the rest to another console if it has one. It is never a
/// terminal, so the guest does the same at a desk and in CI.
pub struct Silence(pub Option<Arc<dyn Console>>);

impl Console for Silence {
    fn write(&self, _: Stream, _: &[u8]) -> io::Result<()> {
        Ok(())
    }

    fn is_terminal(&self, _: Stream) -> bool {
        false
    }

    fn step(&self, description: &str) {
        if let Some(console) = &self.0 {
            console.step(description);
        }
    }

    fn warn(&self, diagnostic: &Diagnostic) {
        if let Some(console) = &self.0 {
            console.warn(diagnostic);
        }
    }

    fn guest_starts(&self) {
        if let Some(console) = &self.0 {
            console.guest_starts();
        }
    }

    fn scan_starts(&self) {
        if let Some(console) = &self.0 {
            console.scan_starts();
        }
    }

    fn progress(&self, describe: &dyn Fn() -> String) {
        if let Some(console) = &self.0 {
            console.progress(describe);
        }
    }

    fn stop_request(&self) -> Option<StopRequest> {
        self.0.as_ref()?.stop_request()
    }
}
