//! The functions that AssemblyScript's and Emscripten's runtimes import from `env`.

use std::sync::LazyLock;
use std::time::{Instant, SystemTime};

use rand::RngExt;
use wasmtime::{Caller, Linker, Memory, Result, bail, format_err};

use super::Stream;
use super::host::Host;

const ENV: &str = "env";
const LONGEST_MESSAGE_BYTES: usize = 64 << 10;

type Guest<'a> = Caller<'a, Host>;

static STARTED: LazyLock<Instant> = LazyLock::new(Instant::now);

pub fn add_to_linker(linker: &mut Linker<Host>) -> Result<()> {
    let date = || {
        SystemTime::UNIX_EPOCH
            .elapsed()
            .unwrap_or_default()
            .as_millis() as f64
    };
    let elapsed = || STARTED.elapsed().as_secs_f64() * 1000.0;
    linker
        .func_wrap(
            ENV,
            "abort",
            |mut guest: Guest, message: u32, file: u32, line: u32, column: u32| -> Result<()> {
                bail!(
                    "it aborted at {}:{line}:{column}: {}",
                    string(&mut guest, file),
                    string(&mut guest, message)
                )
            },
        )?
        .func_wrap(
            ENV,
            "trace",
            |mut guest: Guest, message: u32, count: u32, a: f64, b: f64, c: f64, d: f64, e: f64| {
                let numbers: Vec<_> = [a, b, c, d, e]
                    .iter()
                    .take(count as usize)
                    .map(f64::to_string)
                    .collect();
                let line = format!(
                    "trace: {} {}",
                    string(&mut guest, message),
                    numbers.join(", ")
                );
                print(&guest, Stream::Stderr, line.trim_end());
            },
        )?
        .func_wrap(ENV, "seed", |mut guest: Guest| {
            guest.data_mut().random.random::<f64>()
        })?
        .func_wrap(ENV, "Date.now", date)?
        .func_wrap(ENV, "performance.now", elapsed)?
        .func_wrap(ENV, "emscripten_date_now", date)?
        .func_wrap(ENV, "emscripten_get_now", elapsed)?
        .func_wrap(ENV, "emscripten_notify_memory_growth", |_: u32| {})?
        .func_wrap(
            ENV,
            "emscripten_resize_heap",
            |mut guest: Guest, wanted: u32| {
                let memory = memory(&mut guest)?;
                let missing = u64::from(wanted)
                    .saturating_sub(memory.data_size(&guest) as u64)
                    .div_ceil(memory.page_size(&guest));
                Ok(i32::from(memory.grow(&mut guest, missing).is_ok()))
            },
        )?;
    for (name, stream) in [
        ("console.log", Stream::Stdout),
        ("console.error", Stream::Stderr),
    ] {
        linker.func_wrap(ENV, name, move |mut guest: Guest, message: u32| {
            let line = string(&mut guest, message);
            print(&guest, stream, &line);
        })?;
    }
    Ok(())
}

fn memory(guest: &mut Guest) -> Result<Memory> {
    guest
        .get_export("memory")
        .and_then(|export| export.into_memory())
        .ok_or_else(|| format_err!("it exports no memory"))
}

fn print(guest: &Guest, stream: Stream, line: &str) {
    // The guest has no way to learn that printing failed.
    _ = guest
        .data()
        .console
        .write(stream, format!("{line}\n").as_bytes());
}

/// An AssemblyScript string is UTF-16, with its length in bytes in the word before it. Empty if there is none.
fn string(guest: &mut Guest, address: u32) -> String {
    let read = |data: &[u8]| {
        let (length, text) = data
            .get(address.checked_sub(4)? as usize..)?
            .split_first_chunk()?;
        let text = text.get(..(u32::from_le_bytes(*length) as usize).min(LONGEST_MESSAGE_BYTES))?;
        Some(
            encoding_rs::UTF_16LE
                .decode_without_bom_handling(text)
                .0
                .into_owned(),
        )
    };
    memory(guest)
        .ok()
        .and_then(|memory| read(memory.data(&*guest)))
        .unwrap_or_default()
}
