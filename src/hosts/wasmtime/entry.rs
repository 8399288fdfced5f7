//! Which export is called, and with what.

use std::str::FromStr;

use anyhow::{Context, Error, Result, anyhow, ensure};
use wasmtime::Store;

use super::GuestSettings;
use super::host::Host;
use crate::module::Layout;

pub const START: &str = "_start";
pub const INITIALIZE: &str = "_initialize";
const EXPORTS_TO_LIST: usize = 30;

/// A call as the user typed it: `NAME` or `NAME(1, 2)`.
#[derive(Clone, Debug)]
pub struct Invocation {
    pub(super) name: String,
    /// What stood between the parentheses.
    pub(super) arguments: String,
}

impl FromStr for Invocation {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (name, list) = match text.trim().split_once('(') {
            Some((name, rest)) => (
                name,
                rest.strip_suffix(')')
                    .context("the arguments must end with a )")?,
            ),
            None => (text, ""),
        };
        ensure!(!name.trim().is_empty(), "expected NAME or NAME(1, 2)");
        Ok(Self {
            name: name.trim().to_owned(),
            arguments: list.trim().to_owned(),
        })
    }
}

pub fn entry_name(settings: &GuestSettings) -> &str {
    settings
        .invocation
        .as_ref()
        .map_or(START, |invocation| &invocation.name)
}

/// Refuses a core module that lacks the entry point. This needs no compiling, so it comes first.
pub fn check_entry(settings: &GuestSettings, layout: &Layout) -> Result<()> {
    let name = entry_name(settings);
    let exports = || {
        layout
            .exported_functions
            .iter()
            .map(|export| export.0)
            .collect()
    };
    layout
        .export(name)
        .map(drop)
        .ok_or_else(|| no_such_export(name, exports()))
}

pub fn no_such_export(name: &str, mut exports: Vec<&str>) -> Error {
    exports.retain(|&export| export != INITIALIZE);
    exports.sort_by_key(|export| export.starts_with("__"));
    if exports.is_empty() {
        return anyhow!(
            "the module exports no function to call; build it as a program, or export one"
        );
    }
    let more = if exports.len() > EXPORTS_TO_LIST {
        ", ..."
    } else {
        ""
    };
    exports.truncate(EXPORTS_TO_LIST);
    anyhow!(
        "the module does not export {name}; choose a function with --invoke 'NAME(ARGS)': {}{more}",
        exports.join(", ")
    )
}

/// A call whose arguments fit, ready to be made.
pub trait Entry {
    /// Instantiates and initialises the guest.
    fn start(&mut self, store: &mut Store<Host>) -> wasmtime::Result<()>;

    fn call(&mut self, store: &mut Store<Host>) -> wasmtime::Result<()>;

    /// What the last call returned, for people.
    fn results(&self) -> Vec<String>;
}
