//! Lets the host find the garbage in a heap that has a collector, whenever the guest is not running.
//!
//! For that it needs the memory, and the place in the runtime's stack at which the guest has left.

use walrus::ir::{BinaryOp, UnaryOp};
use walrus::{GlobalId, ImportKind, InstrSeqBuilder, Module};

use super::edit::if_nonzero;
use super::log::Log;
use super::roots::store_copy;
use super::wrapping::{wrap_exports, wrap_imports};
use crate::wire::log_memory::{COLLECTED_EXPORT, MOST_OFFERS_AT_MARKS, OFFERS_HEAP, STACK_TOP};

pub fn show_to_host(module: &mut Module, log: &Log, stack_pointer: GlobalId) {
    let imports = module.imports.iter().filter_map(|it| match it.kind {
        ImportKind::Function(function) if !log.owns_function(function) => Some(function),
        _ => None,
    });
    let imports: Vec<_> = imports.collect();
    wrap_imports(module, &imports, &|code, _, inner| {
        leave(code, log, stack_pointer);
        inner.write(code);
        enter(code, log);
    });
    wrap_exports(module, |_| true, &|code, _, inner| {
        enter(code, log);
        inner.write(code);
        leave(code, log, stack_pointer);
    });
    if let Some(heap) = log.heap(module).map(|memory| memory.id()) {
        module.exports.add(COLLECTED_EXPORT, heap);
    }
}

/// Has the host look for garbage now, unless it has done so too often.
pub fn offer_at_mark(code: &mut InstrSeqBuilder, log: &Log, offers_made: GlobalId) {
    // if offers_made < MOST_OFFERS_AT_MARKS { ... }
    code.global_get(offers_made)
        .i32_const(MOST_OFFERS_AT_MARKS as i32)
        .binop(BinaryOp::I32LtU);
    if_nonzero(code, |code| {
        // offers_made += 1
        code.global_get(offers_made).i32_const(1);
        code.binop(BinaryOp::I32Add).global_set(offers_made);
        offer(code, log);
    });
}

/// Has the host look for garbage now, where the guest has not left through an import.
pub fn offer_from_own_code(code: &mut InstrSeqBuilder, log: &Log, stack_pointer: GlobalId) {
    leave(code, log, stack_pointer);
    offer(code, log);
    enter(code, log);
}

fn offer(code: &mut InstrSeqBuilder, log: &Log) {
    // memory[OFFERS_HEAP] = 1; flush(); memory[OFFERS_HEAP] = 0
    code.i32_const(0).i32_const(1);
    log.store_word(code, OFFERS_HEAP);
    code.call(log.flush);
    code.i32_const(0).i32_const(0);
    log.store_word(code, OFFERS_HEAP);
}

fn leave(code: &mut InstrSeqBuilder, log: &Log, stack_pointer: GlobalId) {
    store_copy(code, log, STACK_TOP, |code| {
        code.global_get(stack_pointer).unop(UnaryOp::I64ExtendUI32);
    });
}

fn enter(code: &mut InstrSeqBuilder, log: &Log) {
    store_copy(code, log, STACK_TOP, |code| {
        code.i64_const(0);
    });
}
