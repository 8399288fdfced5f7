//! A guest that runs on another thread, while the terminal belongs to `top`.

use std::io::{self, IsTerminal, Write};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::input::naming;
use super::monitor::{Monitor, rest};
use crate::module::Wasm;
use crate::profile::{EndingKind, Profile};
use crate::render::top::Activity;
use crate::runtime::{Console, Stream};
use crate::session::{Live, Session, Settings};

const FIRST_UPDATE: Duration = Duration::from_millis(100);
const UPDATE_EVERY: Duration = Duration::from_millis(400);
/// Of output that has not been fetched, only the end is kept.
const PENDING_OUTPUT_BYTES: usize = 1 << 20;

pub enum Update {
    Step(String),
    Warning(String),
    Figures(Box<Profile>, Activity),
    /// With the fault in writing its files, if there was one.
    Ended(Result<(Box<Profile>, Result<()>)>),
}

pub struct Remote {
    updates: Receiver<Update>,
    thread: std::thread::JoinHandle<()>,
    relay: Arc<Relay>,
    pauses: Sender<bool>,
}

struct Relay {
    updates: Sender<Update>,
    output: Mutex<Vec<u8>>,
    stop: OnceLock<EndingKind>,
    /// Set once the last scan has begun, which the stop that ended the guest does not end.
    scan_stop: OnceLock<OnceLock<EndingKind>>,
}

impl Remote {
    pub fn start(wasm: Arc<Wasm>, mut settings: Settings, mut monitor: Monitor) -> Result<Self> {
        settings.instrument.watches_leaks_if_able = true;
        settings.guest.has_no_stdin = io::stdin().is_terminal();
        let ((send, updates), (pauses, wishes)) = (mpsc::channel(), mpsc::channel());
        let relay = Arc::new(Relay {
            updates: send,
            output: Mutex::default(),
            stop: OnceLock::new(),
            scan_stop: OnceLock::new(),
        });
        let own_relay = Arc::clone(&relay);
        let thread = std::thread::Builder::new()
            .name("session".to_owned())
            .spawn(move || {
                let mut next_update = Some(FIRST_UPDATE);
                let finished = naming(&wasm.path, || {
                    Session::new(&wasm, &settings, relay.clone())?.profile_allocations(
                        &mut |live| {
                            monitor.attend(live, &*relay);
                            relay.attend(live, wishes.try_iter().last(), &mut next_update);
                        },
                    )
                });
                let ended =
                    finished.map(|finished| (monitor.finish(&finished.result), finished.result));
                _ = relay.updates.send(Update::Ended(
                    ended.map(|(written, profile)| (profile.into(), written)),
                ));
            })?;
        Ok(Self {
            updates,
            relay: own_relay,
            pauses,
            thread,
        })
    }

    /// Fails if the thread has ended without a last update.
    pub fn updates(&self) -> Result<Vec<Update>> {
        let (has_ended, updates) = (
            self.thread.is_finished(),
            Vec::from_iter(self.updates.try_iter()),
        );
        ensure!(
            !has_ended || !updates.is_empty(),
            "the thread that ran the guest failed"
        );
        Ok(updates)
    }

    pub fn set_paused(&self, is_paused: bool) {
        _ = self.pauses.send(is_paused);
    }

    pub fn stop(&self, kind: EndingKind) {
        _ = self
            .relay
            .scan_stop
            .get()
            .unwrap_or(&self.relay.stop)
            .set(kind);
    }

    pub fn take_output(&self) -> Vec<u8> {
        std::mem::take(
            &mut self
                .relay
                .output
                .lock()
                .unwrap_or_else(PoisonError::into_inner),
        )
    }
}

impl Relay {
    /// `next_update` is absent while the guest is paused.
    fn attend(&self, live: &Live, pauses: Option<bool>, next_update: &mut Option<Duration>) {
        let send = |profile: Profile, activity| {
            _ = self.updates.send(Update::Figures(profile.into(), activity))
        };
        if pauses == Some(true) {
            *next_update = None;
            live.pause()
                .or_else(|| live.profile())
                .into_iter()
                .for_each(|profile| send(profile, Activity::Paused));
        } else if pauses == Some(false) || next_update.is_some_and(|due| live.elapsed() >= due) {
            live.resume();
            let started = Instant::now();
            live.profile()
                .into_iter()
                .for_each(|profile| send(profile, Activity::Running));
            *next_update = Some(live.elapsed() + rest(UPDATE_EVERY, started));
        }
    }
}

impl Console for Relay {
    fn write(&self, _: Stream, bytes: &[u8]) -> io::Result<()> {
        let mut output = self.output.lock().unwrap_or_else(PoisonError::into_inner);
        if output.len() > 2 * PENDING_OUTPUT_BYTES {
            output.drain(..PENDING_OUTPUT_BYTES);
        }
        output.extend(bytes);
        drop(output);
        // A file or a pipe gets all of it, and cannot tear the screen.
        if io::stderr().is_terminal() {
            Ok(())
        } else {
            io::stderr().write_all(bytes)
        }
    }

    fn is_terminal(&self, _: Stream) -> bool {
        false
    }

    fn step(&self, description: &str) {
        _ = self.updates.send(Update::Step(description.to_owned()));
    }

    fn warn(&self, message: &str) {
        _ = self.updates.send(Update::Warning(message.to_owned()));
    }

    fn guest_starts(&self) {}

    fn work_starts(&self) {
        self.scan_stop.get_or_init(OnceLock::new);
    }

    fn running(&self, _: &dyn Fn() -> String) {}

    fn stop_request(&self) -> Option<EndingKind> {
        self.scan_stop.get().unwrap_or(&self.stop).get().copied()
    }
}
