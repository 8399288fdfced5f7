//! Stand-ins for the functions that a random module imports.

use rand::RngExt;
use rand::seq::IndexedRandom;
use wasmtime::{AsContextMut, Caller, Func, FuncType, Result, Store, Val, ensure, format_err};

use super::host::{State, import_has_thrown};
use super::run::{call, show_all};

const DEEPEST_CALL_BACK: u32 = 2;

/// What the guest's own imported functions do.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Imports {
    Return,
    /// A call first calls one of the guest's exports, and now and then fails.
    CallBackAndFail,
}

/// What the stand-ins of one instance share.
pub struct StandIns {
    imports: Imports,
    /// How many of the guest's calls to its imports are under way.
    pub depth: u32,
    /// The exports that a stand-in may call. There are none until the guest has started.
    pub call_backs: Vec<Func>,
    pub was_called_back: bool,
}

impl StandIns {
    pub fn new(imports: Imports) -> Self {
        Self {
            imports,
            depth: 0,
            call_backs: Vec::new(),
            was_called_back: false,
        }
    }
}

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
