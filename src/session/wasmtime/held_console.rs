//! A console that keeps back all that a run says, until the run is known to count.

use std::io;
use std::sync::{Arc, Mutex};

use crate::diagnostic::Diagnostic;
use crate::hosts::{Console, StopRequest, Stream};
use crate::sync::lock;

/// A guest that prints more is stopped.
const MOST_BYTES: usize = 16 << 20;

pub struct HeldConsole {
    console: Arc<dyn Console>,
    held: Mutex<Held>,
}

#[derive(Default)]
struct Held {
    messages: Vec<Message>,
    bytes: usize,
}

enum Message {
    Output(Stream, Vec<u8>),
    Warning(Diagnostic),
}

impl HeldConsole {
    pub fn new(console: &Arc<dyn Console>) -> Self {
        Self {
            console: Arc::clone(console),
            held: Mutex::default(),
        }
    }

    /// Passes on what was kept back, in order.
    pub fn release(&self) {
        self.console.guest_starts();
        let mut failure = None;
        for message in std::mem::take(&mut lock(&self.held).messages) {
            match message {
                Message::Output(stream, bytes) => {
                    failure = failure.or(self.console.write(stream, &bytes).err())
                }
                Message::Warning(diagnostic) => self.console.warn(&diagnostic),
            }
        }
        // The guest has ended, so it cannot be told. A reader that has left wanted no more.
        if let Some(error) = failure.filter(|it| it.kind() != io::ErrorKind::BrokenPipe) {
            let cause = error.to_string();
            self.console.warn(&Diagnostic::HeldOutputLost { cause });
        }
    }
}

impl Console for HeldConsole {
    fn write(&self, stream: Stream, bytes: &[u8]) -> io::Result<()> {
        let mut held = lock(&self.held);
        held.bytes += bytes.len();
        match held.messages.last_mut() {
            Some(Message::Output(last, earlier)) if *last == stream => earlier.extend(bytes),
            _ => held.messages.push(Message::Output(stream, bytes.to_vec())),
        }
        Ok(())
    }

    fn is_terminal(&self, stream: Stream) -> bool {
        self.console.is_terminal(stream)
    }

    fn step(&self, description: &str) {
        self.console.step(description);
    }

    fn warn(&self, diagnostic: &Diagnostic) {
        lock(&self.held)
            .messages
            .push(Message::Warning(diagnostic.clone()));
    }

    /// Until the release, Ctrl-C ends the process, as it does while a module is compiled.
    fn guest_starts(&self) {}

    fn scan_starts(&self) {}

    fn progress(&self, describe: &dyn Fn() -> String) {
        self.console.progress(describe);
    }

    fn stop_request(&self) -> Option<StopRequest> {
        (lock(&self.held).bytes > MOST_BYTES).then_some(StopRequest::Interrupt)
    }
}
