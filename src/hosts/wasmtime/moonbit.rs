//! The imports that MoonBit's core library expects: printing, arguments, environment, clocks and exit.
//!
//! Strings cross as references to host objects, one UTF-16 code unit at a time.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Instant, SystemTime};

use wasmtime::error::Context;
use wasmtime::{Caller, ExternRef, Linker, Result, Rooted, format_err};
use wasmtime_wasi::I32Exit;

use super::host::Host;
use super::{Console, GuestSettings, Stream};

const FS: &str = "__moonbit_fs_unstable";
const TIME: &str = "__moonbit_time_unstable";
const END_OF_STRING: i32 = -1;
const END_OF_ARRAY: &str = "ffi_end_of_/string_array";
const LONGEST_UNPRINTED_LINE: usize = 4096;

type Handle = Option<Rooted<ExternRef>>;
type Guest<'a> = Caller<'a, Host>;
type Text = VecDeque<u16>;
type Texts = VecDeque<String>;

pub struct MoonBit {
    console: Arc<dyn Console>,
    line: Vec<u16>,
    arguments: Vec<String>,
    environment: Vec<(String, String)>,
}

impl MoonBit {
    pub fn new(settings: &GuestSettings, console: Arc<dyn Console>) -> Self {
        let (arguments, environment) = (settings.arguments.clone(), settings.environment.clone());
        Self {
            console,
            line: Vec::new(),
            arguments,
            environment,
        }
    }

    fn print(&mut self, unit: u16) {
        self.line.push(unit);
        let starts_a_pair = (0xd800..0xdc00).contains(&unit);
        if unit == u16::from(b'\n') || self.line.len() >= LONGEST_UNPRINTED_LINE && !starts_a_pair {
            self.flush();
        }
    }

    pub fn flush(&mut self) {
        if !self.line.is_empty() {
            // The guest has no way to learn that printing failed.
            _ = self.console.write(
                Stream::Stdout,
                String::from_utf16_lossy(&self.line).as_bytes(),
            );
            self.line.clear();
        }
    }

    fn variable(&self, name: &str) -> Option<String> {
        self.environment
            .iter()
            .find(|variable| variable.0 == name)
            .map(|variable| variable.1.clone())
    }

    fn set_variable(&mut self, name: String, value: Option<String>) {
        self.environment.retain(|variable| variable.0 != name);
        self.environment.extend(value.map(|value| (name, value)));
    }
}

fn give<T: Send + Sync + 'static>(guest: &mut Guest, object: T) -> Result<Handle> {
    Ok(Some(ExternRef::new(guest, object)?))
}

fn give_text(guest: &mut Guest, text: &str) -> Result<Handle> {
    give(guest, text.encode_utf16().collect::<Text>())
}

fn object<'a, T: 'static>(guest: &'a mut Guest, handle: Handle) -> Result<&'a mut T> {
    let data = handle
        .context("the host was passed a null reference")?
        .data_mut(guest)?;
    data.and_then(|data| data.downcast_mut())
        .context("the host was passed a reference of the wrong kind")
}

fn text(guest: &mut Guest, handle: Handle) -> Result<String> {
    Ok(String::from_utf16_lossy(
        object::<Text>(guest, handle)?.make_contiguous(),
    ))
}

/// A reader is a copy that is used up as it is read.
fn begin_reading<T: Clone + Send + Sync + 'static>(
    mut guest: Guest,
    handle: Handle,
) -> Result<Handle> {
    let copy = object::<T>(&mut guest, handle)?.clone();
    give(&mut guest, copy)
}

pub fn add_to_linker(linker: &mut Linker<Host>) -> Result<()> {
    linker
        .func_wrap("spectest", "print_char", |mut guest: Guest, unit: i32| {
            guest.data_mut().moonbit.print(unit as u16)
        })?
        .func_wrap(
            "__moonbit_sys_unstable",
            "exit",
            |status: i32| -> Result<()> { Err(I32Exit(status).into()) },
        )?
        .func_wrap("exception", "throw", || -> Result<()> {
            Err(format_err!("the guest panicked"))
        })?;
    add_clocks(linker)?;
    add_strings(linker)?;
    add_environment(linker)
}

