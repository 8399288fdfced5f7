//! Runs the guest on a thread of its own, and watches for its end, the timeout and a request to stop.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};

use super::engine::THREAD_STACK_BYTES;
use super::guest::{Guest, Outcome, Shared};
use super::halted::Halted;
use super::{Code, Console, Gate, GuestSettings, Probe};
use crate::hosts::Exit;

const HALT_WITHIN: Duration = Duration::from_millis(500);
const TICK: Duration = Duration::from_millis(20);

/// `on_tick` is called many times a second while the guest runs.
pub fn run(
    code: &Code,
    settings: &GuestSettings,
    console: &Arc<dyn Console>,
    probe: Probe,
    on_tick: &mut dyn FnMut(),
) -> Result<Outcome> {
    let shared = Arc::new(Shared::default());
    let events = probe.events().cloned();
    let gate = events.as_ref().and_then(|events| events.gate.as_deref());
    let guest = Guest {
        code: code.clone(),
        settings: settings.clone(),
        console: Arc::clone(console),
        probe,
        shared: Arc::clone(&shared),
    };
    console.guest_starts();
    let (report, reports) = mpsc::channel();
    let started = Instant::now();
    let thread = thread::Builder::new()
        .name("guest".to_owned())
        .stack_size(THREAD_STACK_BYTES);
    let (keeps_store, is_released) = mpsc::channel();
    let halted = Halted {
        _keeps_store: Some(keeps_store),
    };
    thread.spawn(move || guest.run(|outcome| _ = (report.send(outcome), is_released.recv())))?;

    let time_run = || {
        started
            .elapsed()
            .saturating_sub(gate.map(Gate::time_closed).unwrap_or_default())
    };
    let exit = loop {
        let time_left = settings
            .timeout
            .map_or(TICK, |timeout| timeout.saturating_sub(time_run()));
        match reports.recv_timeout(time_left.min(TICK)) {
            Ok(outcome) => {
                return Ok(Outcome {
                    duration: started.elapsed(),
                    halted: Some(halted),
                    ..outcome?
                });
            }
            Err(RecvTimeoutError::Disconnected) => bail!("the thread that ran the guest failed"),
            Err(RecvTimeoutError::Timeout) => {}
        }
        if let Some(request) = console.stop_request() {
            break Exit::Stopped(request);
        }
        if let Some(timeout) = settings.timeout.filter(|&timeout| time_run() >= timeout) {
            break Exit::TimedOut { after: timeout };
        }
        events.iter().for_each(|events| events.feed.collect());
        on_tick();
    };
    shared.stopped.store(true, Ordering::SeqCst);
    gate.into_iter().for_each(Gate::open);
    let can_halt = code.engine().get_epoch_interruption() && events.is_some();
    if can_halt {
        // A guest that does not answer is blocked in a host call, which it cannot return from.
        // It is asked again and again, since it may have been setting its next deadline.
        for _ in 0..HALT_WITHIN.div_duration_f32(TICK) as u32 {
            code.engine().increment_epoch();
            if !matches!(reports.recv_timeout(TICK), Err(RecvTimeoutError::Timeout)) {
                break;
            }
        }
    }
    Ok(Outcome {
        exit,
        halted: can_halt.then_some(halted),
        duration: started.elapsed(),
        calls_returned: shared.calls_returned.load(Ordering::Relaxed),
        ..Outcome::default()
    })
}
