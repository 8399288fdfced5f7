//! Stand-ins for the functions that a random module imports.

use rand::RngExt;
use rand::seq::IndexedRandom;
use wasmtime::{
    AsContextMut, Caller, Func, FuncType, Result, Store, StoreContextMut, Val, ensure, format_err,
};

use super::calls::{call, show_all};
use super::state::{Imports, State};

const DEEPEST_CALL_BACK: u32 = 2;

/// A function that notes its call, does what [`Imports`] says, and returns zeros.
pub fn stand_in(store: &mut Store<State>, name: String, ty: FuncType) -> Func {
    Func::new(store, ty.clone(), move |mut caller, arguments, results| {
        let event = format!("calls {name} with {}", show_all(arguments));
        caller.data_mut().behaviour.push(event);

        caller.data_mut().stand_ins.depth += 1;
        let outcome = match caller.data().stand_ins.imports {
            Imports::Return => Ok(()),
            Imports::CallBackAndFail => call_back_and_fail(&mut caller),
        };
        caller.data_mut().stand_ins.depth -= 1;
        if outcome.is_err() {
            import_has_thrown(caller.as_context_mut());
        }
        outcome?;

        for (result, ty) in results.iter_mut().zip(ty.results()) {
            *result = Val::default_for_ty(&ty).ok_or_else(|| format_err!("no value to return"))?;
        }
        Ok(())
    })
}

/// A call back that fails makes the import fail too. A host that caught the failure would be
/// outside what `docs/hosts.md` promises of totals.
fn call_back_and_fail(caller: &mut Caller<State>) -> Result<()> {
    let State {
        stand_ins, random, ..
    } = caller.data_mut();
    if stand_ins.depth <= DEEPEST_CALL_BACK
        && let Some(&function) = stand_ins.call_backs.choose(random)
    {
        stand_ins.was_called_back = true;
        let results = call(caller.as_context_mut(), function).map_err(|text| format_err!(text))?;
        let event = format!("a call back returns {results}");
        caller.data_mut().behaviour.push(event);
    }
    ensure!(
        caller.data_mut().random.random_bool(0.8),
        "an import failed"
    );
    Ok(())
}

/// Tells the guest that one of its imports has failed, if the host is a JavaScript one.
fn import_has_thrown(mut store: StoreContextMut<State>) {
    if let Some(unwound) = store.data().unwound.clone() {
        let result = unwound.call(&mut store, ());
        store.data_mut().note_fault(result);
    }
}
