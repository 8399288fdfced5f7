//! Small edits and runs of instructions that several passes need.

use walrus::ir::{BinaryOp, Call, CallIndirect, CallRef, Instr, InstrLocId, UnaryOp, Value};
use walrus::{
    ConstExpr, FunctionId, GlobalId, InstrSeqBuilder, LocalFunction, Memory, Module,
    ModuleFunctions, ValType,
};

use crate::instrument::plan::inner_blocks;
use crate::wire::log_memory::PAGE_BYTES;

/// The code of a function that is known to be no import.
pub fn defined_function(functions: &mut ModuleFunctions, id: FunctionId) -> &mut LocalFunction {
    functions.get_mut(id).kind.unwrap_local_mut()
}

/// Adds a mutable `i32` global that starts at zero.
pub fn add_variable(module: &mut Module) -> GlobalId {
    let mutable = true;
    let shared = false;
    let zero = ConstExpr::Value(Value::I32(0));
    module
        .globals
        .add_local(ValType::I32, mutable, shared, zero)
}

/// Adds a mutable `i64` global that starts at zero.
pub fn add_wide_variable(module: &mut Module) -> GlobalId {
    let mutable = true;
    let shared = false;
    let zero = ConstExpr::Value(Value::I64(0));
    module
        .globals
        .add_local(ValType::I64, mutable, shared, zero)
}

/// Takes out each instruction, in inner blocks too, for `write` to put back with whatever it adds.
pub fn each_instruction(
    function: &mut LocalFunction,
    write: impl Fn(&mut InstrSeqBuilder, Instr, InstrLocId),
) {
    let mut pending = vec![function.entry_block()];
    while let Some(block) = pending.pop() {
        let code = &mut function.builder_mut().instr_seq(block);
        for (instruction, position) in std::mem::take(code.instrs_mut()) {
            inner_blocks(&instruction, |inner| pending.push(inner));
            write(code, instruction, position);
        }
    }
}

/// Appends an instruction that a stack trace is to show at `position` of the original.
pub fn append_at(code: &mut InstrSeqBuilder, instruction: Instr, position: InstrLocId) {
    code.instrs_mut().push((instruction, position));
}

/// Appends an `if` with an empty `else`. The condition is on the operand stack.
pub fn if_nonzero(code: &mut InstrSeqBuilder, then: impl FnOnce(&mut InstrSeqBuilder)) {
    code.if_else(None, then, |_| {});
}

/// Appends an `if` that has only an `else`. The condition is on the operand stack.
pub fn if_zero(code: &mut InstrSeqBuilder, then: impl FnOnce(&mut InstrSeqBuilder)) {
    code.if_else(None, |_| {}, then);
}

/// Puts the smaller of two unsigned `i64`s on the operand stack. `push_both` puts them there, and
/// is used twice.
pub fn push_minimum(code: &mut InstrSeqBuilder, push_both: impl Fn(&mut InstrSeqBuilder)) {
    // select(a, b, a < b)
    push_both(code);
    push_both(code);
    code.binop(BinaryOp::I64LtU).select(None);
}

/// The ordinary call that a tail call makes. Gives nothing for any other instruction.
pub fn as_plain_call(instruction: &Instr) -> Option<Instr> {
    Some(match instruction {
        Instr::ReturnCall(call) => Instr::Call(Call { func: call.func }),
        Instr::ReturnCallIndirect(call) => Instr::CallIndirect(CallIndirect {
            ty: call.ty,
            table: call.table,
        }),
        Instr::ReturnCallRef(call) => Instr::CallRef(CallRef { ty: call.ty }),
        _ => return None,
    })
}

/// The base-two logarithm of a memory's page size.
pub fn page_bits(memory: &Memory) -> u32 {
    memory.page_size_log2.unwrap_or(PAGE_BYTES.ilog2())
}

/// Puts a memory's size in bytes on the operand stack, as an `i64`.
pub fn push_memory_bytes(code: &mut InstrSeqBuilder, memory: &Memory) {
    // memory.size << page_bits
    code.memory_size(memory.id());
    if !memory.memory64 {
        code.unop(UnaryOp::I64ExtendUI32);
    }
    code.i64_const(page_bits(memory).into())
        .binop(BinaryOp::I64Shl);
}
