//! Instantiates the module and calls it. This runs on the guest's own thread.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use anyhow::{Result, anyhow};
use bytesize::ByteSize;
use wasmtime::{Store, ThrownException, Trap, UpdateDeadline, WasmBacktrace, ensure};
use wasmtime_wasi::I32Exit;

use super::code::Kind;
use super::component_entry::ComponentEntry;
use super::core_entry::CoreEntry;
use super::entry::Entry;
use super::host::Host;
use super::{Code, Console, Feed, GuestSettings, Halted, Probe, WasmFrame};
use crate::hosts::Exit;
use crate::wire::event;

/// How often in a run of many calls the live blocks are counted.
const GROWTH_COUNTS: u64 = 16;
const FULL_TANK: u64 = i64::MAX as u64;

#[derive(Default)]
pub struct Outcome {
    pub exit: Exit,
    /// The stack of a trap, innermost first.
    pub trap_frames: Vec<WasmFrame>,
    /// Calls of the entry point that returned, warm-up included.
    pub calls_returned: u64,
    /// What the last call returned, for people.
    pub returned: Vec<String>,
    pub fuel: Option<u64>,
    pub hit_memory_limit: bool,
    /// Whether the guest ended while it was being initialised.
    pub ended_at_start: bool,
    pub duration: Duration,
    /// Absent if the guest may still be running.
    pub halted: Option<Halted>,
}

/// What the guest's thread and its supervisor both see.
#[derive(Default)]
pub struct Shared {
    pub stopped: AtomicBool,
    pub calls_returned: AtomicU64,
}

pub struct Guest {
    pub code: Code,
    pub settings: GuestSettings,
    pub console: Arc<dyn Console>,
    pub probe: Probe,
    pub shared: Arc<Shared>,
}

/// Makes the feed let go of the log before the store that owns it is dropped.
struct Attachment<'a>(&'a Feed);

impl Drop for Attachment<'_> {
    fn drop(&mut self) {
        self.0.detach();
    }
}

impl Guest {
    /// The store is torn down once `report` has returned.
    pub fn run(self, report: impl FnOnce(Result<Outcome>)) {
        match self.store() {
            Ok(mut store) => {
                let _attachment = self.probe.feed().map(|feed| Attachment(feed));
                report(self.run_in(&mut store));
            }
            Err(error) => report(Err(error)),
        }
    }

    fn store(&self) -> Result<Store<Host>> {
        let mut store = Store::new(
            self.code.engine(),
            Host::new(&self.settings, &self.console, &self.probe)?,
        );
        store.limiter(|host| &mut host.limit);
        store.set_epoch_deadline(1);
        let sampler = if let Probe::Cpu(sampler) = &self.probe {
            Some(Arc::clone(sampler))
        } else {
            None
        };
        if let Some(sampler) = sampler.clone() {
            let (shared, warmup) = (Arc::clone(&self.shared), self.settings.warmup);
            store.epoch_deadline_callback(move |store| {
                sampler.sample(
                    store,
                    shared.calls_returned.load(Ordering::Relaxed) >= warmup,
                );
                Ok(UpdateDeadline::Continue(1))
            });
        }
        let gate = self.probe.events().and_then(|events| events.gate.clone());
        if let Some(gate) = gate.clone() {
            let shared = Arc::clone(&self.shared);
            store.epoch_deadline_callback(move |_| {
                gate.leave();
                gate.enter();
                Ok(if shared.stopped.load(Ordering::SeqCst) {
                    UpdateDeadline::Interrupt
                } else {
                    UpdateDeadline::Continue(1)
                })
            });
        }
        // A guest that was stopped runs on until the process ends, but can no longer reach anything.
        let shared = Arc::clone(&self.shared);
        store.call_hook(move |mut store, transition| {
            if let Some(gate) = &gate {
                if transition.entering_host() {
                    gate.leave()
                } else {
                    gate.enter()
                }
            }
            ensure!(
                !shared.stopped.load(Ordering::SeqCst),
                "the guest was stopped"
            );
            if let Some(sampler) = &sampler {
                sampler.on_transition(transition);
                // A tick that fell in a host call would be a sample of whatever comes next.
                store.set_epoch_deadline(1);
            }
            Ok(())
        });
        self.start_measuring(&mut store)?;
        Ok(store)
    }

