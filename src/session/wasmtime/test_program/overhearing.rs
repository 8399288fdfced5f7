//! A console that lets a caller read along.

use std::io;
use std::sync::Arc;

use crate::diagnostic::Diagnostic;
use crate::hosts::{Console, StopRequest, Stream};

/// Passes all on to another console, and has `hear` see the guest's standard output too.
pub struct Overhearing<Hear> {
    pub console: Arc<dyn Console>,
    pub hear: Hear,
}

impl<Hear: Fn(&[u8]) + Send + Sync> Console for Overhearing<Hear> {
    fn write(&self, stream: Stream, bytes: &[u8]) -> io::Result<()> {
        if stream == Stream::Stdout {
            (self.hear)(bytes);
        }
        self.console.write(stream, bytes)
    }

    fn is_terminal(&self, stream: Stream) -> bool {
        self.console.is_terminal(stream)
    }

    fn step(&self, description: &str) {
        self.console.step(description);
    }

    fn warn(&self, diagnostic: &Diagnostic) {
        self.console.warn(diagnostic);
    }

    fn guest_starts(&self) {
        self.console.guest_starts();
    }

    fn scan_starts(&self) {
        self.console.scan_starts();
    }

    fn progress(&self, describe: &dyn Fn() -> String) {
        self.console.progress(describe);
    }

    fn stop_request(&self) -> Option<StopRequest> {
        self.console.stop_request()
    }
}
