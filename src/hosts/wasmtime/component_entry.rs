//! Starts a component and calls its command or one of its exports.

use anyhow::{Context, Result, ensure};
use wasmtime::component::types::{ComponentFunc, ComponentItem};
use wasmtime::component::{
    Component, ComponentExportIndex, Func, Linker, LinkerInstance, ResourceType, Val,
};
use wasmtime::{Engine, Store, format_err};
use wasmtime_wasi::I32Exit;

use super::entry::{Entry, no_such_export};
use super::host::Host;
use super::{GuestSettings, component_values};
use crate::wire::log_memory::{HOOK_MODULE, MARK_NAME};

const COMMAND: &str = "wasi:cli/run@0.2";
const WASI_PACKAGES: [&str; 6] = ["cli", "clocks", "filesystem", "io", "random", "sockets"];

pub fn is_provided(import: &str) -> bool {
    import.contains("@0.2.")
        && WASI_PACKAGES
            .iter()
            .any(|package| import.starts_with(&format!("wasi:{package}/")))
}

struct Export {
    /// `interface#function`, or a function's name alone.
    name: String,
    index: ComponentExportIndex,
    ty: ComponentFunc,
}

fn exports(component: &Component) -> Vec<Export> {
    let (engine, mut exports) = (component.engine(), Vec::new());
    for (name, export) in component.component_type().exports(engine) {
        let Some(index) = component.get_export_index(None, name) else {
            continue;
        };
        match export.ty {
            ComponentItem::ComponentFunc(ty) => exports.push(Export {
                name: name.to_owned(),
                index,
                ty,
            }),
            ComponentItem::ComponentInstance(interface) => {
                exports.extend(interface.exports(engine).filter_map(|(function, export)| {
                    let ComponentItem::ComponentFunc(ty) = export.ty else {
                        return None;
                    };
                    Some(Export {
                        name: format!("{name}#{function}"),
                        index: component.get_export_index(Some(&index), function)?,
                        ty,
                    })
                }))
            }
            _ => {}
        }
    }
    exports
}

pub struct ComponentEntry {
    component: Component,
    linker: Linker<Host>,
    index: ComponentExportIndex,
    is_command: bool,
    arguments: Vec<Val>,
    results: Vec<Val>,
    function: Option<Func>,
}

impl ComponentEntry {
    pub fn new(component: &Component, settings: &GuestSettings) -> Result<Self> {
        let all = exports(component);
        let (wanted, list) = settings
            .invocation
            .as_ref()
            .map_or((COMMAND, ""), |call| (&call.name, &call.arguments));
        let fits = |export: &&Export| match settings.invocation {
            Some(_) => export.name.rsplit('#').next() == Some(wanted),
            None => export.name.starts_with(COMMAND),
        };
        let mut fitting: Vec<_> = all.iter().filter(|export| export.name == wanted).collect();
        if fitting.is_empty() {
            fitting.extend(all.iter().filter(fits));
        }
        let names = |exports: &[&Export]| {
            exports
                .iter()
                .map(|export| export.name.clone())
                .collect::<Vec<_>>()
        };
        ensure!(
            fitting.len() < 2,
            "several exports are called {wanted}; name one in full: {}",
            names(&fitting).join(", ")
        );
        let export = fitting.pop().ok_or_else(|| {
            no_such_export(
                wanted,
                all.iter().map(|export| export.name.as_str()).collect(),
            )
        })?;
        let arguments = component_values::parse_arguments(list, &export.ty)
            .with_context(|| format!("cannot call {wanted}"))?;

        let mut linker = Linker::new(component.engine());
        wasmtime_wasi::p2::add_to_linker_sync(&mut linker)?;
        for (name, import) in component
            .component_type()
            .imports(component.engine())
            .filter(|import| !is_provided(import.0))
        {
            add_stand_in(
                &mut linker.root(),
                component.engine(),
                name,
                name,
                import.ty,
            )?;
        }
        Ok(Self {
            component: component.clone(),
            linker,
            index: export.index,
            is_command: export.name.starts_with(COMMAND),
            arguments,
            results: vec![Val::Bool(false); export.ty.results().len()],
            function: None,
        })
    }
}

/// wasmtime's own stand-ins would hide WASI from a component that asks for an older patch version of it.
fn add_stand_in(
    linker: &mut LinkerInstance<Host>,
    engine: &Engine,
    name: &str,
    path: &str,
    item: ComponentItem,
) -> wasmtime::Result<()> {
    match item {
        ComponentItem::ComponentFunc(_)
            if path.split_once('#') == Some((HOOK_MODULE, MARK_NAME)) =>
        {
            linker.func_new(name, |_, _, _, _| Ok(()))
        }
        ComponentItem::ComponentFunc(_) => {
            let path = path.to_owned();
            linker.func_new(name, move |_, _, _, _| {
                Err(format_err!(
                    "it called the import {path}, which memprofile does not provide"
                ))
            })
        }
        ComponentItem::ComponentInstance(interface) => {
            let mut linker = linker.instance(name)?;
            interface.exports(engine).try_for_each(|(name, item)| {
                add_stand_in(
                    &mut linker,
                    engine,
                    name,
                    &format!("{path}#{name}"),
                    item.ty,
                )
            })
        }
        ComponentItem::Resource(_) => {
            linker.resource(name, ResourceType::host::<()>(), |_, _| Ok(()))
        }
        _ => Ok(()),
    }
}

impl Entry for ComponentEntry {
    fn start(&mut self, store: &mut Store<Host>) -> wasmtime::Result<()> {
        self.function = self
            .linker
            .instantiate(&mut *store, &self.component)?
            .get_func(store, self.index);
        Ok(())
    }

    fn call(&mut self, store: &mut Store<Host>) -> wasmtime::Result<()> {
        self.function
            .ok_or_else(|| format_err!("no entry point"))?
            .call(store, &self.arguments, &mut self.results)?;
        match self.results[..] {
            [Val::Result(Err(_))] if self.is_command => Err(I32Exit(1).into()),
            _ => Ok(()),
        }
    }

    fn results(&self) -> Vec<String> {
        self.results
            .iter()
            .filter(|_| !self.is_command)
            .map(|value| component_values::to_json(value).to_string())
            .collect()
    }
}