    fn start_measuring(&self, store: &mut Store<Host>) -> wasmtime::Result<()> {
        if let Probe::Fuel = self.probe {
            store.set_fuel(FULL_TANK)
        } else {
            Ok(())
        }
    }

    fn run_in(&self, store: &mut Store<Host>) -> Result<Outcome> {
        let mut entry = prepare_call(&self.code, &self.settings, self.probe.feed())?;
        let started = entry.start(store);
        let ended_at_start = started.is_err();
        let result = match started {
            Ok(()) => self.call(store, &mut *entry),
            Err(error)
                if error.is::<WasmBacktrace>()
                    || error.is::<Trap>()
                    || error.is::<ThrownException>() =>
            {
                Err(error)
            }
            Err(error) => return Err(cannot_start(store.data(), &error)),
        };
        store.data_mut().process.flush();
        let calls_returned = self.shared.calls_returned.load(Ordering::Relaxed);
        let fuel = store.get_fuel().ok().map(|left| FULL_TANK - left);
        let hit_memory_limit = store.data().limit.refused.is_some();
        Ok(match result {
            Ok(returned) => Outcome {
                returned,
                calls_returned,
                fuel,
                hit_memory_limit,
                ..Outcome::default()
            },
            Err(error) => {
                let mut outcome = Outcome {
                    calls_returned,
                    fuel,
                    hit_memory_limit,
                    ended_at_start,
                    ..outcome_of(&error, &self.code)
                };
                if self.settings.invocation.is_none()
                    && calls_returned > 0
                    && let Exit::Trapped { cause } = &mut outcome.exit
                {
                    *cause +=
                        " (many programs allow one call of _start; repeat an export with --invoke)";
                }
                outcome
            }
        })
    }

    fn call(
        &self,
        store: &mut Store<Host>,
        entry: &mut dyn Entry,
    ) -> wasmtime::Result<Vec<String>> {
        let GuestSettings {
            warmup, iterations, ..
        } = self.settings;
        let notice = |kind, value| {
            _ = self
                .probe
                .feed()
                .inspect(|feed| feed.add(&event::notice(kind, value)))
        };
        let (is_repeated, stride) = (
            warmup > 0 || iterations > 1,
            iterations.div_ceil(GROWTH_COUNTS),
        );
        for calls in 0..=warmup.saturating_add(iterations) {
            if calls > 0 {
                entry.call(store)?;
            }
            if calls == warmup && warmup > 0 {
                notice(event::WARMUP_ENDED, 0);
                self.start_measuring(store)?;
            }
            let measured = calls
                .checked_sub(warmup)
                .filter(|measured| measured % stride == 0 || *measured == iterations);
            measured
                .filter(|_| is_repeated)
                .inspect(|&measured| notice(event::CALLS_MADE, measured));
            self.shared.calls_returned.store(calls, Ordering::Relaxed);
        }
        Ok(entry.results())
    }
}

pub fn prepare_call(
    code: &Code,
    settings: &GuestSettings,
    feed: Option<&Arc<Feed>>,
) -> Result<Box<dyn Entry>> {
    Ok(match &code.kind {
        Kind::Module(module) => Box::new(CoreEntry::new(module, settings, feed)?),
        Kind::Component(component) => Box::new(ComponentEntry::new(component, settings)?),
    })
}

fn cannot_start(host: &Host, error: &wasmtime::Error) -> anyhow::Error {
    match host.limit.refused {
        Some(bytes) => anyhow!(
            "the module starts with {} of memory; raise --max-memory",
            ByteSize(bytes)
        ),
        None => anyhow!("the module cannot be started: {error:#}"),
    }
}

fn outcome_of(error: &wasmtime::Error, code: &Code) -> Outcome {
    if let Some(&I32Exit(status)) = error.downcast_ref() {
        return Outcome {
            exit: Exit::Exited { status },
            ..Outcome::default()
        };
    }
    let cause = match error.is::<ThrownException>() {
        true => "an exception was not caught".to_owned(),
        false => error
            .root_cause()
            .to_string()
            .trim_start_matches("wasm trap: ")
            .to_owned(),
    };
    let frames = error
        .downcast_ref::<WasmBacktrace>()
        .map_or(&[][..], WasmBacktrace::frames)
        .iter();
    let trap_frames = frames.filter_map(|frame| code.frame(frame));
    Outcome {
        exit: Exit::Trapped { cause },
        trap_frames: trap_frames.collect(),
        ..Outcome::default()
    }
}
