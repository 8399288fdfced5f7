//! Takes the thin layers of an allocator out of its own inner calls.
//!
//! Rust's shim calls `malloc`, which only passes its argument to `dlmalloc`. With that call led straight
//! to `dlmalloc`, neither hook can run inside the other, and both are spared the check for it.

use std::collections::BTreeMap;

use walrus::ir::Instr;
use walrus::{FunctionId, FunctionKind, Module};

use crate::instrument::plan::CallGraph;
use crate::module::FunctionIndex;
use crate::toolchain::Role;

pub fn apply(module: &mut Module, graph: &mut CallGraph, hooks: &BTreeMap<FunctionIndex, Role>) {
    let shortcut =
        |hook: &FunctionIndex| Some((hook.index(), forwards_to(module, graph.ids[hook.index()])?));
    let shortcuts: BTreeMap<_, _> = hooks
        .iter()
        .filter(|hook| !hook.1.counts_nested)
        .map(|hook| hook.0)
        .filter_map(shortcut)
        .collect();
    let outside = graph.outside(hooks);
    for (function, body) in graph.bodies.iter_mut().enumerate() {
        let is_inner =
            !outside[function] || hooks.contains_key(&FunctionIndex::from_index(function));
        if !is_inner
            || !body
                .calls
                .iter()
                .any(|call| shortcuts.contains_key(&call.target))
        {
            continue;
        }
        let code = module
            .funcs
            .get_mut(graph.ids[function])
            .kind
            .unwrap_local_mut();
        for &block in &body.busy_blocks {
            for (instruction, _) in &mut code.block_mut(block).instrs {
                if let Instr::Call(call) = instruction {
                    call.func = shortcuts
                        .get(&call.func.index())
                        .copied()
                        .unwrap_or(call.func);
                }
            }
        }
        for call in body.calls.iter_mut().filter(|call| !call.is_tail) {
            call.target = shortcuts
                .get(&call.target)
                .map_or(call.target, FunctionId::index);
        }
        graph.callees[function] = body.calls.iter().map(|call| call.target).collect();
    }
}

/// The function of the same type that this one passes its parameters to, if it does nothing else.
fn forwards_to(module: &Module, id: FunctionId) -> Option<FunctionId> {
    let FunctionKind::Local(function) = &module.funcs.get(id).kind else {
        return None;
    };
    let mut instructions = function
        .block(function.entry_block())
        .iter()
        .map(|(instruction, _)| instruction);
    let passes_all = function
        .args
        .iter()
        .all(|&parameter| matches!(instructions.next(), Some(Instr::LocalGet(get)) if get.local == parameter));
    match (instructions.next(), instructions.next()) {
        (Some(Instr::Call(call)), None)
            if passes_all && module.funcs.get(call.func).ty() == function.ty() =>
        {
            Some(call.func)
        }
        _ => None,
    }
}
