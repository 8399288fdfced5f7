//! The guest's own thread: makes the store, instantiates the module and calls it.

use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::thread;

use anyhow::{Result, anyhow};
use bytesize::ByteSize;
use wasmtime::{Store, ThrownException, Trap, WasmBacktrace};

use super::callbacks;
use super::outcome::Outcome;
use super::status::RunStatus;
use crate::hosts::wasmtime::compile::{Code, THREAD_STACK_BYTES};
use crate::hosts::wasmtime::entry::{EntryPoint, prepare_call};
use crate::hosts::wasmtime::halted::Halted;
use crate::hosts::wasmtime::halted::StoreRelease;
use crate::hosts::wasmtime::host_memory::is_address_space_limited;
use crate::hosts::wasmtime::log::LogForwarder;
use crate::hosts::wasmtime::measurement::Measurement;
use crate::hosts::wasmtime::settings::GuestSettings;
use crate::hosts::wasmtime::store::StoreData;
use crate::hosts::{Console, Exit};
use crate::sync::lock;
use crate::wire::event;

/// About how often the live blocks are counted in a run of many calls, to find growth.
const GROWTH_COUNTS: u64 = 16;
/// More fuel than any guest can use up.
const INITIAL_FUEL: u64 = i64::MAX as u64;

/// All that the guest's thread works with.
pub struct GuestThread {
    pub code: Code,
    pub settings: GuestSettings,
    pub console: Arc<dyn Console>,
    pub measurement: Measurement,
    pub status: Arc<RunStatus>,
}

/// Makes the forwarder let go of the guest's memories, even if the thread panics.
struct DetachOnDrop<'a> {
    log: &'a LogForwarder,
}

impl Drop for DetachOnDrop<'_> {
    fn drop(&mut self) {
        self.log.detach();
    }
}

impl GuestThread {
    /// Starts the thread. It sends one outcome, and then keeps its store until `release`.
    pub fn spawn(self, outcomes: Sender<Result<Outcome>>, release: StoreRelease) -> Result<()> {
        let report_and_wait = move |outcome| {
            // Nobody listens if the supervisor has stopped waiting for the guest.
            _ = outcomes.send(outcome);
            release.wait();
        };
        thread::Builder::new()
            .name("guest".to_owned())
            .stack_size(THREAD_STACK_BYTES)
            .spawn(move || self.run(report_and_wait))?;
        Ok(())
    }

    /// The store is dropped once `report` has returned.
    fn run(self, report: impl FnOnce(Result<Outcome>)) {
        let mut store = match self.new_store() {
            Ok(store) => store,
            Err(error) => return report(Err(error)),
        };
        // Declared after the store, so that it is dropped before the memories are.
        let _detach = self.measurement.log().map(|log| DetachOnDrop { log });
        report(self.run_in(&mut store));
    }

    fn new_store(&self) -> Result<Store<StoreData>> {
        let traffic = Arc::clone(&self.status.traffic);
        let data = StoreData::new(&self.settings, &self.console, &self.measurement, traffic)?;
        let mut store = Store::new(self.code.engine(), data);
        store.limiter(|data| &mut data.limiter);
        callbacks::install(
            &mut store,
            &self.measurement,
            &self.status,
            self.settings.warmup,
        );
        self.reset_fuel(&mut store)?;
        Ok(store)
    }

    /// Starts the count of instructions from zero, if they are counted.
    fn reset_fuel(&self, store: &mut Store<StoreData>) -> wasmtime::Result<()> {
        if matches!(self.measurement, Measurement::Fuel) {
            store.set_fuel(INITIAL_FUEL)?;
        }
        Ok(())
    }

