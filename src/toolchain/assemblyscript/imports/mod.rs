//! The functions that AssemblyScript's standard library imports from `env`.
//!
//! Each does what the glue from `asc --bindings` does under Node. Those that work on JavaScript's
//! own objects are left out: `Reflect`, `Object`, `String` and `document`.

mod console;
mod crypto;
mod math;
mod strings;

use rand::RngExt;
use wasmtime::{Caller, Linker, Result, bail};
use wasmtime_wasi::I32Exit;

use crate::toolchain::interface::{
    AllocatingImport, ImportHost, ImportName, elapsed_millis, unix_millis,
};
pub use math::constant;
use strings::string;

const ENV: &str = "env";
/// The most characters that an error takes from each of the guest's strings.
const LONGEST_ABORT_TEXT: usize = 32 << 10;

pub const RANDOM_BYTES: AllocatingImport = AllocatingImport {
    import: ImportName {
        module: ENV,
        name: "crypto.getRandomValuesN",
    },
    export: crypto::NEW_EXPORT,
};

/// Defines every import of the runtime that memprofile provides.
pub fn add_to_linker<T: ImportHost>(linker: &mut Linker<T>) -> Result<()> {
    linker
        .func_wrap(ENV, "abort", abort::<T>)?
        .func_wrap(
            ENV,
            "trace",
            |guest: Caller<T>, message: u32, count: u32, a: f64, b: f64, c: f64, d: f64, e: f64| {
                trace(guest, message, count, [a, b, c, d, e]);
            },
        )?
        .func_wrap(ENV, "seed", random::<T>)?
        .func_wrap(ENV, "Math.random", random::<T>)?
        .func_wrap(ENV, "Date.now", unix_millis)?
        .func_wrap(ENV, "performance.now", elapsed_millis)?
        .func_wrap(ENV, RANDOM_BYTES.import.name, crypto::random_bytes::<T>)?
        .func_wrap(ENV, "process.exit", exit)?;
    console::add_to_linker(linker, ENV)?;
    math::add_to_linker(linker, ENV)
}

fn abort<T>(mut guest: Caller<T>, message: u32, file: u32, line: u32, column: u32) -> Result<()> {
    let [file, message]: [String; 2] = [file, message].map(|address| {
        let text = string(&mut guest, address);
        text.chars().take(LONGEST_ABORT_TEXT).collect()
    });
    bail!("it aborted at {file}:{line}:{column}: {message}")
}

/// Prints a message and the first `count` of the numbers.
fn trace<T: ImportHost>(mut guest: Caller<T>, message: u32, count: u32, numbers: [f64; 5]) {
    let shown: Vec<_> = numbers
        .iter()
        .take(count as usize)
        .map(f64::to_string)
        .collect();
    let message = string(&mut guest, message);
    let line = format!("trace: {message} {}", shown.join(", "));
    let printer = &guest.data_mut().process().printer;
    printer.stderr(&format!("{}\n", line.trim_end()));
}

/// A number from 0 up to 1, which follows from the seed of the run.
fn random<T: ImportHost>(mut guest: Caller<T>) -> f64 {
    guest.data_mut().process().random.random()
}

fn exit(status: i32) -> Result<()> {
    Err(I32Exit(status).into())
}
