//! The imports that MoonBit's core library expects: printing, arguments, environment, clocks and
//! exit.
//!
//! Strings cross as references to host objects, one UTF-16 code unit at a time. To pass one, the
//! guest begins a string, appends each unit and finishes it. To receive one, it begins a reader and
//! reads until [`END_OF_STRING`]. An array of strings is read likewise, until [`END_OF_ARRAY`].

use std::collections::VecDeque;
use std::time::Instant;

use wasmtime::error::Context;
use wasmtime::{Caller, ExternRef, Linker, Result, Rooted, bail};
use wasmtime_wasi::I32Exit;

use crate::toolchain::interface::{ImportHost, unix_millis};

// The modules that the guest imports from.
const FS: &str = "__moonbit_fs_unstable";
const SYS: &str = "__moonbit_sys_unstable";
const TIME: &str = "__moonbit_time_unstable";

/// What a reader gives in place of a code unit when it has no more.
const END_OF_STRING: i32 = -1;
/// What a reader gives in place of a string when it has no more.
const END_OF_ARRAY: &str = "ffi_end_of_/string_array";

/// The guest's reference to a host object.
type Handle = Option<Rooted<ExternRef>>;
/// UTF-16 code units.
type HostString = VecDeque<u16>;
type HostArray = VecDeque<String>;

/// Defines every import of MoonBit's core library that memprofile provides.
pub fn add_to_linker<T: ImportHost>(linker: &mut Linker<T>) -> Result<()> {
    add_printing_and_exit(linker)?;
    add_clocks(linker)?;
    add_strings(linker)?;
    add_environment(linker)
}

fn add_printing_and_exit<T: ImportHost>(linker: &mut Linker<T>) -> Result<()> {
    linker
        .func_wrap("spectest", "print_char", print_char::<T>)?
        .func_wrap("exception", "throw", throw)?
        .func_wrap(SYS, "exit", exit)?;
    Ok(())
}

fn add_clocks<T: ImportHost>(linker: &mut Linker<T>) -> Result<()> {
    linker
        .func_wrap(TIME, "now", || unix_millis() as i64)?
        .func_wrap(TIME, "instant_now", instant_now::<T>)?
        .func_wrap(TIME, "instant_elapsed_as_secs_f64", seconds_since::<T>)?;
    Ok(())
}

/// A string is usable while it is being built, and a reader needs no closing, so the functions that
/// finish them have nothing to do.
fn add_strings<T: ImportHost>(linker: &mut Linker<T>) -> Result<()> {
    linker
        .func_wrap(FS, "begin_create_string", begin_string::<T>)?
        .func_wrap(FS, "string_append_char", append_char::<T>)?
        .func_wrap(FS, "finish_create_string", |string: Handle| string)?
        .func_wrap(FS, "begin_read_string", begin_read::<T, HostString>)?
        .func_wrap(FS, "string_read_char", read_char::<T>)?
        .func_wrap(FS, "finish_read_string", |_reader: Handle| {})?
        .func_wrap(FS, "begin_read_string_array", begin_read::<T, HostArray>)?
        .func_wrap(FS, "string_array_read_string", read_string::<T>)?
        .func_wrap(FS, "finish_read_string_array", |_reader: Handle| {})?;
    Ok(())
}

fn add_environment<T: ImportHost>(linker: &mut Linker<T>) -> Result<()> {
    linker
        .func_wrap(FS, "args_get", arguments::<T>)?
        .func_wrap(FS, "current_dir", current_folder::<T>)?
        .func_wrap(FS, "get_env_var", get_variable::<T>)?
        .func_wrap(FS, "get_env_var_exists", has_variable::<T>)?
        .func_wrap(FS, "get_env_vars", all_variables::<T>)?
        .func_wrap(FS, "set_env_var", set_variable::<T>)?
        .func_wrap(FS, "unset_env_var", remove_variable::<T>)?;
    Ok(())
}

fn print_char<T: ImportHost>(mut guest: Caller<T>, unit: i32) {
    guest.data_mut().process().print_code_unit(unit as u16);
}

fn throw() -> Result<()> {
    bail!("the guest panicked")
}

fn exit(status: i32) -> Result<()> {
    Err(I32Exit(status).into())
}

fn instant_now<T>(mut guest: Caller<T>) -> Result<Handle> {
    new_handle(&mut guest, Instant::now())
}

