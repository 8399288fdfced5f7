//! Starts a core module and calls one of its exports.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use wasmtime::{Caller, FuncType, Instance, Linker, Module, Store, Val, ValType, format_err};

use super::entry::{Entry, INITIALIZE, entry_name};
use super::host::Host;
use super::{Feed, GuestSettings, imports};
use crate::wire::log_memory::{HEAP_EXPORT, HOOK_MODULE, HOOK_NAME, MEMORY_EXPORT};

pub struct CoreEntry {
    module: Module,
    linker: Linker<Host>,
    name: String,
    arguments: Vec<Val>,
    results: Vec<Val>,
    function: Option<wasmtime::Func>,
}

impl CoreEntry {
    pub fn new(
        module: &Module,
        settings: &GuestSettings,
        feed: Option<&Arc<Feed>>,
    ) -> Result<Self> {
        let name = entry_name(settings);
        let ty = module
            .get_export(name)
            .and_then(|export| export.func().cloned())
            .context("no entry point")?;
        let list = settings
            .invocation
            .as_ref()
            .map_or("", |invocation| &invocation.arguments);
        let typed: Vec<_> = list.split_terminator(',').map(str::trim).collect();
        ensure!(
            typed.len() == ty.params().len(),
            "{name} takes {}; {}",
            parameter_list(&ty),
            example(name, &ty)
        );
        let arguments = typed.iter().zip(ty.params()).map(|(text, parameter)| {
            parse_argument(text, &parameter).with_context(|| {
                format!(
                    "\"{text}\" is not an {parameter}, as {name} needs; {}",
                    example(name, &ty)
                )
            })
        });
        let mut linker = imports::linker(module.engine())?;
        if let Some(feed) = feed {
            add_hook(&mut linker, Arc::clone(feed))?;
        }
        let (arguments, results) = (
            arguments.collect::<Result<_>>()?,
            vec![Val::I32(0); ty.results().len()],
        );
        Ok(Self {
            module: module.clone(),
            linker,
            name: name.to_owned(),
            arguments,
            results,
            function: None,
        })
    }
}

impl Entry for CoreEntry {
    fn start(&mut self, store: &mut Store<Host>) -> wasmtime::Result<()> {
        let imports = imports::resolve(&self.linker, store, &self.module)?;
        let instance = Instance::new(&mut *store, &self.module, &imports)?;
        self.function = instance.get_func(&mut *store, &self.name);
        // Emscripten leaves it to its glue to run the constructors.
        let is_command = self.module.get_export(super::entry::START).is_some();
        let initializers = [INITIALIZE]
            .into_iter()
            .chain((!is_command).then_some("__wasm_call_ctors"));
        let initialize = initializers
            .take_while(|&name| name != self.name)
            .find_map(|name| instance.get_func(&mut *store, name));
        initialize.map_or(Ok(()), |initialize| initialize.call(store, &[], &mut []))
    }

    fn call(&mut self, store: &mut Store<Host>) -> wasmtime::Result<()> {
        self.function
            .ok_or_else(|| format_err!("no entry point"))?
            .call(store, &self.arguments, &mut self.results)
    }

    fn results(&self) -> Vec<String> {
        self.results.iter().map(show_value).collect()
    }
}

fn add_hook(linker: &mut Linker<Host>, feed: Arc<Feed>) -> wasmtime::Result<()> {
    linker.func_wrap(HOOK_MODULE, HOOK_NAME, move |mut caller: Caller<Host>| {
        let mut start = |name| {
            caller
                .get_export(name)
                .and_then(|export| export.into_memory())
                .map(|memory| memory.data_ptr(&caller))
        };
        let log = start(MEMORY_EXPORT).ok_or_else(|| format_err!("the module has no event log"))?;
        // SAFETY: the log memory cannot grow, so it does not move. The guest's memory moves only as it grows,
        // and each growth is followed by this hook. The guest's thread detaches the feed before it drops the store.
        unsafe { feed.attach(log, start(HEAP_EXPORT).unwrap_or_default()) };
        feed.flush();
        Ok(())
    })?;
    Ok(())
}

fn parameter_list(ty: &FuncType) -> String {
    format!(
        "({})",
        ty.params()
            .map(|parameter| parameter.to_string())
            .collect::<Vec<_>>()
            .join(", ")
    )
}

fn example(name: &str, ty: &FuncType) -> String {
    let arguments: Vec<_> = ty
        .params()
        .map(|parameter| if parameter.is_ref() { "null" } else { "0" })
        .collect();
    format!("call it as in --invoke '{name}({})'", arguments.join(", "))
}

/// An integer may be given signed or unsigned, since WebAssembly does not tell them apart.
fn parse_argument(text: &str, ty: &ValType) -> Option<Val> {
    let integer = |bits: u32| {
        let digits = text.replace('_', "");
        let value = match digits.split_once("0x") {
            Some((sign @ ("" | "-"), hex)) => i128::from_str_radix(&format!("{sign}{hex}"), 16),
            _ => digits.parse(),
        };
        value
            .ok()
            .filter(|value| (-(1 << (bits - 1))..1 << bits).contains(value))
    };
    match ty {
        ValType::I32 => integer(32).map(|value| Val::I32(value as i32)),
        ValType::I64 => integer(64).map(|value| Val::I64(value as i64)),
        ValType::F32 => text.parse::<f32>().ok().map(Val::from),
        ValType::F64 => text.parse::<f64>().ok().map(Val::from),
        ValType::Ref(_) if text == "null" => Val::default_for_ty(ty),
        _ => None,
    }
}

fn show_value(value: &Val) -> String {
    match *value {
        Val::I32(value) => value.to_string(),
        Val::I64(value) => value.to_string(),
        Val::F32(bits) => f32::from_bits(bits).to_string(),
        Val::F64(bits) => f64::from_bits(bits).to_string(),
        Val::V128(value) => format!("{:#034x}", value.as_u128()),
        _ => "a reference".to_owned(),
    }
}
