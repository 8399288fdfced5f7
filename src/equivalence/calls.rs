//! Calls a guest's function, and describes what came of it in words that two runs can compare.

use rand::RngExt;
use wasmtime::{Func, Result, StoreContextMut, Trap, Val, ValType};

use super::state::State;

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
pub fn describe_failure(error: &wasmtime::Error) -> String {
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
pub fn show(value: &Val) -> String {
    match value.ref_() {
        Some(reference) if reference.is_null() => "null".to_owned(),
        Some(_) => "a reference".to_owned(),
        None => format!("{value:?}"),
    }
}
