//! The places where the host enters the guest: its start and its exports.

use rustc_hash::FxHashMap;
use walrus::ir::{BinaryOp, MemArg, StoreKind, UnaryOp};
use walrus::{ExportItem, FunctionBuilder, FunctionId, Module, ValType};

use super::log_memory::{CURSOR, LOG_START, PAGE_BYTES};
use super::log_writer::{Log, Operand, WORD};
use super::plan::Plan;
use crate::module::Layout;
use crate::record::event;

/// Adds a function that logs the size of the guest's memories and calls the host hook.
pub fn add_memory_report(module: &mut Module, log: &Log) -> FunctionId {
    let mut builder = FunctionBuilder::new(&mut module.types, &[], &[]);
    let (cursor, bytes) = (module.locals.add(ValType::I32), Operand::new(&mut module.locals, ValType::I64));
    let code = &mut builder.func_body();
    code.i64_const(0);
    for memory in module.memories.iter().filter(|memory| memory.id() != log.memory) {
        code.memory_size(memory.id());
        if !memory.memory64 {
            code.unop(UnaryOp::I64ExtendUI32);
        }
        let page_bits = memory.page_size_log2.unwrap_or(PAGE_BYTES.ilog2());
        code.i64_const(page_bits.into()).binop(BinaryOp::I64Shl).binop(BinaryOp::I64Add);
    }
    code.local_set(bytes.local);
    log.load_cursor(code, cursor);
    log.write_notice(code, cursor, event::MEMORY_SIZE, bytes);
    log.publish(code, cursor);
    code.call(log.flush);
    builder.finish(Vec::new(), &mut module.funcs)
}

pub fn wrap(module: &mut Module, layout: &Layout, plan: &mut Plan, log: &Log, report_memory: FunctionId) {
    let exports: Vec<_> = module.exports.iter().map(|export| (export.id(), export.item)).collect();
    let mut wrappers = FxHashMap::default();
    for (export, item) in exports {
        let ExportItem::Function(function) = item else { continue };
        if plan.allocates[function.index()] {
            let wrapper = *wrappers.entry(function).or_insert_with(|| add_wrapper(module, layout, plan, log, function));
            module.exports.get_mut(export).item = wrapper.into();
        }
    }

    let guest_start = module.start.map(|function| add_wrapper(module, layout, plan, log, function));
    let mut builder = FunctionBuilder::new(&mut module.types, &[], &[]);
    let code = &mut builder.func_body();
    code.i32_const(0).i32_const(LOG_START as i32);
    code.store(log.memory, StoreKind::I32 { atomic: false }, MemArg { align: WORD, offset: CURSOR.into() });
    code.call(report_memory);
    if let Some(start) = guest_start {
        code.call(start);
    }
    module.start = Some(builder.finish(Vec::new(), &mut module.funcs));
}

/// A function leaves the stack's top wherever its last call put it, so it is put back for the next entry.
fn add_wrapper(module: &mut Module, layout: &Layout, plan: &mut Plan, log: &Log, function: FunctionId) -> FunctionId {
    let (params, results) = module.types.params_results(module.funcs.get(function).ty());
    let (params, results) = (params.to_vec(), results.to_vec());
    let arguments: Vec<_> = params.iter().map(|&ty| module.locals.add(ty)).collect();
    let top = module.locals.add(ValType::I32);
    let mut builder = FunctionBuilder::new(&mut module.types, &params, &results);
    let code = &mut builder.func_body();
    code.global_get(log.stack_top).local_set(top);
    if let Some(body) = layout.body(function.index() as u32).filter(|_| plan.hooks.contains_key(&function.index())) {
        log.push_frame(code, top, plan.add_entry_site(body.start));
    }
    for &argument in &arguments {
        code.local_get(argument);
    }
    code.call(function).local_get(top).global_set(log.stack_top);
    builder.finish(arguments, &mut module.funcs)
}
