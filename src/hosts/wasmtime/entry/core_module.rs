//! Starts a core module and calls its exports.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use wasmtime::{ExternType, Func, Instance, Linker, Module, Store, Val, format_err};

use super::core_values::{self, Argument};
use super::{EntryPoint, INITIALIZE, no_such_export};
use crate::hosts::wasmtime::imports;
use crate::hosts::wasmtime::log::{LogForwarder, add_core_hook};
use crate::hosts::wasmtime::settings::{GuestSettings, Invocation};
use crate::hosts::wasmtime::store::StoreData;
use crate::hosts::wasmtime::stubs::Stubs;
use crate::module::Layout;

/// The entry point of a WASI command.
const START: &str = "_start";
/// The linker's function that runs the static constructors.
const CONSTRUCTORS: &str = "__wasm_call_ctors";

fn invocations(settings: &GuestSettings) -> Vec<Invocation> {
    if settings.invocations.is_empty() {
        return vec![Invocation {
            name: START.to_owned(),
            arguments: String::new(),
        }];
    }
    settings.invocations.clone()
}

/// Refuses a core module that lacks an entry point, before any time is spent on compiling it.
pub fn check_entry(settings: &GuestSettings, layout: &Layout) -> Result<()> {
    ensure!(
        settings.requests.is_empty(),
        "--request is for a component that exports a wasi:http handler, and this is a core module; \
         build it with --target wasm32-wasip2, or call it with --invoke"
    );
    for Invocation { name, .. } in invocations(settings) {
        if layout.export(&name).is_none() {
            let exports = layout.exported_functions.iter().map(|export| export.name);
            return Err(no_such_export(&name, exports.collect()));
        }
    }
    Ok(())
}

pub struct CoreEntry {
    module: Module,
    linker: Linker<StoreData>,
    stubs: Stubs,
    calls: Vec<Call>,
    /// Holds the arguments of the call that is being made.
    arguments: Vec<Val>,
}

struct Call {
    name: String,
    arguments: Vec<Argument>,
    /// A slot for each result, which every round overwrites.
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
        let mut calls = Vec::new();
        let mut types = Vec::new();
        for Invocation { name, arguments } in invocations(settings) {
            let export = module.get_export(&name);
            let ty = export
                .as_ref()
                .and_then(ExternType::func)
                .context("no entry point")?;
            calls.push(Call {
                arguments: core_values::parse_arguments(&arguments, &name, ty, &types)?,
                name,
                results: vec![Val::I32(0); ty.results().len()],
                function: None,
            });
            types.push(ty.clone());
        }

        let mut linker = imports::core_module::linker(module.engine())?;
        if let Some(log) = log {
            add_core_hook(&mut linker, Arc::clone(log))?;
        }
        Ok(Self {
            module: module.clone(),
            linker,
            stubs: settings.stubs.clone(),
            calls,
            arguments: Vec::new(),
        })
    }

    fn calls(&self, export: &str) -> bool {
        self.calls.iter().any(|call| call.name == export)
    }

    /// The export that must run before the entry point. There is none if the user has asked to call
    /// that very export.
    fn initializer(&self, instance: Instance, store: &mut Store<StoreData>) -> Option<Func> {
        if self.calls(INITIALIZE) {
            return None;
        }
        if let Some(initialize) = instance.get_func(&mut *store, INITIALIZE) {
            return Some(initialize);
        }
        // A command runs its own constructors. Otherwise Emscripten leaves them to its glue.
        let is_command = self.module.get_export(START).is_some();
        if is_command || self.calls(CONSTRUCTORS) {
            return None;
        }
        instance.get_func(store, CONSTRUCTORS)
    }
}

impl EntryPoint for CoreEntry {
    fn start(&mut self, store: &mut Store<StoreData>) -> wasmtime::Result<()> {
        let imports =
            imports::core_module::resolve(&self.linker, store, &self.module, &self.stubs)?;
        let instance = Instance::new(&mut *store, &self.module, &imports)?;
        for call in &mut self.calls {
            call.function = instance.get_func(&mut *store, &call.name);
        }
        if let Some(initializer) = self.initializer(instance, store) {
            initializer.call(store, &[], &mut [])?;
        }
        Ok(())
    }

    fn call(&mut self, store: &mut Store<StoreData>) -> wasmtime::Result<()> {
        for position in 0..self.calls.len() {
            self.arguments.clear();
            for argument in &self.calls[position].arguments {
                self.arguments.push(match *argument {
                    Argument::Value(value) => value,
                    Argument::ResultOf(earlier) => self.calls[earlier].results[0],
                });
            }
            let call = &mut self.calls[position];
            let function = call.function.ok_or_else(|| format_err!("no entry point"))?;
            function.call(&mut *store, &self.arguments, &mut call.results)?;
        }
        Ok(())
    }

    fn results(&self) -> Vec<String> {
        let results = self.calls.iter().flat_map(|call| &call.results);
        results.map(core_values::to_text).collect()
    }
}
