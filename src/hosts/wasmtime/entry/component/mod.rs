//! Starts a component, and calls its command, its exports or its HTTP handler.
//!
//! All calls are async, since those of WASI 0.3 must be. The guest's thread waits for each.

mod arguments;
mod exports;
mod http;
mod json;
mod results;

use std::future::poll_fn;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use wasmtime::component::{Component, ComponentExportIndex, Instance, Linker, ResourceAny, Val};
use wasmtime::{Store, format_err};
use wasmtime_wasi::I32Exit;
use wasmtime_wasi::runtime::in_tokio;

use super::EntryPoint;
use crate::hosts::wasmtime::imports;
use crate::hosts::wasmtime::request::Request;
use crate::hosts::wasmtime::settings::{GuestSettings, Invocation};
use crate::hosts::wasmtime::store::StoreData;
use crate::sync::lock;
use arguments::{Argument, Resources};
use exports::{ExportedFunction, HandlerVersion};
use http::Handler;
use results::Returned;

/// The call with which the user has the host drop a resource, unless an export has that name.
const DROP: &str = "drop";
/// How long tasks may go on after their call has returned. Some never end.
const PATIENCE_WITH_TASKS: Duration = Duration::from_secs(2);
/// The same, once some have been left running.
const PATIENCE_WITH_LATER_TASKS: Duration = Duration::from_millis(5);

pub struct ComponentEntry {
    component: Component,
    linker: Linker<StoreData>,
    steps: Vec<Step>,
    /// For each step of the latest round that has been made.
    returned: Vec<Returned>,
    requests: Vec<Request>,
    handler_version: Option<HandlerVersion>,
    /// Both are set once the guest has been instantiated.
    instance: Option<Instance>,
    handler: Option<Handler>,
}

enum Step {
    Call(Call),
    /// Drops the resource that the step at this position has returned.
    Drop(usize),
}

struct Call {
    export: ComponentExportIndex,
    arguments: Vec<Argument>,
    has_result: bool,
    is_command: bool,
}

impl Call {
    fn new(export: &ExportedFunction, arguments: Vec<Argument>) -> Self {
        Self {
            export: export.index,
            arguments,
            has_result: export.ty.results().len() > 0,
            is_command: export.is_command(),
        }
    }
}

impl ComponentEntry {
    pub fn new(component: &Component, settings: &GuestSettings) -> Result<Self> {
        let exports = exports::exported_functions(component);
        let mut steps = Vec::new();
        if settings.runs_command() {
            steps.push(Step::Call(Call::new(
                exports::command(&exports)?,
                Vec::new(),
            )));
        }
        let mut resources = Resources::default();
        for invocation in &settings.invocations {
            steps.push(plan_step(invocation, &exports, &mut resources)?);
        }

        let handler_version = HandlerVersion::among(&exports);
        ensure!(
            handler_version.is_some() || settings.requests.is_empty(),
            "--request needs a component that exports a handler of wasi:http 0.2 or 0.3, and this \
             one has none; `memprofile inspect` lists what it exports"
        );
        for request in &settings.requests {
            request.to_http().with_context(|| request.line())?;
        }
        Ok(Self {
            component: component.clone(),
            linker: imports::component::linker(component, &settings.stubs)?,
            steps,
            returned: Vec::new(),
            requests: settings.requests.clone(),
            handler_version,
            instance: None,
            handler: None,
        })
    }

    async fn make_round(&mut self, store: &mut Store<StoreData>) -> wasmtime::Result<()> {
        self.returned.clear();
        for step in &self.steps {
            let returned = match step {
                Step::Call(call) => self.make_call(store, call).await?,
                Step::Drop(position) => {
                    self.resource_of(*position)?
                        .resource_drop_async(&mut *store)
                        .await?;
                    Returned::default()
                }
            };
            self.returned.push(returned);
        }
        if let Some(handler) = &self.handler {
            for request in &self.requests {
                handler.send(store, request).await?;
                wait_for_tasks(store).await?;
            }
        }
        Ok(())
    }

    async fn make_call(
        &self,
        store: &mut Store<StoreData>,
        call: &Call,
    ) -> wasmtime::Result<Returned> {
        let function = self
            .instance
            .and_then(|it| it.get_func(&mut *store, call.export));
        let function = function.ok_or_else(|| format_err!("no entry point"))?;
        let mut arguments = Vec::new();
        for argument in &call.arguments {
            arguments.push(match argument {
                Argument::Value(value) => value.clone(),
                Argument::Resource(position) => Val::Resource(self.resource_of(*position)?),
            });
        }
        let mut result = call.has_result.then_some(Val::Bool(false));
        function
            .call_async(&mut *store, &arguments, result.as_mut_slice())
            .await?;
        let returned = Returned::take(store, result, self.returned.len())?;
        wait_for_tasks(store).await?;
        if !call.is_command {
            return Ok(returned);
        }
        // A command reports failure by returning an error, which has no status of its own.
        if returned.is_error() {
            return Err(I32Exit(1).into());
        }
        Ok(Returned::default())
    }

    fn resource_of(&self, position: usize) -> wasmtime::Result<ResourceAny> {
        let returned = &self.returned[position];
        returned.resource.ok_or_else(|| {
            let value = returned.to_wave().unwrap_or_default();
            format_err!(
                "a later call needs ${}, but that call returned {value}",
                position + 1
            )
        })
    }
}

fn plan_step(
    invocation: &Invocation,
    exports: &[ExportedFunction],
    resources: &mut Resources,
) -> Result<Step> {
    let Invocation { name, arguments } = invocation;
    let export = exports::named(exports, name);
    if export.is_err() && name == DROP {
        let dropped = resources.take(arguments).context("cannot call drop")?;
        resources.add_call(None);
        return Ok(Step::Drop(dropped));
    }
    let export = export?;
    ensure!(
        !export.full_name.starts_with("wasi:http/"),
        "{name} takes a request; send one with --request 'GET /', in place of --invoke"
    );
    let arguments = arguments::parse(arguments, &export.ty, resources)
        .with_context(|| format!("cannot call {name}"))?;
    resources.add_call(export.ty.results().next());
    Ok(Step::Call(Call::new(export, arguments)))
}

/// An async function may answer first, and free its memory later.
async fn wait_for_tasks(store: &mut Store<StoreData>) -> wasmtime::Result<()> {
    let patience = if lock(&store.data().traffic).has_left_tasks {
        PATIENCE_WITH_LATER_TASKS
    } else {
        PATIENCE_WITH_TASKS
    };
    let have_ended = store.run_concurrent(async |tasks| {
        let all_end = poll_fn(|context| tasks.poll_no_interesting_tasks(context));
        tokio::time::timeout(patience, all_end).await.is_ok()
    });
    if !have_ended.await? {
        lock(&store.data().traffic).has_left_tasks = true;
    }
    Ok(())
}

impl EntryPoint for ComponentEntry {
    fn start(&mut self, store: &mut Store<StoreData>) -> wasmtime::Result<()> {
        let instance = in_tokio(self.linker.instantiate_async(&mut *store, &self.component))?;
        self.instance = Some(instance);
        if let Some(version) = self.handler_version
            && !self.requests.is_empty()
        {
            self.handler = Some(Handler::new(store, &instance, version)?);
        }
        Ok(())
    }

    fn call(&mut self, store: &mut Store<StoreData>) -> wasmtime::Result<()> {
        in_tokio(self.make_round(store))
    }

    fn is_also_handler(&self) -> bool {
        self.handler_version.is_some()
    }

    fn results(&self) -> Vec<String> {
        self.returned.iter().filter_map(Returned::to_wave).collect()
    }
}
