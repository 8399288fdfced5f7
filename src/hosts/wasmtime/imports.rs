//! Finds something for each of a module's imports.

use std::collections::BTreeSet;
use std::sync::Arc;

use wasmtime::error::Context;
use wasmtime::{
    Engine, Extern, ExternType, Func, FuncType, Global, ImportType, Linker, Memory, Module, Result,
    SharedMemory, Store, Table, Tag, Val, ValType, format_err,
};
use wasmtime_wasi::I32Exit;

use super::host::Host;
use super::{Console, GuestSettings, Mode, Probe, Silence, engine};
use crate::module::Layout;
use crate::toolchain;
use crate::wire::log_memory::{HOOK_MODULE, MARK_NAME};

/// Where linkers put a module's data, so that none is at address zero.
const DATA_START: i32 = 1024;

pub fn linker(engine: &Engine) -> Result<Linker<Host>> {
    let mut linker = Linker::new(engine);
    wasmtime_wasi::p1::add_to_linker_sync(&mut linker, |host: &mut Host| &mut host.wasi)?;
    // wasmtime's own turns a status above 125 into a trap.
    linker.allow_shadowing(true).func_wrap(
        "wasi_snapshot_preview1",
        "proc_exit",
        |status: i32| -> Result<()> { Err(I32Exit(status).into()) },
    )?;
    linker.func_wrap(HOOK_MODULE, MARK_NAME, |_: u32, _: u32| {})?;
    toolchain::add_imports(&mut linker)?;
    Ok(linker)
}

/// Each as `module.name`.
pub fn provided_imports() -> anyhow::Result<BTreeSet<String>> {
    let engine = engine(Mode::Plain, None)?;
    let console: Arc<dyn Console> = Arc::new(Silence(None));
    let mut store = Store::new(
        &engine,
        Host::new(&GuestSettings::default(), &console, &Probe::None)?,
    );
    Ok(linker(&engine)?
        .iter(&mut store)
        .map(|(module, name, _)| format!("{module}.{name}"))
        .collect())
}

/// Refuses a module whose work would be done on threads that cannot be started.
pub fn check_imports(layout: &Layout) -> anyhow::Result<()> {
    anyhow::ensure!(
        !layout
            .imports
            .iter()
            .any(|import| (import.module, import.name) == ("wasi", "thread-spawn")),
        "the module uses wasi-threads, which wasmtime no longer runs; build it for wasm32-wasip1, without threads"
    );
    Ok(())
}

pub fn resolve(
    linker: &Linker<Host>,
    store: &mut Store<Host>,
    module: &Module,
) -> Result<Vec<Extern>> {
    let resolve_one =
        |import: ImportType| match (linker.get_by_import(&mut *store, &import), import.ty()) {
            (Some(Extern::Func(provided)), ExternType::Func(wanted))
                if provided.matches_ty(&*store, &wanted) =>
            {
                Ok(provided.into())
            }
            _ => stand_in(store, &import, module)
                .with_context(|| format!("the import {} cannot be provided", name(&import))),
        };
    module.imports().map(resolve_one).collect()
}

fn name(import: &ImportType) -> String {
    format!("{}.{}", import.module(), import.name())
}

fn is_wide_mark(ty: &FuncType) -> bool {
    ty.results().len() == 0
        && ty
            .params()
            .map(|parameter| parameter.is_i64())
            .eq([true; 2])
}

/// A function that traps when it is called, or a fresh memory, table, global or tag.
fn stand_in(store: &mut Store<Host>, import: &ImportType, module: &Module) -> Result<Extern> {
    let default = |ty: &ValType| Val::default_for_ty(ty).context("its type has no default value");
    Ok(match import.ty() {
        // This is the mark of a 64-bit memory.
        ExternType::Func(ty)
            if (import.module(), import.name()) == (HOOK_MODULE, MARK_NAME)
                && is_wide_mark(&ty) =>
        {
            Func::new(store, ty, |_, _, _| Ok(())).into()
        }
        ExternType::Func(ty) => {
            let name = name(import);
            let trap = move || {
                format_err!(
                    "it called the import {name}, which memprofile does not provide with that name and type; to run it with its own glue, use memprofile exec"
                )
            };
            Func::new(store, ty, move |_, _, _| Err(trap())).into()
        }
        ExternType::Memory(ty) if ty.is_shared() => SharedMemory::new(store.engine(), ty)?.into(),
        ExternType::Memory(ty) => Memory::new(store, ty)?.into(),
        ExternType::Table(ty) => {
            let empty = default(&ty.element().clone().into())?
                .ref_()
                .context("its type is no reference")?;
            Table::new(store, ty, empty)?.into()
        }
        ExternType::Global(ty) => {
            let memory = module
                .imports()
                .find_map(|import| import.ty().memory().cloned());
            let value = match (import.name(), ty.content(), memory) {
                ("__stack_pointer", ValType::I32, Some(memory)) => {
                    Val::I32((memory.minimum() * memory.page_size()) as i32)
                }
                ("__memory_base", ValType::I32, _) => Val::I32(DATA_START),
                (_, ty, _) => default(ty)?,
            };
            Global::new(store, ty, value)?.into()
        }
        ExternType::Tag(ty) => Tag::new(store, &ty)?.into(),
    })
}