    /// Fails only if the guest cannot be started. A trap is an outcome like any other.
    fn run_in(&self, store: &mut Store<StoreData>) -> Result<Outcome> {
        let mut entry = prepare_call(&self.code, &self.settings, self.measurement.log())?;
        let mut outcome = match entry.start(store) {
            Ok(()) => self.outcome_of_calls(store, &mut *entry),
            Err(error) if comes_from_guest_code(&error) => Outcome {
                ended_at_start: true,
                ..Outcome::of_error(&error, &self.code)
            },
            Err(error) => return Err(explain_failed_start(store.data(), &error)),
        };
        if store.data().is_pipe_closed() {
            outcome.exit = Exit::CLOSED_PIPE;
            outcome.trap_frames.clear();
        }
        store.data_mut().process.flush();
        outcome.calls_returned = self.status.calls_returned();
        outcome.fuel = store.get_fuel().ok().map(|left| INITIAL_FUEL - left);
        outcome.hit_memory_limit = store.data().limiter.refused_bytes.is_some();
        Ok(outcome)
    }

    fn outcome_of_calls(
        &self,
        store: &mut Store<StoreData>,
        entry: &mut dyn EntryPoint,
    ) -> Outcome {
        let Err(error) = self.make_calls(store, entry) else {
            // The figures of a handler that fails would pass any budget, as a command's would.
            let has_failed = lock(&self.status.traffic).has_errors();
            return Outcome {
                exit: if has_failed {
                    Exit::Exited { status: 1 }
                } else {
                    Exit::Returned
                },
                returned: entry.results(),
                ..Outcome::default()
            };
        };
        let mut outcome = Outcome::of_error(&error, &self.code);
        if self.settings.runs_command()
            && let Exit::Trapped { cause } = &mut outcome.exit
        {
            if entry.is_also_handler() {
                *cause += " (it is an HTTP handler too; send it a request with --request 'GET /')";
            } else if self.status.calls_returned() > 0 {
                *cause +=
                    " (many programs allow one call of _start; repeat an export with --invoke)";
            }
        }
        outcome
    }

    /// Makes the calls of the warm-up, and then the measured ones.
    fn make_calls(
        &self,
        store: &mut Store<StoreData>,
        entry: &mut dyn EntryPoint,
    ) -> wasmtime::Result<()> {
        let warmup = self.settings.warmup;
        self.count_live_blocks_if_due(0);
        for calls in 1..=warmup.saturating_add(self.settings.iterations) {
            entry.call(store)?;
            if calls == warmup {
                self.log_notice(event::WARMUP_ENDED, 0);
                self.reset_fuel(store)?;
            }
            self.count_live_blocks_if_due(calls);
            self.status.set_calls_returned(calls);
        }
        Ok(())
    }

    /// In a run of several calls, has the recorder count the live blocks before the first measured
    /// call, after the last, and at even steps between. `calls` includes the warm-up.
    fn count_live_blocks_if_due(&self, calls: u64) {
        let GuestSettings {
            warmup, iterations, ..
        } = self.settings;
        let has_several_calls = warmup > 0 || iterations > 1;
        if !has_several_calls || calls < warmup {
            return;
        }
        let measured_calls = calls - warmup;
        let step = iterations.div_ceil(GROWTH_COUNTS);
        if measured_calls.is_multiple_of(step) || measured_calls == iterations {
            self.log_notice(event::CALLS_MADE, measured_calls);
        }
    }

    /// Each such notice is about what is live, so any garbage is found first.
    fn log_notice(&self, kind: u32, value: u64) {
        if let Some(log) = self.measurement.log() {
            log.collect_garbage(&Halted::on_guests_thread());
            log.add_notice(kind, value);
        }
    }
}

/// Whether the guest trapped, threw or exited, as opposed to not being instantiated at all.
fn comes_from_guest_code(error: &wasmtime::Error) -> bool {
    error.is::<WasmBacktrace>() || error.is::<Trap>() || error.is::<ThrownException>()
}

fn explain_failed_start(data: &StoreData, error: &wasmtime::Error) -> anyhow::Error {
    match data.limiter.refused_bytes {
        Some(bytes) => anyhow!(
            "the module starts with {} of memory; raise --max-memory",
            ByteSize(bytes)
        ),
        None if is_address_space_limited() => anyhow!(
            "the module cannot be started: {error:#}; each of its memories reserves 4 GiB of \
             address space, so raise ulimit -v"
        ),
        None => anyhow!("the module cannot be started: {error:#}"),
    }
}
