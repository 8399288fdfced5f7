//! The terminal during a run: the guest's output, and a line of progress that keeps out of its way.

use std::io::{self, IsTerminal, Write};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use super::{output, signals};
use crate::diagnostic::Diagnostic;
use crate::hosts::{Console, StopRequest, Stream};
use crate::render::printable;
use crate::sync::lock;

const REDRAW_EVERY: Duration = Duration::from_millis(200);
/// Progress appears once the guest has been silent for this long.
const SILENCE: Duration = Duration::from_secs(1);
const STEP_TEMPLATE: &str = "{spinner} {elapsed} {wide_msg}";
const PROGRESS_TEMPLATE: &str = "{spinner} {msg} ";

/// The terminal for the time of one run. Dropping it clears the progress line, and lets signals end
/// the process again.
pub struct RunTerminal(Arc<TerminalConsole>);

impl RunTerminal {
    /// `guest_stdout` is where the guest's standard output goes.
    pub fn new(guest_stdout: Stream, quiet: bool) -> Self {
        signals::release();
        let line = ProgressLine {
            bar: None,
            next_redraw: Instant::now(),
            is_mid_line: false,
            last_description: String::new(),
        };
        Self(Arc::new(TerminalConsole {
            guest_stdout,
            shows_progress: !quiet && io::stderr().is_terminal(),
            line: Mutex::new(line),
        }))
    }

    /// What the host reports to, and the guest prints to.
    pub fn console(&self) -> Arc<dyn Console> {
        self.0.clone()
    }
}

impl Drop for RunTerminal {
    fn drop(&mut self) {
        lock(&self.0.line).clear();
        signals::release();
    }
}

struct ProgressLine {
    bar: Option<ProgressBar>,
    next_redraw: Instant,
    /// Whether the guest has left a line unfinished, such as a prompt.
    is_mid_line: bool,
    last_description: String,
}

impl ProgressLine {
    fn is_due(&self) -> bool {
        !self.is_mid_line && Instant::now() >= self.next_redraw
    }

    fn clear(&mut self) {
        if let Some(bar) = self.bar.take() {
            bar.finish_and_clear();
        }
    }

    /// Clears the line, and keeps it away until the guest has been silent for a while.
    fn make_way(&mut self) {
        self.clear();
        self.next_redraw = Instant::now() + SILENCE;
    }

    fn show(&mut self, template: &str, message: &str) -> &ProgressBar {
        let bar = self.bar.get_or_insert_with(|| {
            let style = ProgressStyle::with_template(template)
                .unwrap_or_else(|_| ProgressStyle::default_spinner());
            ProgressBar::new_spinner().with_style(style)
        });
        bar.set_message(printable(message).into_owned());
        bar
    }
}

struct TerminalConsole {
    guest_stdout: Stream,
    shows_progress: bool,
    line: Mutex<ProgressLine>,
}

impl TerminalConsole {
    /// Which of our own streams one of the guest's goes to.
    fn own_stream(&self, guest_stream: Stream) -> Stream {
        match guest_stream {
            Stream::Stdout => self.guest_stdout,
            Stream::Stderr => Stream::Stderr,
        }
    }
}

impl Console for TerminalConsole {
    fn write(&self, stream: Stream, bytes: &[u8]) -> io::Result<()> {
        if self.shows_progress && !bytes.is_empty() && self.is_terminal(stream) {
            let mut line = lock(&self.line);
            line.make_way();
            line.is_mid_line = !bytes.ends_with(b"\n");
        }
        match self.own_stream(stream) {
            Stream::Stdout => {
                io::stdout().write_all(bytes)?;
                io::stdout().flush()
            }
            Stream::Stderr => io::stderr().write_all(bytes),
        }
    }

    fn is_terminal(&self, stream: Stream) -> bool {
        match self.own_stream(stream) {
            Stream::Stdout => io::stdout().is_terminal(),
            Stream::Stderr => io::stderr().is_terminal(),
        }
    }

    fn step(&self, description: &str) {
        let mut line = lock(&self.line);
        line.clear();
        if self.shows_progress && !line.is_mid_line {
            line.show(STEP_TEMPLATE, description)
                .enable_steady_tick(REDRAW_EVERY);
        }
    }

    fn warn(&self, diagnostic: &Diagnostic) {
        lock(&self.line).clear();
        output::warning(diagnostic);
    }

    fn guest_starts(&self) {
        signals::hold();
        lock(&self.line).make_way();
    }

    fn scan_starts(&self) {
        signals::take();
        self.guest_starts();
    }

    fn progress(&self, describe: &dyn Fn() -> String) {
        if !self.shows_progress || !lock(&self.line).is_due() {
            return;
        }
        // The lock is not held meanwhile, since this may wait for a guest that wants to print.
        let description = describe();
        let mut line = lock(&self.line);
        // A guest that makes no progress may be waiting for someone who is typing on this line.
        if line.is_due() && description != line.last_description {
            line.show(PROGRESS_TEMPLATE, &description).tick();
            line.last_description = description;
        }
        line.next_redraw = line.next_redraw.max(Instant::now() + REDRAW_EVERY);
    }

    fn stop_request(&self) -> Option<StopRequest> {
        signals::pending()
    }
}
