//! Instantiates the module and calls it. This runs on the guest's own thread.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use anyhow::{Result, anyhow};
use bytesize::ByteSize;
use wasmtime::error::Context;
use wasmtime::{
    Caller, Instance, Linker, Module, Store, ThrownException, Trap, UpdateDeadline, Val, WasmBacktrace, ensure,
};
use wasmtime_wasi::I32Exit;

use super::entry::{Call, INITIALIZE, START, show_value};
use super::host::Host;
use super::{Console, Feed, GuestSettings, Sampler, imports};
use crate::instrument::log_memory::{HOOK_MODULE, HOOK_NAME, MEMORY_EXPORT};
use crate::profile::{Ending, EndingKind};
use crate::record::event;

const FULL_TANK: u64 = i64::MAX as u64;

/// A frame of the module that was run, which may be the rewritten one.
#[derive(Clone, Copy)]
pub struct WasmFrame {
    pub function: u32,
    pub offset: Option<u32>,
}

#[derive(Default)]
pub struct Outcome {
    /// Its stack is still to be filled in from `trap_frames`.
    pub ending: Ending,
    /// Innermost first.
    pub trap_frames: Vec<WasmFrame>,
    /// Calls of the entry point that returned, warm-up included.
    pub calls_returned: u64,
    /// What the last call returned, for people.
    pub returned: Vec<String>,
    pub fuel: Option<u64>,
    pub duration: Duration,
}

/// What the guest's thread and its supervisor both see.
#[derive(Default)]
pub struct Shared {
    pub stopped: AtomicBool,
    pub calls_returned: AtomicU64,
}

/// What watches the guest. It must suit the mode that the module was compiled in.
pub enum Probe {
    None,
    Events(Arc<Feed>),
    Fuel,
    Cpu(Arc<Sampler>),
}

impl Probe {
    fn feed(&self) -> Option<&Arc<Feed>> {
        if let Self::Events(feed) = self { Some(feed) } else { None }
    }
}

pub struct Guest {
    pub module: Module,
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
    /// Calls `report` before the store is torn down, which takes a while when the memory is large.
    pub fn run(self, report: impl FnOnce(Result<Outcome>)) {
        match self.store() {
            Ok(mut store) => report(self.run_in(&mut store)),
            Err(error) => report(Err(error)),
        }
    }

    fn store(&self) -> Result<Store<Host>> {
        let mut store =
            Store::new(self.module.engine(), Host::new(&self.settings, &self.console, self.probe.feed().is_some())?);
        store.limiter(|host| &mut host.limit);
        let sampler = if let Probe::Cpu(sampler) = &self.probe { Some(Arc::clone(sampler)) } else { None };
        if let Some(sampler) = sampler.clone() {
            let (shared, warmup) = (Arc::clone(&self.shared), self.settings.warmup);
            store.set_epoch_deadline(1);
            store.epoch_deadline_callback(move |store| {
                sampler.sample(store, shared.calls_returned.load(Ordering::Relaxed) >= warmup);
                Ok(UpdateDeadline::Continue(1))
            });
        }
        // A guest that was stopped runs on until the process ends, but can no longer reach anything.
        let shared = Arc::clone(&self.shared);
        store.call_hook(move |_, transition| {
            ensure!(!shared.stopped.load(Ordering::SeqCst), "the guest was stopped");
            sampler.iter().for_each(|sampler| sampler.on_transition(transition));
            Ok(())
        });
        self.start_measuring(&mut store)?;
        Ok(store)
    }

    fn start_measuring(&self, store: &mut Store<Host>) -> wasmtime::Result<()> {
        if let Probe::Fuel = self.probe { store.set_fuel(FULL_TANK) } else { Ok(()) }
    }

