//! Starts a core module and calls one of its exports.

use std::sync::Arc;

use anyhow::{Context, Result};
use wasmtime::{ExternType, Func, Instance, Linker, Module, Store, Val, format_err};

use super::{EntryPoint, INITIALIZE, core_values, no_such_export, typed_arguments};
use crate::hosts::wasmtime::imports;
use crate::hosts::wasmtime::log::{LogForwarder, add_core_hook};
use crate::hosts::wasmtime::settings::GuestSettings;
use crate::hosts::wasmtime::store::StoreData;
use crate::module::Layout;

/// The entry point of a WASI command.
const START: &str = "_start";
/// The linker's function that runs the static constructors.
const CONSTRUCTORS: &str = "__wasm_call_ctors";

fn entry_name(settings: &GuestSettings) -> &str {
    match &settings.invocation {
        Some(invocation) => &invocation.name,
        None => START,
    }
}

/// Refuses a core module that lacks the entry point, before any time is spent on compiling it.
pub fn check_entry(settings: &GuestSettings, layout: &Layout) -> Result<()> {
    let name = entry_name(settings);
    if layout.export(name).is_some() {
        return Ok(());
    }
    let exports = layout.exported_functions.iter().map(|export| export.name);
    Err(no_such_export(name, exports.collect()))
}

pub struct CoreEntry {
    module: Module,
    linker: Linker<StoreData>,
    name: String,
    arguments: Vec<Val>,
    /// A slot for each result, which every call overwrites.
    results: Vec<Val>,
    /// Present once the guest has been instantiated.
    function: Option<Func>,
}

impl CoreEntry {
    pub fn new(
        module: &Module,
        settings: &GuestSettings,
        log: Option<&Arc<LogForwarder>>,
    ) -> Result<Self> {
        let name = entry_name(settings);
        let export = module.get_export(name);
        let ty = export
            .as_ref()
            .and_then(ExternType::func)
            .context("no entry point")?;
        let arguments = core_values::parse_arguments(typed_arguments(settings), name, ty)?;

        let mut linker = imports::core_module::linker(module.engine())?;
        if let Some(log) = log {
            add_core_hook(&mut linker, Arc::clone(log))?;
        }
        Ok(Self {
            module: module.clone(),
            linker,
            name: name.to_owned(),
            arguments,
            results: vec![Val::I32(0); ty.results().len()],
            function: None,
        })
    }

    /// The export that must run before the entry point. There is none if the user has asked to call
    /// that very export.
    fn initializer(&self, instance: Instance, store: &mut Store<StoreData>) -> Option<Func> {
        if self.name == INITIALIZE {
            return None;
        }
        if let Some(initialize) = instance.get_func(&mut *store, INITIALIZE) {
            return Some(initialize);
        }
        // A command runs its own constructors. Otherwise Emscripten leaves them to its glue.
        let is_command = self.module.get_export(START).is_some();
        if is_command || self.name == CONSTRUCTORS {
            return None;
        }
        instance.get_func(store, CONSTRUCTORS)
    }
}

impl EntryPoint for CoreEntry {
    fn start(&mut self, store: &mut Store<StoreData>) -> wasmtime::Result<()> {
        let imports = imports::core_module::resolve(&self.linker, store, &self.module)?;
        let instance = Instance::new(&mut *store, &self.module, &imports)?;
        self.function = instance.get_func(&mut *store, &self.name);
        if let Some(initializer) = self.initializer(instance, store) {
            initializer.call(store, &[], &mut [])?;
        }
        Ok(())
    }

    fn call(&mut self, store: &mut Store<StoreData>) -> wasmtime::Result<()> {
        let function = self.function.ok_or_else(|| format_err!("no entry point"))?;
        function.call(store, &self.arguments, &mut self.results)
    }

    fn results(&self) -> Vec<String> {
        self.results.iter().map(core_values::to_text).collect()
    }
}