fn add_clocks(linker: &mut Linker<Host>) -> Result<()> {
    linker
        .func_wrap(TIME, "now", || {
            SystemTime::UNIX_EPOCH
                .elapsed()
                .unwrap_or_default()
                .as_millis() as i64
        })?
        .func_wrap(TIME, "instant_now", |mut guest: Guest| {
            give(&mut guest, Instant::now())
        })?
        .func_wrap(
            TIME,
            "instant_elapsed_as_secs_f64",
            |mut guest: Guest, start: Handle| {
                Ok(object::<Instant>(&mut guest, start)?
                    .elapsed()
                    .as_secs_f64())
            },
        )?;
    Ok(())
}

fn add_strings(linker: &mut Linker<Host>) -> Result<()> {
    linker
        .func_wrap(FS, "begin_create_string", |mut guest: Guest| {
            give(&mut guest, Text::new())
        })?
        .func_wrap(
            FS,
            "string_append_char",
            |mut guest: Guest, string: Handle, unit: i32| {
                object::<Text>(&mut guest, string).map(|text| text.push_back(unit as u16))
            },
        )?
        .func_wrap(FS, "finish_create_string", |string: Handle| string)?
        .func_wrap(FS, "begin_read_string", begin_reading::<Text>)?
        .func_wrap(
            FS,
            "string_read_char",
            |mut guest: Guest, reader: Handle| {
                Ok(object::<Text>(&mut guest, reader)?
                    .pop_front()
                    .map_or(END_OF_STRING, i32::from))
            },
        )?
        .func_wrap(FS, "finish_read_string", |_: Handle| {})?
        .func_wrap(FS, "begin_read_string_array", begin_reading::<Texts>)?
        .func_wrap(
            FS,
            "string_array_read_string",
            |mut guest: Guest, reader: Handle| {
                let next = object::<Texts>(&mut guest, reader)?.pop_front();
                give_text(&mut guest, next.as_deref().unwrap_or(END_OF_ARRAY))
            },
        )?
        .func_wrap(FS, "finish_read_string_array", |_: Handle| {})?;
    Ok(())
}

fn add_environment(linker: &mut Linker<Host>) -> Result<()> {
    linker
        .func_wrap(FS, "args_get", |mut guest: Guest| {
            let arguments = Texts::from(guest.data().moonbit.arguments.clone());
            give(&mut guest, arguments)
        })?
        // The real folder would make the figures depend on where the run was made.
        .func_wrap(FS, "current_dir", |mut guest: Guest| {
            give_text(&mut guest, ".")
        })?
        .func_wrap(FS, "get_env_var", |mut guest: Guest, name: Handle| {
            let name = text(&mut guest, name)?;
            let value = guest.data().moonbit.variable(&name).unwrap_or_default();
            give_text(&mut guest, &value)
        })?
        .func_wrap(
            FS,
            "get_env_var_exists",
            |mut guest: Guest, name: Handle| {
                let name = text(&mut guest, name)?;
                Ok(i32::from(guest.data().moonbit.variable(&name).is_some()))
            },
        )?
        .func_wrap(FS, "get_env_vars", |mut guest: Guest| {
            let pairs = guest.data().moonbit.environment.iter().cloned();
            let names_and_values: Texts = pairs.flat_map(<[String; 2]>::from).collect();
            give(&mut guest, names_and_values)
        })?
        .func_wrap(
            FS,
            "set_env_var",
            |mut guest: Guest, name: Handle, value: Handle| {
                let (name, value) = (text(&mut guest, name)?, text(&mut guest, value)?);
                guest.data_mut().moonbit.set_variable(name, Some(value));
                Ok(())
            },
        )?
        .func_wrap(FS, "unset_env_var", |mut guest: Guest, name: Handle| {
            let name = text(&mut guest, name)?;
            guest.data_mut().moonbit.set_variable(name, None);
            Ok(())
        })?;
    Ok(())
}
