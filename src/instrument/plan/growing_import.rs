//! Finds the import through which a toolchain's glue grows the memory for the guest.

use walrus::{Function, FunctionId, FunctionKind, Module, ValType};

use super::body::Body;
use super::node::NodeMap;
use crate::instrument::options::Embedding;
use crate::toolchain;

pub fn find(module: &Module, bodies: &NodeMap<Body>, embedding: Embedding) -> Option<FunctionId> {
    let named = find_by_name(module);
    if named.is_none() && embedding.is_hosted() {
        return find_by_use(module, bodies);
    }
    named
}

fn find_by_name(module: &Module) -> Option<FunctionId> {
    toolchain::ALL
        .iter()
        .filter_map(|toolchain| toolchain.memory_growing_import())
        .find_map(|import| module.imports.get_func(import.module, import.name).ok())
}

/// A release build renames its imports. The one that grows memory is then known by its type, and by
/// being called only where the memory's size is looked at.
fn find_by_use(module: &Module, bodies: &NodeMap<Body>) -> Option<FunctionId> {
    module
        .funcs
        .iter()
        .filter(|function| is_import_from_i32_to_i32(module, function))
        .map(Function::id)
        .find(|&import| is_called_only_by_size_readers(import, bodies))
}

fn is_import_from_i32_to_i32(module: &Module, function: &Function) -> bool {
    matches!(function.kind, FunctionKind::Import(_))
        && module.types.params(function.ty()) == [ValType::I32]
        && module.types.results(function.ty()) == [ValType::I32]
}

/// False for an import that is never called.
fn is_called_only_by_size_readers(import: FunctionId, bodies: &NodeMap<Body>) -> bool {
    let mut callers = bodies
        .values()
        .filter(|body| body.has_call_to(import.into()))
        .peekable();
    callers.peek().is_some() && callers.all(|body| body.reads_memory_size)
}
