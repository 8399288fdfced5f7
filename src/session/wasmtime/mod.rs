//! Runs a module under our own wasmtime: as it is, for its allocations, or for its CPU time.

mod allocations;
mod cpu;
mod fuel;
mod held_console;
mod outcome;
mod quick_run;
mod test_program;

use std::sync::Arc;

use anyhow::{Result, ensure};
use regex::Regex;

use crate::hosts::wasmtime::{self as host, Compiled, GuestSettings, Measurement, Mode, Outcome};
use crate::hosts::{Console, Stream};
use crate::instrument::Preparation;
use crate::module::Original;
use crate::profile::{Names, Profile, Run};

#[derive(Clone, Debug)]
pub struct Settings {
    pub guest: GuestSettings,
    pub preparation: Preparation,
    pub names: Names,
    /// For each of these, the most that is live below the functions that it finds is recorded.
    pub patterns: Vec<Regex>,
    counts_fuel: bool,
}

impl Settings {
    pub fn new(guest: GuestSettings, preparation: Preparation, names: Names) -> Self {
        Self {
            guest,
            preparation,
            names,
            patterns: Vec::new(),
            counts_fuel: false,
        }
    }

    /// Has instructions counted, in a second run that reads the same input.
    pub fn count_fuel(&mut self) {
        self.counts_fuel = true;
        self.guest.stdin.get_or_insert_default();
    }

    /// Has the memory scanned for leaks when the run ends.
    pub fn scan_for_leaks(&mut self) {
        self.preparation.options.watches_leaks = true;
    }

    /// Lets the guest be paused. Its memory is then scanned, and at the end too, if its allocator
    /// allows that.
    pub fn allow_pausing(&mut self) {
        self.preparation.options.watches_leaks_if_able = true;
    }
}

/// What a run gave.
pub struct Finished<T> {
    pub result: T,
    /// What the entry point last returned, for people.
    pub returned: Vec<String>,
}

pub struct Session<'a> {
    module: Arc<Original>,
    settings: &'a Settings,
    console: Arc<dyn Console>,
    /// Whether this is a try on quickly compiled code, which fails if that does not suit the guest.
    is_quick_run: bool,
}

impl<'a> Session<'a> {
    /// Refuses what can be refused without compiling anything.
    pub fn new(
        module: &Arc<Original>,
        settings: &'a Settings,
        console: Arc<dyn Console>,
    ) -> Result<Self> {
        host::refuse_threads(module, &settings.guest)?;
        if !module.wasm().is_component() {
            host::check_entry(&settings.guest, module.layout())?;
            ensure!(
                settings.preparation.only.is_none(),
                "--only chooses among the modules of a component or a command, and this is a single \
                 module; leave it out"
            );
        }
        Ok(Self {
            module: Arc::clone(module),
            settings,
            console,
            is_quick_run: false,
        })
    }

    /// Runs the module as it is.
    pub fn run_plain(&self) -> Result<Finished<Run>> {
        let compiled = self.compile(Mode::Plain)?;
        let outcome = self.run(&compiled, Measurement::None, &mut || self.show_running())?;
        let run = self.describe(&outcome, &compiled)?;
        Ok(Finished {
            result: run,
            returned: outcome.returned,
        })
    }

    fn compile(&self, mode: Mode) -> Result<Compiled> {
        host::compile(
            &self.module,
            mode,
            &self.settings.preparation,
            &*self.console,
        )
    }

    fn run(
        &self,
        compiled: &Compiled,
        measurement: Measurement,
        on_tick: &mut dyn FnMut(),
    ) -> Result<Outcome> {
        let outcome = host::run(
            &compiled.code,
            &self.settings.guest,
            &self.console,
            measurement,
            on_tick,
        )?;
        if self.is_quick_run {
            quick_run::ensure_suited(&outcome)?;
        }
        for answer in &outcome.traffic.answers {
            // The figures are of use even if nobody reads this.
            _ = self
                .console
                .write(Stream::Stderr, format!("{answer}\n").as_bytes());
        }
        Ok(outcome)
    }

    /// The same module, run in another way.
    fn with<'b>(&self, settings: &'b Settings, console: Arc<dyn Console>) -> Session<'b> {
        Session {
            module: Arc::clone(&self.module),
            settings,
            console,
            is_quick_run: self.is_quick_run,
        }
    }

    fn show_running(&self) {
        self.console.progress(&|| "Running".to_owned());
    }

    /// Lets go of the guest's memory, and then adds what takes a second run.
    fn finish(&self, mut profile: Profile, outcome: Outcome) -> Result<Finished<Profile>> {
        drop(outcome.halted);
        if self.settings.counts_fuel {
            self.count_fuel(&mut profile)?;
        }
        Ok(Finished {
            result: profile,
            returned: outcome.returned,
        })
    }
}
