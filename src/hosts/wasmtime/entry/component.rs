//! Starts a component and calls its command or one of its exports.

use anyhow::{Context, Result, bail};
use wasmtime::component::types::{ComponentFunc, ComponentItem};
use wasmtime::component::{Component, ComponentExportIndex, Func, Linker, Val};
use wasmtime::{Store, format_err};
use wasmtime_wasi::I32Exit;

use super::{EntryPoint, component_values, no_such_export, typed_arguments};
use crate::hosts::wasmtime::imports;
use crate::hosts::wasmtime::settings::{GuestSettings, Invocation};
use crate::hosts::wasmtime::store::StoreData;

/// The interface that a command exports, without its patch version.
const COMMAND: &str = "wasi:cli/run@0.2";

pub struct ComponentEntry {
    component: Component,
    linker: Linker<StoreData>,
    index: ComponentExportIndex,
    is_command: bool,
    arguments: Vec<Val>,
    /// A slot for each result, which every call overwrites.
    results: Vec<Val>,
    /// Present once the guest has been instantiated.
    function: Option<Func>,
}

impl ComponentEntry {
    pub fn new(component: &Component, settings: &GuestSettings) -> Result<Self> {
        let invocation = settings.invocation.as_ref();
        let exports = exported_functions(component);
        let export = choose_export(&exports, invocation)?;
        let arguments = component_values::parse_arguments(typed_arguments(settings), &export.ty)
            .with_context(|| format!("cannot call {}", wanted_name(invocation)))?;
        Ok(Self {
            component: component.clone(),
            linker: imports::component::linker(component)?,
            index: export.index,
            is_command: export.is_command(),
            arguments,
            results: vec![Val::Bool(false); export.ty.results().len()],
            function: None,
        })
    }
}

impl EntryPoint for ComponentEntry {
    fn start(&mut self, store: &mut Store<StoreData>) -> wasmtime::Result<()> {
        let instance = self.linker.instantiate(&mut *store, &self.component)?;
        self.function = instance.get_func(store, self.index);
        Ok(())
    }

    fn call(&mut self, store: &mut Store<StoreData>) -> wasmtime::Result<()> {
        let function = self.function.ok_or_else(|| format_err!("no entry point"))?;
        function.call(store, &self.arguments, &mut self.results)?;
        // A command reports failure by returning an error, which has no status of its own.
        if self.is_command && matches!(self.results[..], [Val::Result(Err(_))]) {
            return Err(I32Exit(1).into());
        }
        Ok(())
    }

    fn results(&self) -> Vec<String> {
        if self.is_command {
            return Vec::new();
        }
        self.results
            .iter()
            .map(|value| component_values::to_json(value).to_string())
            .collect()
    }
}

struct ExportedFunction {
    /// `interface#function`, or the name alone for a function outside any interface.
    full_name: String,
    index: ComponentExportIndex,
    ty: ComponentFunc,
}

impl ExportedFunction {
    fn is_command(&self) -> bool {
        self.full_name.starts_with(COMMAND)
    }

    /// The name without the interface.
    fn short_name(&self) -> &str {
        match self.full_name.rsplit_once('#') {
            Some((_, function)) => function,
            None => &self.full_name,
        }
    }
}

/// The functions that a component exports, by themselves or in an interface.
fn exported_functions(component: &Component) -> Vec<ExportedFunction> {
    let engine = component.engine();
    let mut functions = Vec::new();
    for (name, export) in component.component_type().exports(engine) {
        let Some(index) = component.get_export_index(None, name) else {
            continue;
        };
        match export.ty {
            ComponentItem::ComponentFunc(ty) => functions.push(ExportedFunction {
                full_name: name.to_owned(),
                index,
                ty,
            }),
            ComponentItem::ComponentInstance(interface) => {
                for (member_name, member) in interface.exports(engine) {
                    if let ComponentItem::ComponentFunc(ty) = member.ty
                        && let Some(index) = component.get_export_index(Some(&index), member_name)
                    {
                        functions.push(ExportedFunction {
                            full_name: format!("{name}#{member_name}"),
                            index,
                            ty,
                        });
                    }
                }
            }
            _ => {}
        }
    }
    functions
}

fn wanted_name(invocation: Option<&Invocation>) -> &str {
    match invocation {
        Some(invocation) => &invocation.name,
        None => COMMAND,
    }
}

/// The export that the user has named, or the command. A name may leave out its interface if that
/// leaves no doubt.
fn choose_export<'a>(
    exports: &'a [ExportedFunction],
    invocation: Option<&Invocation>,
) -> Result<&'a ExportedFunction> {
    let wanted = wanted_name(invocation);
    let mut matches: Vec<_> = exports
        .iter()
        .filter(|export| export.full_name == wanted)
        .collect();
    if matches.is_empty() {
        matches.extend(exports.iter().filter(|export| match invocation {
            Some(_) => export.short_name() == wanted,
            None => export.is_command(),
        }));
    }
    match matches[..] {
        [export] => Ok(export),
        [] => Err(no_such_export(wanted, full_names(exports))),
        _ => bail!(
            "several exports are called {wanted}; name one in full: {}",
            full_names(matches).join(", ")
        ),
    }
}

fn full_names<'a>(exports: impl IntoIterator<Item = &'a ExportedFunction>) -> Vec<&'a str> {
    let names = exports.into_iter().map(|export| export.full_name.as_str());
    names.collect()
}
