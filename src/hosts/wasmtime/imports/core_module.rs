//! The imports of a core module: WASI 0.1, what the toolchains' runtimes need, and stand-ins.

use std::collections::BTreeSet;
use std::sync::Arc;

use wasmtime::error::Context;
use wasmtime::{
    Engine, Extern, ExternType, Func, FuncType, Global, ImportType, Linker, Memory, Module, Result,
    SharedMemory, Store, Table, Tag, Val, ValType, format_err,
};
use wasmtime_wasi::I32Exit;

use crate::hosts::wasmtime::compile::{Mode, engine};
use crate::hosts::wasmtime::measurement::Measurement;
use crate::hosts::wasmtime::settings::GuestSettings;
use crate::hosts::wasmtime::store::StoreData;
use crate::hosts::wasmtime::stubs::{Stubs, flag_for};
use crate::hosts::{Console, Silence};
use crate::sync::lock;
use crate::toolchain;
use crate::wire::log_memory::{HOOK_MODULE, MARK_IN_ENV, MARK_NAME, is_mark};

/// Where linkers put a module's data, so that none is at address zero.
const DATA_START: i32 = 1024;

/// A linker with every function that a core module is given, apart from the hook.
pub fn linker(engine: &Engine) -> Result<Linker<StoreData>> {
    let mut linker = Linker::new(engine);
    wasmtime_wasi::p1::add_to_linker_sync(&mut linker, |data: &mut StoreData| &mut data.wasi)?;
    linker.allow_shadowing(true);
    linker.func_wrap("wasi_snapshot_preview1", "proc_exit", proc_exit)?;
    // A mark does nothing in a module that was not rewritten.
    for (module, name) in [(HOOK_MODULE, MARK_NAME), MARK_IN_ENV] {
        linker.func_wrap(module, name, |_: u32, _: u32| {})?;
    }
    toolchain::add_imports(&mut linker)?;
    Ok(linker)
}

/// Takes the place of wasmtime's own `proc_exit`, which turns a status above 125 into a trap.
fn proc_exit(status: i32) -> Result<()> {
    Err(I32Exit(status).into())
}

/// The functions that a core module is given, each as `module.name`.
pub fn provided_imports() -> anyhow::Result<BTreeSet<String>> {
    let engine = engine(Mode::Plain, None)?;
    let console: Arc<dyn Console> = Arc::new(Silence(None));
    let data = StoreData::new(
        &GuestSettings::default(),
        &console,
        &Measurement::None,
        Arc::default(),
    )?;
    let mut store = Store::new(&engine, data);
    let names = linker(&engine)?
        .iter(&mut store)
        .map(|(module, name, _)| format!("{module}.{name}"))
        .collect();
    Ok(names)
}

/// A value for each import of `module`, in order: the linker's function, or else a stand-in.
pub fn resolve(
    linker: &Linker<StoreData>,
    store: &mut Store<StoreData>,
    module: &Module,
    stubs: &Stubs,
) -> Result<Vec<Extern>> {
    let mut values = Vec::new();
    for import in module.imports() {
        let value = match provided_function(linker, store, &import) {
            Some(function) => function.into(),
            None => stand_in(store, &import, module, stubs)
                .with_context(|| format!("the import {} cannot be provided", full_name(&import)))?,
        };
        values.push(value);
    }
    Ok(values)
}

/// The linker's function for an import, if it has one with the right name and type.
fn provided_function(
    linker: &Linker<StoreData>,
    store: &mut Store<StoreData>,
    import: &ImportType,
) -> Option<Func> {
    let provided = linker.get_by_import(&mut *store, import)?.into_func()?;
    let fits = provided.matches_ty(&*store, import.ty().func()?);
    fits.then_some(provided)
}

fn full_name(import: &ImportType) -> String {
    format!("{}.{}", import.module(), import.name())
}

/// A stub, a function that traps when it is called, or a fresh memory, table, global or tag.
fn stand_in(
    store: &mut Store<StoreData>,
    import: &ImportType,
    module: &Module,
    stubs: &Stubs,
) -> Result<Extern> {
    Ok(match import.ty() {
        ExternType::Func(ty) if is_64_bit_mark(import, &ty) => {
            Func::new(store, ty, |_, _, _| Ok(())).into()
        }
        ExternType::Func(ty) if stubs.cover(&full_name(import)) => {
            stub(store, ty, full_name(import))?.into()
        }
        ExternType::Func(ty) => trapping_function(store, ty, import).into(),
        ExternType::Memory(ty) if ty.is_shared() => SharedMemory::new(store.engine(), ty)?.into(),
        ExternType::Memory(ty) => Memory::new(store, ty)?.into(),
        ExternType::Table(ty) => {
            let null = default_value(&ty.element().clone().into())?
                .ref_()
                .context("its type is no reference")?;
            Table::new(store, ty, null)?.into()
        }
        ExternType::Global(ty) => {
            let value = initial_value(import.name(), ty.content(), module)?;
            Global::new(store, ty, value)?.into()
        }
        ExternType::Tag(ty) => Tag::new(store, &ty)?.into(),
    })
}

/// Whether an import is the mark as a guest with a 64-bit memory declares it. The linker has room
/// for only one type under each name.
fn is_64_bit_mark(import: &ImportType, ty: &FuncType) -> bool {
    is_mark(import.module(), import.name())
        && ty.params().len() == 2
        && ty.params().all(|parameter| parameter.is_i64())
        && ty.results().len() == 0
}

fn stub(store: &mut Store<StoreData>, ty: FuncType, name: String) -> Result<Func> {
    let zeros = ty.results().map(|result| default_value(&result));
    let zeros = zeros.collect::<Result<Vec<_>>>()?;
    Ok(Func::new(store, ty, move |caller, _, results| {
        lock(&caller.data().traffic).note_stub(&name);
        results.copy_from_slice(&zeros);
        Ok(())
    }))
}

fn trapping_function(store: &mut Store<StoreData>, ty: FuncType, import: &ImportType) -> Func {
    let name = full_name(import);
    let flag = flag_for(&format!("{}.", import.module()));
    Func::new(store, ty, move |_, _, _| {
        Err(format_err!(
            "it called the import {name}, which memprofile does not provide with that name and \
             type; to run it with its own glue, use memprofile exec, or to have that return zero, \
             pass {flag}"
        ))
    })
}

/// The value of an imported global. A relocatable module gets its data near the start of the memory
/// that it imports, and its stack at the end.
fn initial_value(name: &str, ty: &ValType, module: &Module) -> Result<Val> {
    if ty.is_i32() {
        if name == "__memory_base" {
            return Ok(Val::I32(DATA_START));
        }
        if name == "__stack_pointer"
            && let Some(bytes) = imported_memory_bytes(module)
        {
            return Ok(Val::I32(bytes as i32));
        }
    }
    let mut toolchains = toolchain::ALL.iter();
    if ty.is_f64()
        && let Some(value) = toolchains.find_map(|toolchain| toolchain.imported_constant(name))
    {
        return Ok(value.into());
    }
    default_value(ty)
}

/// The initial size of the first memory that a module imports.
fn imported_memory_bytes(module: &Module) -> Option<u64> {
    let memory = module
        .imports()
        .find_map(|import| import.ty().memory().cloned())?;
    Some(memory.minimum() * memory.page_size())
}

fn default_value(ty: &ValType) -> Result<Val> {
    Val::default_for_ty(ty).context("its type has no default value")
}
