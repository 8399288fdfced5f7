//! Calls every export of a module once, and notes all that can be seen of it.

use wasmtime::{AsContextMut, Extern, Func, Instance, Module, Result, Store};

use super::calls::{call, describe_failure, show};
use super::host;
use super::log::Totals;
use super::state::{Imports, Rewriting, State};

/// How the names of the exports that the rewriter adds begin.
const ADDED_EXPORTS: &str = "memprofile:";

pub struct Guest {
    pub module: Module,
    pub entry_points: Vec<String>,
    /// Absent for the original module.
    pub rewriting: Option<Rewriting>,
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
        let state = State::new(self.rewriting.clone(), imports, seed);
        let mut store = host::new_store(self.module.engine(), state);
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