    fn run_in(&self, store: &mut Store<Host>) -> Result<Outcome> {
        let call = Call::new(&self.module, &self.settings)?;
        let mut linker = imports::linker(self.module.engine())?;
        let _attachment = self.probe.feed().map(|feed| Attachment(feed));
        if let Some(feed) = self.probe.feed() {
            add_hook(&mut linker, Arc::clone(feed))?;
        }
        let instance = imports::resolve(&linker, store, &self.module)
            .and_then(|all| Instance::new(&mut *store, &self.module, &all));
        let result = match instance {
            Ok(instance) => self.call(store, instance, &call),
            Err(error) if error.is::<WasmBacktrace>() || error.is::<Trap>() || error.is::<ThrownException>() => {
                Err(error)
            }
            Err(error) => return Err(cannot_start(store.data(), &error)),
        };
        store.data_mut().moonbit.flush();
        let calls_returned = self.shared.calls_returned.load(Ordering::Relaxed);
        let fuel = store.get_fuel().ok().map(|left| FULL_TANK - left);
        Ok(match result {
            Ok(returned) => Outcome { returned, calls_returned, fuel, ..Outcome::default() },
            Err(error) => {
                let mut outcome = Outcome { calls_returned, fuel, ..outcome_of(&error) };
                if call.name == START && calls_returned > 0 && outcome.ending.kind() == EndingKind::Trapped {
                    outcome.ending.detail +=
                        " (many programs allow one call of _start; repeat an export with --invoke)";
                }
                outcome
            }
        })
    }

    fn call(&self, store: &mut Store<Host>, instance: Instance, call: &Call) -> wasmtime::Result<Vec<String>> {
        if let Some(initialize) = instance.get_func(&mut *store, INITIALIZE).filter(|_| call.name != INITIALIZE) {
            initialize.call(&mut *store, &[], &mut [])?;
        }
        let entry = instance.get_func(&mut *store, &call.name).context("no entry point")?;
        let mut results = vec![Val::I32(0); call.results];
        for calls in 1..=self.settings.warmup.saturating_add(self.settings.iterations) {
            entry.call(&mut *store, &call.arguments, &mut results)?;
            if calls == self.settings.warmup {
                self.probe.feed().inspect(|feed| feed.add(&event::notice(event::WARMUP_ENDED, 0)));
                self.start_measuring(store)?;
            }
            self.shared.calls_returned.store(calls, Ordering::Relaxed);
        }
        Ok(results.iter().map(show_value).collect())
    }
}

fn add_hook(linker: &mut Linker<Host>, feed: Arc<Feed>) -> wasmtime::Result<()> {
    let attached = AtomicBool::new(false);
    linker.func_wrap(HOOK_MODULE, HOOK_NAME, move |mut caller: Caller<Host>| {
        if !attached.swap(true, Ordering::Relaxed) {
            let log = caller.get_export(MEMORY_EXPORT).and_then(|export| export.into_memory());
            // SAFETY: this is the log memory. It cannot grow, so it does not move, and `Attachment` detaches
            // the feed before the store is dropped.
            unsafe { feed.attach(log.context("the module has no event log")?.data_ptr(&caller)) };
        }
        feed.flush();
        Ok(())
    })?;
    Ok(())
}

fn cannot_start(host: &Host, error: &wasmtime::Error) -> anyhow::Error {
    match host.limit.refused {
        Some(bytes) => anyhow!("the module starts with {} of memory; raise --max-memory", ByteSize(bytes)),
        None => anyhow!("the module cannot be started: {error:#}"),
    }
}

fn outcome_of(error: &wasmtime::Error) -> Outcome {
    if let Some(&I32Exit(status)) = error.downcast_ref() {
        return Outcome { ending: Ending { status, ..Ending::of_kind(EndingKind::Exited) }, ..Outcome::default() };
    }
    let detail = match error.is::<ThrownException>() {
        true => "an exception was not caught".to_owned(),
        false => error.root_cause().to_string().trim_start_matches("wasm trap: ").to_owned(),
    };
    let frames = error.downcast_ref::<WasmBacktrace>().map_or(&[][..], WasmBacktrace::frames).iter();
    let trap_frames = frames.map(|frame| WasmFrame {
        function: frame.func_index(),
        offset: frame.module_offset().map(|offset| offset as u32),
    });
    let ending = Ending { detail, ..Ending::of_kind(EndingKind::Trapped) };
    Outcome { ending, trap_frames: trap_frames.collect(), ..Outcome::default() }
}
