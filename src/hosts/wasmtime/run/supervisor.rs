//! Starts the guest's thread, and watches for its end, the timeout and a request to stop.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};

use super::guest_thread::GuestThread;
use super::outcome::Outcome;
use super::status::RunStatus;
use crate::hosts::wasmtime::compile::Code;
use crate::hosts::wasmtime::halted::Halted;
use crate::hosts::wasmtime::log::LogForwarder;
use crate::hosts::wasmtime::measurement::Measurement;
use crate::hosts::wasmtime::pause::PauseControl;
use crate::hosts::wasmtime::settings::GuestSettings;
use crate::hosts::{Console, Exit};
use crate::sync::lock;

/// The longest that the supervisor sleeps.
const TICK: Duration = Duration::from_millis(20);
/// How long a stopped guest is given to come back from a host call: half a second.
const TICKS_TO_HALT: u32 = 25;

/// Runs the guest until it ends or is stopped. `on_tick` is called many times a second meanwhile.
pub fn run(
    code: &Code,
    settings: &GuestSettings,
    console: &Arc<dyn Console>,
    measurement: Measurement,
    on_tick: &mut dyn FnMut(),
) -> Result<Outcome> {
    let status = Arc::new(RunStatus::default());
    let log = measurement.log().cloned();
    let pause_control = measurement.pause_control().cloned();
    let guest = GuestThread {
        code: code.clone(),
        settings: settings.clone(),
        console: Arc::clone(console),
        measurement,
        status: Arc::clone(&status),
    };

    console.guest_starts();
    let (outcome_sender, outcomes) = mpsc::channel();
    let started = Instant::now();
    let (halted, release) = Halted::until_released();
    guest.spawn(outcome_sender, release)?;

    let supervisor = Supervisor {
        code,
        console: &**console,
        timeout: settings.timeout,
        log,
        pause_control,
        status,
        outcomes,
        started,
    };
    let outcome = supervisor.supervise(halted, on_tick)?;
    let traffic = lock(&supervisor.status.traffic).clone();
    Ok(Outcome { traffic, ..outcome })
}

struct Supervisor<'a> {
    code: &'a Code,
    console: &'a dyn Console,
    timeout: Option<Duration>,
    log: Option<Arc<LogForwarder>>,
    pause_control: Option<Arc<PauseControl>>,
    status: Arc<RunStatus>,
    /// Gets one message, when the guest has ended.
    outcomes: Receiver<Result<Outcome>>,
    started: Instant,
}

impl Supervisor<'_> {
    /// `halted` goes into the outcome only once it is true that no code of the guest runs.
    fn supervise(&self, halted: Halted, on_tick: &mut dyn FnMut()) -> Result<Outcome> {
        loop {
            match self.outcomes.recv_timeout(self.time_to_next_tick()) {
                Ok(outcome) => {
                    return Ok(Outcome {
                        duration: self.started.elapsed(),
                        halted: Some(halted),
                        ..outcome?
                    });
                }
                Err(RecvTimeoutError::Disconnected) => {
                    bail!("the thread that ran the guest failed")
                }
                Err(RecvTimeoutError::Timeout) => {}
            }
            if let Some(exit) = self.reason_to_stop() {
                return Ok(self.stop_guest(exit, halted));
            }
            if let Some(log) = &self.log {
                log.forward_new_events();
            }
            on_tick();
        }
    }

    /// The time that counts towards the timeout, which leaves out pauses.
    fn time_run(&self) -> Duration {
        let elapsed = self.started.elapsed();
        match &self.pause_control {
            Some(pause_control) => elapsed.saturating_sub(pause_control.time_paused()),
            None => elapsed,
        }
    }

    fn time_to_next_tick(&self) -> Duration {
        match self.timeout {
            Some(timeout) => timeout.saturating_sub(self.time_run()).min(TICK),
            None => TICK,
        }
    }

    fn reason_to_stop(&self) -> Option<Exit> {
        if let Some(request) = self.console.stop_request() {
            return Some(Exit::Stopped(request));
        }
        let timeout = self.timeout?;
        (self.time_run() >= timeout).then_some(Exit::TimedOut { after: timeout })
    }

    /// Cuts the guest off from the host, and halts it if it was compiled for that.
    fn stop_guest(&self, exit: Exit, halted: Halted) -> Outcome {
        self.status.stop();
        let halted = self.pause_control.as_ref().map(|pause_control| {
            // A paused guest must wake to find that it was stopped.
            pause_control.resume();
            self.halt_guest(pause_control, halted)
        });
        Outcome {
            exit,
            halted,
            duration: self.started.elapsed(),
            calls_returned: self.status.calls_returned(),
            ..Outcome::default()
        }
    }

    /// Makes a stopped guest trap at its next epoch check. That always comes, though one instruction
    /// can take seconds. A host call may block for ever, but cannot return to the guest's code.
    fn halt_guest(&self, pause_control: &PauseControl, mut halted: Halted) -> Halted {
        for tick in 1.. {
            // One increment is not enough: the guest misses it if it is setting its next deadline.
            self.code.engine().increment_epoch();
            let answer = self.outcomes.recv_timeout(TICK);
            if !matches!(answer, Err(RecvTimeoutError::Timeout)) {
                break;
            }
            if tick >= TICKS_TO_HALT && pause_control.is_in_host() {
                halted.is_in_host = true;
                break;
            }
        }
        halted
    }
}
