//! Finds something for each of a module's imports.

use wasmtime::error::Context;
use wasmtime::{
    Engine, Extern, ExternType, Func, Global, ImportType, Linker, Memory, Module, Result, SharedMemory, Store, Table,
    Tag, Val, ValType, format_err,
};
use wasmtime_wasi::I32Exit;

use super::host::Host;
use super::moonbit;

pub fn linker(engine: &Engine) -> Result<Linker<Host>> {
    let mut linker = Linker::new(engine);
    wasmtime_wasi::p1::add_to_linker_sync(&mut linker, |host: &mut Host| &mut host.wasi)?;
    // wasmtime's own turns a status above 125 into a trap.
    linker.allow_shadowing(true).func_wrap("wasi_snapshot_preview1", "proc_exit", |status: i32| -> Result<()> {
        Err(I32Exit(status).into())
    })?;
    moonbit::add_to_linker(&mut linker)?;
    Ok(linker)
}

pub fn resolve(linker: &Linker<Host>, store: &mut Store<Host>, module: &Module) -> Result<Vec<Extern>> {
    let resolve_one = |import: ImportType| match (linker.get_by_import(&mut *store, &import), import.ty()) {
        (Some(Extern::Func(provided)), ExternType::Func(wanted)) if provided.matches_ty(&*store, &wanted) => {
            Ok(provided.into())
        }
        _ => stand_in(store, &import).with_context(|| format!("the import {} cannot be provided", name(&import))),
    };
    module.imports().map(resolve_one).collect()
}

fn name(import: &ImportType) -> String {
    format!("{}.{}", import.module(), import.name())
}

/// A function that traps when it is called, or a fresh memory, table, global or tag.
fn stand_in(store: &mut Store<Host>, import: &ImportType) -> Result<Extern> {
    let default = |ty: &ValType| Val::default_for_ty(ty).context("its type has no default value");
    Ok(match import.ty() {
        ExternType::Func(ty) => {
            let name = name(import);
            let trap = move || format_err!("it called the import {name}, which memprofile does not provide");
            Func::new(store, ty, move |_, _, _| Err(trap())).into()
        }
        ExternType::Memory(ty) if ty.is_shared() => SharedMemory::new(store.engine(), ty)?.into(),
        ExternType::Memory(ty) => Memory::new(store, ty)?.into(),
        ExternType::Table(ty) => {
            let empty = default(&ty.element().clone().into())?.ref_().context("its type is no reference")?;
            Table::new(store, ty, empty)?.into()
        }
        ExternType::Global(ty) => {
            let zero = default(ty.content())?;
            Global::new(store, ty, zero)?.into()
        }
        ExternType::Tag(ty) => Tag::new(store, &ty)?.into(),
    })
}
