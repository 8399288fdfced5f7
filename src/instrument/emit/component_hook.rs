//! The hook of a component's module, which may not always call an import.
//!
//! It tries to grow the log's memory instead. [`crate::wire::log_memory`] has the host's side.

use walrus::ir::{BinaryOp, LoadKind, MemArg, StoreKind, Value};
use walrus::{FunctionBuilder, FunctionId, InstrSeqBuilder, Memory, MemoryId, Module, ValType};

use super::edit::{if_nonzero, push_memory_bytes};
use crate::wire::log_memory::{CURSOR, HEAP_MARK, LOG_FULL};

const NO_OFFSET: MemArg = MemArg {
    align: 1,
    offset: 0,
};

/// With `marks_heap`, the host can find the module's first memory.
pub fn add(module: &mut Module, log: MemoryId, marks_heap: bool) -> FunctionId {
    let saved = module.locals.add(ValType::I64);
    let mut builder = FunctionBuilder::new(&mut module.types, &[], &[]);
    let code = &mut builder.func_body();
    let first_memory = module.memories.iter().next();
    let heap = first_memory.filter(|heap| marks_heap && heap.id() != log && !heap.shared);

    if let Some(heap) = heap {
        // saved = heap[0]; heap[0] = HEAP_MARK
        if_mark_fits(code, heap, |code| {
            push_address_zero(code, heap);
            code.load(heap.id(), LoadKind::I64 { atomic: false }, NO_OFFSET)
                .local_set(saved);
            store_at_zero(code, heap, |code| {
                code.i64_const(i64::from_le_bytes(HEAP_MARK));
            });
        });
    }
    code.i32_const(1).memory_grow(log).drop();
    if let Some(heap) = heap {
        // heap[0] = saved
        if_mark_fits(code, heap, |code| {
            store_at_zero(code, heap, |code| {
                code.local_get(saved);
            });
        });
    }
    trap_if_full(code, log);
    builder.finish(Vec::new(), &mut module.funcs)
}

/// A store's limiter can keep the request from the host, and events would then be lost.
fn trap_if_full(code: &mut InstrSeqBuilder, log: MemoryId) {
    // if memory[CURSOR] >= LOG_FULL { unreachable }
    code.i32_const(CURSOR as i32)
        .load(log, LoadKind::I32 { atomic: false }, NO_OFFSET)
        .i32_const(LOG_FULL as i32)
        .binop(BinaryOp::I32GeU);
    if_nonzero(code, |code| {
        code.unreachable();
    });
}

fn if_mark_fits(
    code: &mut InstrSeqBuilder,
    heap: &Memory,
    then: impl FnOnce(&mut InstrSeqBuilder),
) {
    push_memory_bytes(code, heap);
    code.i64_const(HEAP_MARK.len() as i64)
        .binop(BinaryOp::I64GeU);
    if_nonzero(code, then);
}

fn store_at_zero(
    code: &mut InstrSeqBuilder,
    heap: &Memory,
    push_value: impl FnOnce(&mut InstrSeqBuilder),
) {
    push_address_zero(code, heap);
    push_value(code);
    code.store(heap.id(), StoreKind::I64 { atomic: false }, NO_OFFSET);
}

fn push_address_zero(code: &mut InstrSeqBuilder, heap: &Memory) {
    code.const_(if heap.memory64 {
        Value::I64(0)
    } else {
        Value::I32(0)
    });
}
