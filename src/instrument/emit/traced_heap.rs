//! Has the host trace the heap as each of the guest's own collections starts.
//!
//! ```text
//! allocator:  has_allocated = 1; the body
//! marking:    if has_allocated { has_allocated = 0; offer the heap }; the body
//! ```
//!
//! A marking function is called many times in one collection, and no allocation ends in between.

use anyhow::{Context, Result};
use walrus::{FunctionId, InstrSeqBuilder, Module};

use super::collected_heap;
use super::edit::{add_variable, defined_function, if_nonzero};
use super::log::Log;
use crate::instrument::plan::{CallGraph, Plan};
use crate::module::Layout;
use crate::toolchain::TracedRuntime;

pub fn add(
    module: &mut Module,
    graph: &CallGraph,
    layout: &Layout,
    plan: &Plan,
    runtime: &TracedRuntime,
    log: &Log,
) -> Result<()> {
    let stack_pointer = layout
        .stack_pointer()
        .and_then(|index| module.globals.iter().nth(index as usize))
        .context("the module has no stack pointer")?
        .id();
    let has_allocated = add_variable(module);
    for &allocator in plan.hooks.keys() {
        before_body(module, graph.ids[allocator], |code| {
            code.i32_const(1).global_set(has_allocated);
        });
    }
    for &marking in &runtime.marking {
        before_body(module, graph.ids[marking.into()], |code| {
            code.global_get(has_allocated);
            if_nonzero(code, |code| {
                code.i32_const(0).global_set(has_allocated);
                collected_heap::offer_from_own_code(code, log, stack_pointer);
            });
        });
    }
    collected_heap::show_to_host(module, log, stack_pointer);
    Ok(())
}

fn before_body(module: &mut Module, id: FunctionId, write: impl FnOnce(&mut InstrSeqBuilder)) {
    let function = defined_function(&mut module.funcs, id);
    function.builder_mut().func_body().block_at(0, None, write);
}
