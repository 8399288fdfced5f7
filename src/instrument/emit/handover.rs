//! Logs the values that JavaScript gets from an entry point, for a leak scan.
//!
//! A scan cannot see JavaScript's variables, so a block whose address went there is not called
//! lost. An address leaves as a result, or in the word that an argument points to, as with
//! `sqlite3_open(name, &db)`. The host itself logs the arguments of the guest's imports.

use walrus::ir::{BinaryOp, UnaryOp};
use walrus::{FunctionBuilder, FunctionId, InstrSeqBuilder, LocalId, Module, ValType};

use super::edit::push_memory_bytes;
use super::log::Log;
use super::log_writer::LogWriter;
use super::operands::{Operand, load_address};
use crate::wire::event;
use crate::wire::log_memory::{CALLER_MODE, PASS_THROUGH};

/// The size of the widest address.
const ADDRESS_BYTES: i64 = 8;

/// Both functions take an `i64`.
#[derive(Clone, Copy)]
pub struct Handover {
    log_value: FunctionId,
    log_pointee: FunctionId,
}

/// The handover of one wrapper.
pub struct HandoverOfCall {
    functions: Handover,
    /// Holds whether the results go straight back to the guest, through glue.
    passes_through: LocalId,
}

impl Handover {
    pub fn add_to(module: &mut Module, log: &Log) -> Self {
        let log_value = add_value_logger(module, log, event::HANDED_OVER);
        Self {
            log_value,
            log_pointee: add_pointee_logger(module, log, log_value),
        }
    }

    /// It comes before the wrapper pushes its caller's frame, which resets the mode.
    pub fn enter(
        self,
        code: &mut InstrSeqBuilder,
        module: &mut Module,
        log: &Log,
    ) -> HandoverOfCall {
        let passes_through = module.locals.add(ValType::I32);
        // passes_through = memory[CALLER_MODE] == PASS_THROUGH
        code.i32_const(0);
        log.load_word(code, CALLER_MODE);
        code.i32_const(PASS_THROUGH as i32).binop(BinaryOp::I32Eq);
        code.local_set(passes_through);
        HandoverOfCall {
            functions: self,
            passes_through,
        }
    }
}

impl HandoverOfCall {
    /// The call's results are on the operand stack, and are left there.
    pub fn log(
        &self,
        code: &mut InstrSeqBuilder,
        module: &mut Module,
        arguments: &[LocalId],
        result_types: &[ValType],
    ) {
        let locals = &mut module.locals;
        let results: Vec<_> = result_types.iter().map(|&ty| locals.add(ty)).collect();
        for &result in results.iter().rev() {
            code.local_set(result);
        }
        code.block(None, |code| {
            let skip = code.id();
            code.local_get(self.passes_through).br_if(skip);
            call_for_integers(code, module, &results, self.functions.log_value);
            call_for_integers(code, module, arguments, self.functions.log_pointee);
        });
        for &result in &results {
            code.local_get(result);
        }
    }
}

/// Calls `function` with each of the integers among `values`, as an `i64`.
pub(super) fn call_for_integers(
    code: &mut InstrSeqBuilder,
    module: &Module,
    values: &[LocalId],
    function: FunctionId,
) {
    for &value in values {
        if let ty @ (ValType::I32 | ValType::I64) = module.locals.get(value).ty() {
            Operand::of_local(value, ty).push_as_i64(code);
            code.call(function);
        }
    }
}

/// Adds a function that logs an `i64` as a notice of the kind `kind`, unless it is zero.
pub(super) fn add_value_logger(module: &mut Module, log: &Log, kind: u32) -> FunctionId {
    let value = Operand::new(&mut module.locals, ValType::I64);
    let writer = LogWriter::new(log, &mut module.locals);
    let mut builder = FunctionBuilder::new(&mut module.types, &[ValType::I64], &[]);
    let code = &mut builder.func_body();
    value.skip_if_zero(code);
    writer.begin(code);
    writer.write_notice(code, kind, value);
    writer.commit(code);
    builder.finish(vec![value.local], &mut module.funcs)
}

fn add_pointee_logger(module: &mut Module, log: &Log, log_value: FunctionId) -> FunctionId {
    let argument = Operand::new(&mut module.locals, ValType::I64);
    let mut builder = FunctionBuilder::new(&mut module.types, &[ValType::I64], &[]);
    if let Some(heap) = log.heap(module) {
        let code = &mut builder.func_body();
        let done = code.id();
        // if argument >= heap_bytes || heap_bytes - argument < ADDRESS_BYTES { return }
        code.local_get(argument.local);
        push_memory_bytes(code, heap);
        code.binop(BinaryOp::I64GeU).br_if(done);
        push_memory_bytes(code, heap);
        code.local_get(argument.local).binop(BinaryOp::I64Sub);
        code.i64_const(ADDRESS_BYTES).binop(BinaryOp::I64LtU);
        code.br_if(done);

        // log_value(*argument)
        let (heap, is_64_bit) = (heap.id(), heap.memory64);
        let locals = &mut module.locals;
        let mut pointer = argument;
        if !is_64_bit {
            pointer = Operand::new(locals, ValType::I32);
            code.local_get(argument.local).unop(UnaryOp::I32WrapI64);
            code.local_set(pointer.local);
        }
        let pointee = load_address(code, locals, heap, pointer);
        pointee.push_as_i64(code);
        code.call(log_value);
    }
    builder.finish(vec![argument.local], &mut module.funcs)
}
