//! The functions that AssemblyScript's runtime imports from `env`.

use rand::RngExt;
use wasmtime::{Caller, Linker, Result, bail};

use crate::toolchain::interface::{ImportHost, elapsed_millis, exported_memory, unix_millis};

const ENV: &str = "env";
const LONGEST_MESSAGE_BYTES: usize = 64 << 10;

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
        .func_wrap(ENV, "seed", seed::<T>)?
        .func_wrap(ENV, "Date.now", unix_millis)?
        .func_wrap(ENV, "performance.now", elapsed_millis)?
        .func_wrap(ENV, "console.log", console_log::<T>)?
        .func_wrap(ENV, "console.error", console_error::<T>)?;
    Ok(())
}

fn abort<T>(mut guest: Caller<T>, message: u32, file: u32, line: u32, column: u32) -> Result<()> {
    let file = string(&mut guest, file);
    let message = string(&mut guest, message);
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

fn seed<T: ImportHost>(mut guest: Caller<T>) -> f64 {
    guest.data_mut().process().random.random()
}

fn console_log<T: ImportHost>(mut guest: Caller<T>, message: u32) {
    let line = string(&mut guest, message) + "\n";
    guest.data_mut().process().printer.stdout(&line);
}

fn console_error<T: ImportHost>(mut guest: Caller<T>, message: u32) {
    let line = string(&mut guest, message) + "\n";
    guest.data_mut().process().printer.stderr(&line);
}

/// Reads a string out of the guest's memory. Empty if there is none at the address.
fn string<T>(guest: &mut Caller<T>, address: u32) -> String {
    let Ok(memory) = exported_memory(guest) else {
        return String::new();
    };
    decode_string(memory.data(&*guest), address).unwrap_or_default()
}

/// A string is UTF-16, with its length in bytes in the word before it.
fn decode_string(memory: &[u8], address: u32) -> Option<String> {
    let from_length = memory.get(address.checked_sub(4)? as usize..)?;
    let (length, rest) = from_length.split_first_chunk()?;
    let length = (u32::from_le_bytes(*length) as usize).min(LONGEST_MESSAGE_BYTES);
    let (text, _) = encoding_rs::UTF_16LE.decode_without_bom_handling(rest.get(..length)?);
    Some(text.into_owned())
}
