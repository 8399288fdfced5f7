//! The imports of a component: WASI 0.2 and 0.3 with HTTP, and stand-ins.

use std::sync::Arc;

use wasmtime::component::types::{ComponentFunc, ComponentItem};
use wasmtime::component::{Component, Linker, LinkerInstance, ResourceType};
use wasmtime::{AsContextMut, Engine, Result, bail, ensure};

use super::component_stub::{StubbedResources, handles_among};
use crate::hosts::wasmtime::store::StoreData;
use crate::hosts::wasmtime::stubs::{Stubs, flag_for};
use crate::wire::log_memory::{HOOK_MODULE, MARK_NAME};

const WASI_PACKAGES: [&str; 7] = [
    "cli",
    "clocks",
    "filesystem",
    "http",
    "io",
    "random",
    "sockets",
];
/// `wasi:http` has these too, but a host does not provide them.
const HANDLER_INTERFACES: [&str; 2] = ["wasi:http/incoming-handler", "wasi:http/handler"];

/// The version of an interface that is part of WASI, such as `wasi:io/streams@0.2.3`.
fn wasi_version(import: &str) -> Option<&str> {
    let (interface, version) = import.split_once('@')?;
    let (package, _) = interface.strip_prefix("wasi:")?.split_once('/')?;
    let is_hosts = WASI_PACKAGES.contains(&package) && !HANDLER_INTERFACES.contains(&interface);
    is_hosts.then_some(version)
}

pub fn is_provided_to_components(import: &str) -> bool {
    wasi_version(import).is_some_and(|version| {
        (version.starts_with("0.2.") || version.starts_with("0.3.")) && !version.contains('-')
    })
}

/// A linker with something for each import of `component`.
pub fn linker(component: &Component, stubs: &Stubs) -> Result<Linker<StoreData>> {
    let engine = component.engine();
    let mut linker = Linker::new(engine);
    wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
    wasmtime_wasi::p3::add_to_linker(&mut linker)?;
    wasmtime_wasi_http::p2::add_only_http_to_linker_async(&mut linker)?;
    wasmtime_wasi_http::p3::add_to_linker(&mut linker)?;

    // wasmtime's own stand-ins would hide WASI from a component that asks for an older patch
    // version of it.
    let mut stand_ins = StandIns {
        engine,
        stubs,
        resources: Vec::new(),
    };
    for (name, import) in component.component_type().imports(engine) {
        if is_provided_to_components(name) {
            stand_ins.note_resources_of(&import.ty);
            continue;
        }
        ensure!(
            !wasi_version(name).is_some_and(|version| version.contains("-rc")),
            "it imports {name}, from a draft of WASI that wasmtime no longer has; build it with \
             newer bindings"
        );
        stand_ins.add(&mut linker.root(), name, name, import.ty)?;
    }
    Ok(linker)
}

struct StandIns<'a> {
    engine: &'a Engine,
    stubs: &'a Stubs,
    /// Those that the imports so far have brought in. A later one may use them again.
    resources: Vec<ResourceType>,
}

impl StandIns<'_> {
    fn note_resources_of(&mut self, item: &ComponentItem) {
        if let ComponentItem::ComponentInstance(interface) = item {
            for (_, member) in interface.exports(self.engine) {
                if let ComponentItem::Resource(resource) = member.ty {
                    self.resources.push(resource);
                }
            }
        }
    }

    /// Defines `name` in `linker`. `full_name` includes the interfaces around the item, as in
    /// `interface#function`.
    fn add(
        &mut self,
        linker: &mut LinkerInstance<StoreData>,
        name: &str,
        full_name: &str,
        item: ComponentItem,
    ) -> Result<()> {
        match item {
            ComponentItem::ComponentFunc(_) if is_mark(full_name) => {
                linker.func_new(name, |_, _, _, _| Ok(()))
            }
            ComponentItem::ComponentFunc(ty) => {
                let stand_in = StandIn {
                    name: full_name.to_owned(),
                    is_stubbed: self.stubs.cover(full_name),
                    resources: StubbedResources(self.resources.len() as u32),
                };
                Arc::new(stand_in).define(linker, name, &ty)
            }
            ComponentItem::ComponentInstance(interface) => {
                let mut members = linker.instance(name)?;
                for (member_name, member) in interface.exports(self.engine) {
                    let full_name = format!("{full_name}#{member_name}");
                    self.add(&mut members, member_name, &full_name, member.ty)?;
                }
                Ok(())
            }
            ComponentItem::Resource(resource) if !self.resources.contains(&resource) => {
                let ty = ResourceType::host_dynamic(self.resources.len() as u32);
                self.resources.push(resource);
                linker.resource(name, ty, |_, _| Ok(()))
            }
            _ => Ok(()),
        }
    }
}

/// A function that traps when it is called, unless it is stubbed.
struct StandIn {
    name: String,
    is_stubbed: bool,
    resources: StubbedResources,
}

impl StandIn {
    /// wasmtime takes an async function only in one way, and any other only in another.
    fn define(
        self: Arc<Self>,
        linker: &mut LinkerInstance<StoreData>,
        name: &str,
        ty: &ComponentFunc,
    ) -> Result<()> {
        if ty.async_() {
            return linker.func_new_concurrent(name, move |accessor, ty, arguments, results| {
                let this = Arc::clone(&self);
                Box::pin(async move {
                    this.trap_unless_stubbed()?;
                    accessor.with(|mut access| {
                        let mut store = access.as_context_mut();
                        for handle in handles_among(arguments) {
                            // No destructor may run here, and this gives up a handle without one.
                            _ = handle.try_into_resource_dynamic(&mut store);
                        }
                        this.resources.answer(&mut store, &this.name, &ty, results)
                    })
                })
            });
        }
        linker.func_new_async(name, move |mut store, ty, arguments, results| {
            let this = Arc::clone(&self);
            Box::new(async move {
                this.trap_unless_stubbed()?;
                for handle in handles_among(arguments) {
                    handle.resource_drop_async(&mut store).await?;
                }
                this.resources.answer(&mut store, &this.name, &ty, results)
            })
        })
    }

    fn trap_unless_stubbed(&self) -> Result<()> {
        if self.is_stubbed {
            return Ok(());
        }
        let interface = self.name.split(['@', '#']).next().unwrap_or_default();
        ensure!(
            !HANDLER_INTERFACES.contains(&interface),
            "it has passed a request on to {interface}, which is for another component to provide; \
             compose it with a handler"
        );
        bail!(
            "it called the import {}, which memprofile does not provide; to have that return an \
             empty value, pass {}",
            self.name,
            flag_for(interface)
        )
    }
}

fn is_mark(full_name: &str) -> bool {
    full_name.split_once('#') == Some((HOOK_MODULE, MARK_NAME))
}
