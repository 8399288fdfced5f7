//! The terminal during a run: the guest's output, and a line of progress that keeps out of its way.

use std::io::{self, IsTerminal, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use super::{output, signals};
use crate::profile::EndingKind;
use crate::render::printable;
use crate::runtime::{Console, Stream};

const REDRAW_EVERY: Duration = Duration::from_millis(200);
/// Progress appears once the guest has been silent for this long.
const SILENCE: Duration = Duration::from_secs(1);

pub struct Terminal {
    /// Where the guest's standard output goes.
    guest_stdout: Stream,
    shows_progress: bool,
    status: Mutex<Status>,
}

struct Status {
    bar: Option<ProgressBar>,
    next_redraw: Instant,
    /// Whether the guest has left a line unfinished, such as a prompt.
    is_mid_line: bool,
    last_description: String,
}

/// Clears the progress line and lets signals through again when it is dropped.
pub struct Attended(Arc<Terminal>);

impl Attended {
    pub fn new(guest_stdout: Stream, quiet: bool) -> Self {
        signals::release();
        let status = Status {
            bar: None,
            next_redraw: Instant::now(),
            is_mid_line: false,
            last_description: String::new(),
        };
        Self(Arc::new(Terminal {
            guest_stdout,
            shows_progress: !quiet && io::stderr().is_terminal(),
            status: Mutex::new(status),
        }))
    }

    pub fn console(&self) -> Arc<dyn Console> {
        self.0.clone()
    }
}

impl Drop for Attended {
    fn drop(&mut self) {
        self.0.status().clear();
        signals::release();
    }
}

impl Status {
    fn clear(&mut self) {
        if let Some(bar) = self.bar.take() {
            bar.finish_and_clear();
        }
    }

    fn show(&mut self, template: &str, message: &str) -> &ProgressBar {
        let style = || {
            ProgressStyle::with_template(template)
                .unwrap_or_else(|_| ProgressStyle::default_spinner())
        };
        let bar = self
            .bar
            .get_or_insert_with(|| ProgressBar::new_spinner().with_style(style()));
        bar.set_message(printable(message).into_owned());
        bar
    }
}

impl Terminal {
    fn status(&self) -> MutexGuard<'_, Status> {
        self.status.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn real_stream(&self, stream: Stream) -> Stream {
        if stream == Stream::Stdout {
            self.guest_stdout
        } else {
            stream
        }
    }
}

impl Console for Terminal {
    fn write(&self, stream: Stream, bytes: &[u8]) -> io::Result<()> {
        if self.shows_progress && !bytes.is_empty() && self.is_terminal(stream) {
            let mut status = self.status();
            status.clear();
            (status.next_redraw, status.is_mid_line) =
                (Instant::now() + SILENCE, !bytes.ends_with(b"\n"));
        }
        match self.real_stream(stream) {
            Stream::Stdout => io::stdout()
                .write_all(bytes)
                .and_then(|()| io::stdout().flush()),
            Stream::Stderr => io::stderr().write_all(bytes),
        }
    }

    fn is_terminal(&self, stream: Stream) -> bool {
        match self.real_stream(stream) {
            Stream::Stdout => io::stdout().is_terminal(),
            Stream::Stderr => io::stderr().is_terminal(),
        }
    }

    fn step(&self, description: &str) {
        let mut status = self.status();
        status.clear();
        if self.shows_progress && !status.is_mid_line {
            status
                .show("{spinner} {elapsed} {wide_msg}", description)
                .enable_steady_tick(REDRAW_EVERY);
        }
    }

    fn warn(&self, message: &str) {
        self.status().clear();
        output::warning(message);
    }

    fn guest_starts(&self) {
        signals::hold();
        let mut status = self.status();
        status.clear();
        status.next_redraw = Instant::now() + SILENCE;
    }

    fn work_starts(&self) {
        signals::forget();
        self.guest_starts();
    }

    fn running(&self, describe: &dyn Fn() -> String) {
        let is_due = |status: &Status| !status.is_mid_line && Instant::now() >= status.next_redraw;
        if !self.shows_progress || !is_due(&self.status()) {
            return;
        }
        let description = describe();
        let mut status = self.status();
        // A guest that makes no progress may be waiting for someone who is typing on this line.
        if is_due(&status) && description != status.last_description {
            status.show("{spinner} {msg} ", &description).tick();
            status.last_description = description;
        }
        status.next_redraw = status.next_redraw.max(Instant::now() + REDRAW_EVERY);
    }

    fn stop_request(&self) -> Option<EndingKind> {
        signals::hold()
    }
}
