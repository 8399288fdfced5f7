//! The imports of a component: WASI 0.2, and stand-ins.

use wasmtime::component::types::ComponentItem;
use wasmtime::component::{Component, Linker, LinkerInstance, ResourceType};
use wasmtime::{Engine, Result, format_err};

use crate::hosts::wasmtime::store::StoreData;
use crate::wire::log_memory::{HOOK_MODULE, MARK_NAME};

const WASI_PACKAGES: [&str; 6] = ["cli", "clocks", "filesystem", "io", "random", "sockets"];

/// Whether a component is given an interface, such as `wasi:io/streams@0.2.3`.
pub fn is_provided_to_components(import: &str) -> bool {
    import.contains("@0.2.")
        && WASI_PACKAGES
            .iter()
            .any(|package| import.starts_with(&format!("wasi:{package}/")))
}

/// A linker with something for each import of `component`.
pub fn linker(component: &Component) -> Result<Linker<StoreData>> {
    let engine = component.engine();
    let mut linker = Linker::new(engine);
    wasmtime_wasi::p2::add_to_linker_sync(&mut linker)?;
    // wasmtime's own stand-ins would hide WASI from a component that asks for an older patch
    // version of it.
    for (name, import) in component.component_type().imports(engine) {
        if !is_provided_to_components(name) {
            add_stand_in(&mut linker.root(), engine, name, name, import.ty)?;
        }
    }
    Ok(linker)
}

/// Defines `name` in `linker`, with functions that trap when they are called. `full_name` includes
/// the interfaces around the item, as in `interface#function`.
fn add_stand_in(
    linker: &mut LinkerInstance<StoreData>,
    engine: &Engine,
    name: &str,
    full_name: &str,
    item: ComponentItem,
) -> Result<()> {
    match item {
        ComponentItem::ComponentFunc(_) if is_mark(full_name) => {
            linker.func_new(name, |_, _, _, _| Ok(()))
        }
        ComponentItem::ComponentFunc(_) => {
            let full_name = full_name.to_owned();
            linker.func_new(name, move |_, _, _, _| {
                Err(format_err!(
                    "it called the import {full_name}, which memprofile does not provide"
                ))
            })
        }
        ComponentItem::ComponentInstance(interface) => {
            let mut members = linker.instance(name)?;
            for (member_name, member) in interface.exports(engine) {
                let full_name = format!("{full_name}#{member_name}");
                add_stand_in(&mut members, engine, member_name, &full_name, member.ty)?;
            }
            Ok(())
        }
        ComponentItem::Resource(_) => {
            linker.resource(name, ResourceType::host::<()>(), |_, _| Ok(()))
        }
        _ => Ok(()),
    }
}

fn is_mark(full_name: &str) -> bool {
    full_name.split_once('#') == Some((HOOK_MODULE, MARK_NAME))
}
