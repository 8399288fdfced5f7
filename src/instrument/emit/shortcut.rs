//! Takes the thin layers of an allocator out of its own inner calls.
//!
//! Rust's shim calls `malloc`, which only passes its argument to `dlmalloc`. With the shim's call
//! led straight to `dlmalloc`, neither hook can run inside the other, and both are spared the check
//! for it.

use std::collections::BTreeMap;

use walrus::ir::Instr;
use walrus::{FunctionId, FunctionKind, Module};

use crate::instrument::plan::{CallGraph, NodeId};
use crate::module::FunctionIndex;
use crate::toolchain::Role;

/// For each function of the allocator that only forwards its parameters, the function they go to.
type Shortcuts = BTreeMap<NodeId, FunctionId>;

/// Changes the code and the graph alike, so it comes before the plan.
pub fn apply(module: &mut Module, graph: &mut CallGraph, hooks: &BTreeMap<FunctionIndex, Role>) {
    let shortcuts = find_shortcuts(module, graph, hooks);
    let outside = graph.reachable_outside(hooks);
    for function in graph.bodies.nodes() {
        let is_hook = hooks.contains_key(&FunctionIndex::from_index(function.index()));
        // A call that the program can make has to pass the hook.
        if outside.contains(function) && !is_hook {
            continue;
        }
        let calls = &graph.bodies[function].calls;
        if calls
            .iter()
            .any(|call| shortcuts.contains_key(&call.target))
        {
            redirect_code(module, graph, function, &shortcuts);
            redirect_edges(graph, function, &shortcuts);
        }
    }
}

fn find_shortcuts(
    module: &Module,
    graph: &CallGraph,
    hooks: &BTreeMap<FunctionIndex, Role>,
) -> Shortcuts {
    let mut shortcuts = Shortcuts::new();
    for (&hook, role) in hooks {
        // A hook that counts inside another has to see the allocator's own calls too.
        if !role.counts_nested
            && let Some(target) = forwards_to(module, graph.ids[hook.into()])
        {
            shortcuts.insert(hook.into(), target);
        }
    }
    shortcuts
}

/// Leads a function's plain, direct calls past the layers that only forward.
fn redirect_code(module: &mut Module, graph: &CallGraph, function: NodeId, shortcuts: &Shortcuts) {
    let id = graph.ids[function];
    let code = module.funcs.get_mut(id).kind.unwrap_local_mut();
    for &block in &graph.bodies[function].blocks_to_edit {
        for (instruction, _) in &mut code.block_mut(block).instrs {
            if let Instr::Call(call) = instruction
                && let Some(&target) = shortcuts.get(&call.func.into())
            {
                call.func = target;
            }
        }
    }
}

/// Makes the graph say what [`redirect_code`] has made of a function.
fn redirect_edges(graph: &mut CallGraph, function: NodeId, shortcuts: &Shortcuts) {
    let calls = &mut graph.bodies[function].calls;
    for call in calls.iter_mut().filter(|call| !call.is_tail) {
        if let Some(&target) = shortcuts.get(&call.target) {
            call.target = target.into();
        }
    }
    graph.callees[function] = calls.iter().map(|call| call.target).collect();
}

/// The callee of a function that does nothing but pass its parameters to one of its own type.
fn forwards_to(module: &Module, id: FunctionId) -> Option<FunctionId> {
    let FunctionKind::Local(function) = &module.funcs.get(id).kind else {
        return None;
    };
    let instructions = &function.block(function.entry_block()).instrs;
    let [arguments @ .., (Instr::Call(call), _)] = instructions.as_slice() else {
        return None;
    };
    if arguments.len() != function.args.len() || module.funcs.get(call.func).ty() != function.ty() {
        return None;
    }
    for ((argument, _), &parameter) in arguments.iter().zip(&function.args) {
        if !matches!(argument, Instr::LocalGet(get) if get.local == parameter) {
            return None;
        }
    }
    Some(call.func)
}
