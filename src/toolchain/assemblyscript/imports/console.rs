//! JavaScript's `console`, which prints each message to the stream that Node does.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use rustc_hash::FxHashMap;
use wasmtime::{Caller, Linker, Result};

use super::strings::string;
use crate::sync::lock;
use crate::toolchain::interface::ImportHost;

/// Defines the functions of `console` as imports from `module`.
pub fn add_to_linker<T: ImportHost>(linker: &mut Linker<T>, module: &str) -> Result<()> {
    linker
        .func_wrap(module, "console.log", log::<T>)?
        .func_wrap(module, "console.debug", log::<T>)?
        .func_wrap(module, "console.info", log::<T>)?
        .func_wrap(module, "console.warn", error::<T>)?
        .func_wrap(module, "console.error", error::<T>)?
        .func_wrap(module, "console.assert", assert::<T>)?;

    let timers = Arc::new(Mutex::new(Timers::default()));
    let methods: [(&str, TimerMethod); 3] = [
        ("console.time", Timers::start),
        ("console.timeLog", Timers::read),
        ("console.timeEnd", Timers::end),
    ];
    for (name, method) in methods {
        let timers = Arc::clone(&timers);
        linker.func_wrap(module, name, move |mut guest: Caller<T>, label: u32| {
            let label = string(&mut guest, label);
            match method(&mut lock(&timers), &label) {
                TimerOutput::Nothing => {}
                TimerOutput::Reading(line) => print_line(&mut guest, &line),
                TimerOutput::Warning(line) => print_error_line(&mut guest, &line),
            }
        })?;
    }
    Ok(())
}

fn log<T: ImportHost>(mut guest: Caller<T>, message: u32) {
    let message = string(&mut guest, message);
    print_line(&mut guest, &message);
}

fn error<T: ImportHost>(mut guest: Caller<T>, message: u32) {
    let message = string(&mut guest, message);
    print_error_line(&mut guest, &message);
}

/// A failed assertion is only printed, and the guest goes on.
fn assert<T: ImportHost>(mut guest: Caller<T>, condition: u32, message: u32) {
    if condition == 0 {
        let message = string(&mut guest, message);
        print_error_line(&mut guest, &format!("Assertion failed: {message}"));
    }
}

fn print_line<T: ImportHost>(guest: &mut Caller<T>, line: &str) {
    let printer = &guest.data_mut().process().printer;
    printer.stdout(&format!("{line}\n"));
}

fn print_error_line<T: ImportHost>(guest: &mut Caller<T>, line: &str) {
    let printer = &guest.data_mut().process().printer;
    printer.stderr(&format!("{line}\n"));
}

/// When each running timer was started, by its label.
#[derive(Default)]
struct Timers(FxHashMap<String, Instant>);

type TimerMethod = fn(&mut Timers, &str) -> TimerOutput;

enum TimerOutput {
    Nothing,
    Reading(String),
    Warning(String),
}

impl Timers {
    fn start(&mut self, label: &str) -> TimerOutput {
        if self.0.contains_key(label) {
            return TimerOutput::Warning(format!(
                "Warning: the timer '{label}' is running already"
            ));
        }
        self.0.insert(label.to_owned(), Instant::now());
        TimerOutput::Nothing
    }

    fn read(&mut self, label: &str) -> TimerOutput {
        let Some(started) = self.0.get(label) else {
            return TimerOutput::Warning(format!("Warning: there is no timer '{label}'"));
        };
        let millis = started.elapsed().as_secs_f64() * 1000.0;
        TimerOutput::Reading(format!("{label}: {millis:.3}ms"))
    }

    fn end(&mut self, label: &str) -> TimerOutput {
        let output = self.read(label);
        self.0.remove(label);
        output
    }
}
