//! A guest that runs on another thread, while the terminal belongs to `top`.

use std::io::{self, IsTerminal, Write};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::Activity;
use crate::collect::{LiveSource, OnTick};
use crate::diagnostic::Diagnostic;
use crate::hosts::{Console, StopRequest, Stream};
use crate::monitor::rest_after;
use crate::profile::Profile;
use crate::sync::lock;

const FIRST_UPDATE_AFTER: Duration = Duration::from_millis(100);
const UPDATE_EVERY: Duration = Duration::from_millis(400);
/// Of the guest's output that has not been fetched, at least this much of the end is kept.
const PENDING_OUTPUT_BYTES: usize = 1 << 20;

/// What a run that has ended leaves.
pub struct RunResult {
    pub profile: Profile,
    /// Whether its files could be written. The profile is shown either way.
    pub saved: Result<()>,
}

/// News from the run's thread.
pub enum Update {
    Step(String),
    Warning(Diagnostic),
    Figures(Box<Profile>, Activity),
    Ended(Result<Box<RunResult>>),
}

/// What the user asks of the run's thread.
#[derive(Clone, Copy)]
pub enum Wish {
    Pause,
    Resume,
}

pub struct BackgroundRun {
    thread: JoinHandle<()>,
    updates: Receiver<Update>,
    wishes: Sender<Wish>,
    console: Arc<BackgroundConsole>,
}

impl BackgroundRun {
    /// `run` profiles the guest, with the console and the callback that it is given.
    pub fn start(
        run: impl FnOnce(Arc<dyn Console>, OnTick) -> Result<RunResult> + Send + 'static,
    ) -> Result<Self> {
        let (update_sender, updates) = mpsc::channel();
        let (wishes, wish_receiver) = mpsc::channel();
        let console = Arc::new(BackgroundConsole {
            updates: update_sender.clone(),
            output: Mutex::default(),
            stop_request: Mutex::default(),
        });
        let mut reporter = Reporter {
            updates: update_sender,
            wishes: wish_receiver,
            next_update: Some(FIRST_UPDATE_AFTER),
        };
        let run_console = Arc::clone(&console);
        let thread = thread::Builder::new()
            .name("session".to_owned())
            .spawn(move || {
                let result = run(run_console, &mut |live| reporter.tick(live));
                _ = reporter.updates.send(Update::Ended(result.map(Box::new)));
            })?;
        Ok(Self {
            thread,
            updates,
            wishes,
            console,
        })
    }

    /// Fails if the thread has ended without a last update.
    pub(super) fn take_updates(&self) -> Result<Vec<Update>> {
        // In this order, so that the last update cannot slip between the two.
        let has_ended = self.thread.is_finished();
        let updates: Vec<_> = self.updates.try_iter().collect();
        ensure!(
            !has_ended || !updates.is_empty(),
            "the thread that ran the guest failed"
        );
        Ok(updates)
    }

    pub(super) fn take_output(&self) -> Vec<u8> {
        std::mem::take(&mut lock(&self.console.output))
    }

    pub(super) fn ask(&self, wish: Wish) {
        _ = self.wishes.send(wish);
    }

    pub(super) fn stop(&self, request: StopRequest) {
        lock(&self.console.stop_request).get_or_insert(request);
    }
}

/// Sends the figures of the run to the screen, and carries out the user's wishes.
struct Reporter {
    updates: Sender<Update>,
    wishes: Receiver<Wish>,
    /// Counted from the guest's start. Absent while the guest is paused.
    next_update: Option<Duration>,
}

impl Reporter {
    fn tick(&mut self, live: &dyn LiveSource) {
        if !live.is_running() {
            return;
        }
        match self.wishes.try_iter().last() {
            Some(Wish::Pause) => {
                self.next_update = None;
                self.send(live.pause().or_else(|| live.profile()), Activity::Paused);
            }
            Some(Wish::Resume) => {
                live.resume();
                self.update(live);
            }
            None if self.next_update.is_some_and(|due| live.elapsed() >= due) => self.update(live),
            None => {}
        }
    }

    fn update(&mut self, live: &dyn LiveSource) {
        let started = Instant::now();
        self.send(live.profile(), Activity::Running);
        self.next_update = Some(live.elapsed() + rest_after(started, UPDATE_EVERY));
    }

    fn send(&self, profile: Option<Profile>, activity: Activity) {
        if let Some(profile) = profile {
            _ = self
                .updates
                .send(Update::Figures(Box::new(profile), activity));
        }
    }
}

/// Keeps the guest and the run's messages off the screen, which belongs to the view.
struct BackgroundConsole {
    updates: Sender<Update>,
    /// What the guest has printed since the view last fetched it.
    output: Mutex<Vec<u8>>,
    stop_request: Mutex<Option<StopRequest>>,
}

impl Console for BackgroundConsole {
    fn write(&self, _: Stream, bytes: &[u8]) -> io::Result<()> {
        let mut output = lock(&self.output);
        if output.len() > 2 * PENDING_OUTPUT_BYTES {
            output.drain(..PENDING_OUTPUT_BYTES);
        }
        output.extend(bytes);
        drop(output);
        // A file or a pipe gets all of it, and cannot tear the screen.
        if !io::stderr().is_terminal() {
            io::stderr().write_all(bytes)?;
        }
        Ok(())
    }

    fn is_terminal(&self, _: Stream) -> bool {
        false
    }

    fn step(&self, description: &str) {
        _ = self.updates.send(Update::Step(description.to_owned()));
    }

    fn warn(&self, diagnostic: &Diagnostic) {
        _ = self.updates.send(Update::Warning(diagnostic.clone()));
    }

    fn guest_starts(&self) {}

    fn scan_starts(&self) {
        *lock(&self.stop_request) = None;
    }

    fn progress(&self, _: &dyn Fn() -> String) {}

    fn stop_request(&self) -> Option<StopRequest> {
        *lock(&self.stop_request)
    }
}
