//! The entry point: which exports are called, and with what.

mod component;
mod core_module;
mod core_values;

use std::sync::Arc;

use anyhow::{Error, Result, anyhow};
use wasmtime::Store;

use super::compile::{Artifact, Code};
use super::log::LogForwarder;
use super::settings::GuestSettings;
use super::store::StoreData;
use component::ComponentEntry;
use core_module::CoreEntry;
pub use core_module::check_entry;

/// The export with which a WASI library sets itself up.
const INITIALIZE: &str = "_initialize";
const MOST_EXPORTS_LISTED: usize = 30;

/// A round of calls, each of an export with arguments that fit it.
pub trait EntryPoint {
    /// Instantiates and initialises the guest. It must come before any call.
    fn start(&mut self, store: &mut Store<StoreData>) -> wasmtime::Result<()>;

    /// Makes all the calls, in order.
    fn call(&mut self, store: &mut Store<StoreData>) -> wasmtime::Result<()>;

    /// What the last round returned, for people.
    fn results(&self) -> Vec<String>;

    /// Whether a guest that is run as a command can be sent requests instead.
    fn is_also_handler(&self) -> bool {
        false
    }
}

/// Finds the entry point and converts its arguments. None of the guest's code runs yet.
pub fn prepare_call(
    code: &Code,
    settings: &GuestSettings,
    log: Option<&Arc<LogForwarder>>,
) -> Result<Box<dyn EntryPoint>> {
    Ok(match code.artifact() {
        Artifact::Module(module) => Box::new(CoreEntry::new(module, settings, log)?),
        Artifact::Component(component) => Box::new(ComponentEntry::new(component, settings)?),
    })
}

/// The error for an entry point that is missing, which lists the exports to choose from.
fn no_such_export(name: &str, mut exports: Vec<&str>) -> Error {
    exports.retain(|&export| export != INITIALIZE);
    if exports.is_empty() {
        return anyhow!(
            "the module exports no function to call; build it as a program, or export one"
        );
    }
    // The toolchain's own exports come last.
    exports.sort_by_key(|export| export.starts_with("__"));
    if exports.len() > MOST_EXPORTS_LISTED {
        exports.truncate(MOST_EXPORTS_LISTED);
        exports.push("...");
    }
    anyhow!(
        "the module does not export {name}; choose a function with --invoke 'NAME(ARGS)': {}",
        exports.join(", ")
    )
}
