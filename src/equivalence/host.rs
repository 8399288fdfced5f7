//! A model of each host's side of the protocol, on wasmtime.
//!
//! | Host      | The guest's hook                  | Empties the log | Calls the start function |
//! | --------- | --------------------------------- | --------------- | ------------------------ |
//! | Alone     | `flush`                           | At each hook    | The engine               |
//! | Component | `memory.grow` on the log          | At each hook    | The engine               |
//! | Rust      | `flush`, from a module of its own | At each hook    | The engine               |
//! | Node      | `flush`                           | When it is full | The host                 |
//! | Page      | `flush`                           | When it is full | The host                 |
//!
//! The last three also answer `is_reentered`, and the last two tell the guest when one of its
//! imports has thrown.

use wasmtime::{
    AsContextMut, CallHook, Caller, Engine, Extern, ExternType, Func, ImportType, Instance, Module,
    ResourceLimiter, Result, Store, StoreContextMut, bail, ensure, format_err,
};

use super::imports::stand_in;
use super::log::{Log, Totals};
use super::state::{Rewriting, State};
use crate::instrument::{Embedding, Host};
use crate::wire::log_memory::{
    self, HOOK_MODULE, HOOK_NAME, MEMORY_EXPORT, REENTERED_NAME, START_EXPORT, UNWOUND_EXPORT,
};

const MOST_MEMORY_BYTES: usize = 64 << 20;

pub fn hook_module(embedding: Embedding, original: &[u8]) -> String {
    if embedding == Embedding::Hosted(Host::Rust) {
        log_memory::own_hook_module(blake3::hash(original))
    } else {
        HOOK_MODULE.to_owned()
    }
}

pub fn new_store(engine: &Engine, state: State) -> Store<State> {
    let mut store = Store::new(engine, state);
    store.limiter(|state| state);
    // A limiter cannot reach the store, so the log is emptied as `memory.grow` returns.
    store.call_hook(|mut store, moment| {
        if matches!(moment, CallHook::ReturningFromHost)
            && std::mem::take(&mut store.data_mut().flush_is_due)
        {
            flush(store);
        }
        Ok(())
    });
    store
}

impl ResourceLimiter for State {
    fn memory_growing(
        &mut self,
        current: usize,
        desired: usize,
        maximum: Option<usize>,
    ) -> Result<bool> {
        // wasmtime does not say which memory it is, so the log is known by its limits.
        let most_bytes = (log_memory::MOST_PAGES_IN_COMPONENT * log_memory::PAGE_BYTES) as usize;
        let is_log = current == log_memory::BYTES as usize && maximum == Some(most_bytes);
        if is_log && matches!(self.embedding(), Some(Embedding::Component { .. })) {
            self.flush_is_due = true;
            return Ok(false);
        }
        Ok(desired <= MOST_MEMORY_BYTES)
    }

    fn table_growing(&mut self, _: usize, _: usize, _: Option<usize>) -> Result<bool> {
        Ok(true)
    }
}

/// Instantiates a module and has its start function run, in the way of its host.
pub fn start(store: &mut Store<State>, module: &Module) -> Result<Instance> {
    let mut imports = Vec::new();
    for import in module.imports() {
        imports.push(provide(store, &import)?);
    }
    let instance = Instance::new(&mut *store, module, &imports)?;

    if store.data().rewriting.is_some() {
        let memory = instance.get_export(&mut *store, MEMORY_EXPORT);
        open_log(store.as_context_mut(), memory);
        if store.data().is_javascript() {
            ensure!(store.data().hook_calls == 0, "the guest started by itself");
            store.data_mut().unwound = Some(instance.get_typed_func(&mut *store, UNWOUND_EXPORT)?);
            let start = instance.get_typed_func::<(), ()>(&mut *store, START_EXPORT)?;
            start.call(&mut *store, ())?;
        }
        ensure!(store.data().hook_calls > 0, "the hook was not called");
        // From here on the log has little room.
        with_log(store.as_context_mut(), |log, store| log.empty(store));
    }
    Ok(instance)
}

/// Reads the log between two calls, as a timer or a second thread would. Gives nothing for the
/// original module.
pub fn read_totals(store: &mut Store<State>) -> Option<Totals> {
    with_log(store.as_context_mut(), |log, mut store| {
        ensure!(!log.is_full(&mut store)?, "the guest left the log full");
        log.read(store)
    });
    store.data().log.as_ref().map(Log::totals)
}

/// Gives one of the hooks that this host has, or else a stand-in for an import of the guest's.
fn provide(store: &mut Store<State>, import: &ImportType) -> Result<Extern> {
    if let Some(rewriting) = &store.data().rewriting
        && import.module() == rewriting.hook_module
    {
        return match (import.name(), rewriting.embedding) {
            (HOOK_NAME, Embedding::Alone | Embedding::Hosted(_)) => {
                Ok(Func::wrap(store, flush_import).into())
            }
            (REENTERED_NAME, Embedding::Hosted(_)) => {
                Ok(Func::wrap(store, |caller: Caller<State>| caller.data().stand_ins.depth).into())
            }
            (name, _) => bail!("this host has no hook named {name}"),
        };
    }
    match import.ty() {
        ExternType::Func(ty) => {
            let name = format!("{:?}.{:?}", import.module(), import.name());
            Ok(stand_in(store, name, ty).into())
        }
        other => other.default_value(store),
    }
}

fn flush_import(mut caller: Caller<State>) {
    // JavaScript can reach the log only through an instance.
    if !caller.data().is_javascript() {
        let memory = caller.get_export(MEMORY_EXPORT);
        open_log(caller.as_context_mut(), memory);
    }
    flush(caller.as_context_mut());
}

fn flush(mut store: StoreContextMut<State>) {
    store.data_mut().hook_calls += 1;
    let waits_until_full = store.data().is_javascript();
    with_log(store, |log, mut store| {
        if waits_until_full && !log.is_full(&mut store)? {
            return Ok(());
        }
        log.empty(store)
    });
}

/// Does nothing if the log is open.
fn open_log(mut store: StoreContextMut<State>, memory: Option<Extern>) {
    if store.data().log.is_some() {
        return;
    }
    let rewriting = store.data().rewriting.clone().unwrap();
    let memory = memory.ok_or_else(|| format_err!("the log is not exported"));
    let opened = memory.and_then(|memory| {
        let Rewriting {
            embedding,
            sites,
            access,
            ..
        } = rewriting;
        access.open(&mut store, memory, embedding, sites)
    });
    match opened {
        Ok(log) => store.data_mut().log = Some(log),
        Err(error) => store.data_mut().note_fault(Err(error)),
    }
}

/// Does nothing until the log is open. An error is kept as the guest's fault.
fn with_log(
    mut store: StoreContextMut<State>,
    work: impl FnOnce(&mut Log, StoreContextMut<State>) -> Result<()>,
) {
    if let Some(mut log) = store.data_mut().log.take() {
        let result = work(&mut log, store.as_context_mut());
        store.data_mut().log = Some(log);
        store.data_mut().note_fault(result);
    }
}
