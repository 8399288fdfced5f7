//! Edits that several passes make.

use walrus::ir::{BinaryOp, Call, CallIndirect, CallRef, Instr, InstrLocId, UnaryOp};
use walrus::{InstrSeqBuilder, LocalFunction, Memory};

use crate::instrument::plan::inner_blocks;
use crate::wire::log_memory::PAGE_BYTES;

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

/// The ordinary call that a tail call makes.
pub fn as_plain_call(instruction: &Instr) -> Option<Instr> {
    match instruction {
        Instr::ReturnCall(call) => Some(Call { func: call.func }.into()),
        Instr::ReturnCallIndirect(call) => Some(
            CallIndirect {
                ty: call.ty,
                table: call.table,
            }
            .into(),
        ),
        Instr::ReturnCallRef(call) => Some(CallRef { ty: call.ty }.into()),
        _ => None,
    }
}

pub fn page_bits(memory: &Memory) -> u32 {
    memory.page_size_log2.unwrap_or(PAGE_BYTES.ilog2())
}

/// Puts a memory's size in bytes on the operand stack, as an `i64`.
pub fn push_memory_bytes(code: &mut InstrSeqBuilder, memory: &Memory) {
    code.memory_size(memory.id());
    if !memory.memory64 {
        code.unop(UnaryOp::I64ExtendUI32);
    }
    code.i64_const(page_bits(memory).into())
        .binop(BinaryOp::I64Shl);
}