fn seconds_since<T>(mut guest: Caller<T>, start: Handle) -> Result<f64> {
    let start: &mut Instant = object_of(&mut guest, start)?;
    Ok(start.elapsed().as_secs_f64())
}

fn begin_string<T>(mut guest: Caller<T>) -> Result<Handle> {
    new_handle(&mut guest, HostString::new())
}

fn append_char<T>(mut guest: Caller<T>, string: Handle, unit: i32) -> Result<()> {
    let string: &mut HostString = object_of(&mut guest, string)?;
    string.push_back(unit as u16);
    Ok(())
}

/// Makes a reader for a string or an array. It is a copy, which is used up as it is read.
fn begin_read<T, Object>(mut guest: Caller<T>, handle: Handle) -> Result<Handle>
where
    Object: Clone + Send + Sync + 'static,
{
    let copy = object_of::<T, Object>(&mut guest, handle)?.clone();
    new_handle(&mut guest, copy)
}

fn read_char<T>(mut guest: Caller<T>, reader: Handle) -> Result<i32> {
    let unread: &mut HostString = object_of(&mut guest, reader)?;
    Ok(unread.pop_front().map_or(END_OF_STRING, i32::from))
}

fn read_string<T>(mut guest: Caller<T>, reader: Handle) -> Result<Handle> {
    let unread: &mut HostArray = object_of(&mut guest, reader)?;
    let next = unread.pop_front();
    new_string(&mut guest, next.as_deref().unwrap_or(END_OF_ARRAY))
}

fn arguments<T: ImportHost>(mut guest: Caller<T>) -> Result<Handle> {
    let arguments = HostArray::from(guest.data_mut().process().arguments.clone());
    new_handle(&mut guest, arguments)
}

/// Always `.`, since the real folder would make the figures depend on where the run was made.
fn current_folder<T>(mut guest: Caller<T>) -> Result<Handle> {
    new_string(&mut guest, ".")
}

/// The value of an environment variable, which is empty if it is not set.
fn get_variable<T: ImportHost>(mut guest: Caller<T>, name: Handle) -> Result<Handle> {
    let name = text_of(&mut guest, name)?;
    let value = guest.data_mut().process().variable(&name);
    new_string(&mut guest, &value.unwrap_or_default())
}

fn has_variable<T: ImportHost>(mut guest: Caller<T>, name: Handle) -> Result<i32> {
    let name = text_of(&mut guest, name)?;
    let value = guest.data_mut().process().variable(&name);
    Ok(i32::from(value.is_some()))
}

/// The whole environment as one array, in which each name is followed by its value.
fn all_variables<T: ImportHost>(mut guest: Caller<T>) -> Result<Handle> {
    let mut array = HostArray::new();
    for (name, value) in &guest.data_mut().process().environment {
        array.push_back(name.clone());
        array.push_back(value.clone());
    }
    new_handle(&mut guest, array)
}

fn set_variable<T: ImportHost>(mut guest: Caller<T>, name: Handle, value: Handle) -> Result<()> {
    let name = text_of(&mut guest, name)?;
    let value = text_of(&mut guest, value)?;
    guest.data_mut().process().set_variable(name, value);
    Ok(())
}

fn remove_variable<T: ImportHost>(mut guest: Caller<T>, name: Handle) -> Result<()> {
    let name = text_of(&mut guest, name)?;
    guest.data_mut().process().remove_variable(&name);
    Ok(())
}

/// Gives an object to the store, whose collector drops it once the guest has let go of it.
fn new_handle<T>(guest: &mut Caller<T>, object: impl Send + Sync + 'static) -> Result<Handle> {
    Ok(Some(ExternRef::new(guest, object)?))
}

fn new_string<T>(guest: &mut Caller<T>, text: &str) -> Result<Handle> {
    new_handle(guest, text.encode_utf16().collect::<HostString>())
}

/// The object behind a handle. Fails if the guest passed null, or an object of another type.
fn object_of<'a, T, Object: 'static>(
    guest: &'a mut Caller<T>,
    handle: Handle,
) -> Result<&'a mut Object> {
    let reference = handle.context("the host was passed a null reference")?;
    reference
        .data_mut(guest)?
        .and_then(|data| data.downcast_mut())
        .context("the host was passed a reference of the wrong kind")
}

fn text_of<T>(guest: &mut Caller<T>, string: Handle) -> Result<String> {
    let string: &mut HostString = object_of(guest, string)?;
    Ok(String::from_utf16_lossy(string.make_contiguous()))
}
