//! Calls every export of a module once, and notes all that can be seen of it.

use rand::RngExt;
use wasmtime::{
    AsContextMut, Extern, Func, Instance, Module, Result, Store, StoreContextMut, Trap, Val,
    ValType,
};

use super::host::{self, State};
use super::imports::Imports;
use super::log::{LogAccess, Totals};
use crate::instrument::Embedding;

/// How the names of the exports that the rewriter adds begin.
const ADDED_EXPORTS: &str = "memprofile:";

pub struct Guest {
    pub module: Module,
    pub entry_points: Vec<String>,
    /// Absent for the original module.
    pub rewriting: Option<Rewriting>,
}

/// What a host must know of a rewritten module.
#[derive(Clone)]
pub struct Rewriting {
    pub embedding: Embedding,
    pub hook_module: String,
    pub sites: usize,
    pub access: LogAccess,
}

#[derive(Default)]
pub struct Observation {
    /// Each call of an import, each result or trap, and at the end each memory, global and table.
    pub behaviour: Vec<String>,
    /// The totals after each call. The original module has none.
    pub totals: Vec<Totals>,
    /// The position of the first call that trapped or threw.
    pub first_failure: Option<usize>,
    pub log_has_filled: bool,
    pub was_called_back: bool,
}

impl Guest {
    /// Goes on after a trap. An error is a breach of the protocol between guest and host.
    pub fn run(&self, imports: Imports, seed: u64) -> Result<Observation> {
        let mut store = host::new_store(self, imports, seed);
        let mut observation = Observation::default();
        match host::start(&mut store, &self.module) {
            Ok(instance) => {
                let functions = callable(&mut store, instance, &self.entry_points);
                call_each(&mut store, &functions, &mut observation);
                note_final_state(&mut store, instance);
            }
            Err(error) => {
                let event = format!("does not start: {}", describe_failure(&error));
                store.data_mut().behaviour.push(event);
            }
        }
        let mut state = store.into_data();
        state.take_fault()?;
        Ok(Observation {
            log_has_filled: state.log_has_filled(),
            was_called_back: state.stand_ins.was_called_back,
            behaviour: state.behaviour,
            ..observation
        })
    }
}

fn call_each(
    store: &mut Store<State>,
    functions: &[(String, Func)],
    observation: &mut Observation,
) {
    store.data_mut().stand_ins.call_backs =
        functions.iter().map(|(_, function)| *function).collect();
    for (position, (name, function)) in functions.iter().enumerate() {
        let event = match call(store.as_context_mut(), *function) {
            Ok(results) => format!("{name:?} returns {results}"),
            Err(failure) => {
                observation.first_failure.get_or_insert(position);
                format!("{name:?} fails: {failure}")
            }
        };
        store.data_mut().behaviour.push(event);
        observation.totals.extend(host::read_totals(store));
    }
}

fn note_final_state(store: &mut Store<State>, instance: Instance) {
    for (name, export) in own_exports(store, instance) {
        let state = match export {
            Extern::Memory(memory) => blake3::hash(memory.data(&*store)).to_string(),
            Extern::Global(global) => show(&global.get(&mut *store)),
            Extern::Table(table) => table.size(&*store).to_string(),
            _ => continue,
        };
        let event = format!("{name:?} ends as {state}");
        store.data_mut().behaviour.push(event);
    }
}

/// The exports that the original module has too, by name.
fn own_exports(store: &mut Store<State>, instance: Instance) -> Vec<(String, Extern)> {
    let mut exports: Vec<_> = instance
        .exports(store)
        .filter(|export| !export.name().starts_with(ADDED_EXPORTS))
        .map(|export| (export.name().to_owned(), export.into_extern()))
        .collect();
    exports.sort_by(|(a, _), (b, _)| a.cmp(b));
    exports
}

/// The exported functions of these names, but for those with a parameter that has no default.
fn callable(store: &mut Store<State>, instance: Instance, names: &[String]) -> Vec<(String, Func)> {
    let mut functions = Vec::new();
    for name in names {
        let function = instance
            .get_func(&mut *store, name)
            .expect("an export is gone");
        let ty = function.ty(&*store);
        if ty.params().all(|ty| ty.default_value().is_some()) {
            functions.push((name.clone(), function));
        }
    }
    functions
}

/// Calls a function with small random numbers, and describes its results or its failure.
pub fn call(mut store: StoreContextMut<State>, function: Func) -> Result<String, String> {
    let ty = function.ty(&store);
    let random = &mut store.data_mut().random;
    let argument = |ty| match ty {
        ValType::I32 => Val::I32(random.random_range(0..100)),
        ValType::I64 => Val::I64(random.random_range(0..100)),
        other => other.default_value().unwrap(),
    };
    let arguments: Vec<_> = ty.params().map(argument).collect();
    let mut results = vec![Val::I32(0); ty.results().len()];
    let called = function.call(&mut store, &arguments, &mut results);
    store.take_pending_exception();
    match called {
        Ok(()) => Ok(show_all(&results)),
        Err(error) => Err(describe_failure(&error)),
    }
}

/// Leaves out the stack trace, which the rewriting changes.
fn describe_failure(error: &wasmtime::Error) -> String {
    match error.downcast_ref::<Trap>() {
        Some(trap) => trap.to_string(),
        None => error.root_cause().to_string(),
    }
}

pub fn show_all(values: &[Val]) -> String {
    let shown: Vec<_> = values.iter().map(show).collect();
    format!("({})", shown.join(", "))
}

/// References of two stores can be compared only by whether they are null.
fn show(value: &Val) -> String {
    match value.ref_() {
        Some(reference) if reference.is_null() => "null".to_owned(),
        Some(_) => "a reference".to_owned(),
        None => format!("{value:?}"),
    }
}
