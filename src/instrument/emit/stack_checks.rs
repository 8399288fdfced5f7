//! Has the guest say when its stack in memory is deeper than ever before, for `--stack`.
//!
//! Wherever a frame is taken, this follows:
//!
//! ```text
//! depth = stack_top - stack_pointer + the frame's size, if the pointer has not moved for it
//! if depth > deepest { note_depth(depth) }
//! ```
//!
//! The plan treats `note_depth` as an allocator function, so that the call gets a site and a stack,
//! and [`super::stack_log`] then gives it its code.

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use walrus::ir::{BinaryOp, Call, Instr, InstrLocId, UnaryOp, Value};
use walrus::{
    FunctionBuilder, FunctionId, GlobalId, InstrSeqBuilder, LocalFunction, LocalId, Module, ValType,
};

use super::edit::{add_wide_variable, append_at, if_nonzero};
use crate::instrument::plan::inner_blocks;

/// Code that is not optimised passes the pointer and the size through this many instructions.
const LONGEST_PROLOGUE: usize = 8;

#[derive(Clone, Copy)]
pub struct StackChecks {
    pointer: GlobalId,
    is_wide: bool,
    /// Holds the pointer's first value, as an `i64`.
    pub(super) top: GlobalId,
    /// Holds the greatest depth that has been logged, as an `i64`.
    pub(super) deepest: GlobalId,
    /// Takes a depth.
    pub note_depth: FunctionId,
    depth: LocalId,
}

impl StackChecks {
    pub fn add_to(module: &mut Module, pointer: GlobalId) -> Self {
        let depth = module.locals.add(ValType::I64);
        let builder = FunctionBuilder::new(&mut module.types, &[ValType::I64], &[]);
        let checks = Self {
            pointer,
            is_wide: module.globals.get(pointer).ty == ValType::I64,
            top: add_wide_variable(module),
            deepest: add_wide_variable(module),
            note_depth: builder.finish(vec![depth], &mut module.funcs),
            depth,
        };
        let functions = module.funcs.par_iter_local_mut();
        functions.for_each(|(_, function)| checks.add_to_function(function));
        checks
    }

    pub(super) fn push_pointer(self, code: &mut InstrSeqBuilder) {
        code.global_get(self.pointer);
        if !self.is_wide {
            code.unop(UnaryOp::I64ExtendUI32);
        }
    }

    /// Puts how many bytes are in use on the operand stack, as an `i64`. That is negative on
    /// another stack, such as a thread's, and above the top once an overflow has wrapped around.
    pub(super) fn push_depth(self, code: &mut InstrSeqBuilder) {
        code.global_get(self.top);
        self.push_pointer(code);
        code.binop(BinaryOp::I64Sub);
        if !self.is_wide {
            code.unop(UnaryOp::I32WrapI64).unop(UnaryOp::I64ExtendSI32);
        }
    }

    fn add_to_function(self, function: &mut LocalFunction) {
        let mut pending = vec![function.entry_block()];
        while let Some(block) = pending.pop() {
            let code = &mut function.builder_mut().instr_seq(block);
            let mut rest = std::mem::take(code.instrs_mut()).into_iter();
            while let Some((instruction, position)) = rest.next() {
                inner_blocks(&instruction, |inner| pending.push(inner));
                // A function that calls no other uses its frame without moving the pointer.
                let below_pointer = match &instruction {
                    Instr::GlobalSet(set) if set.global == self.pointer => Some(0),
                    Instr::GlobalGet(get) if get.global == self.pointer => {
                        frame_size(rest.as_slice())
                    }
                    _ => None,
                };
                append_at(code, instruction, position);
                if let Some(bytes) = below_pointer {
                    self.check(code, bytes, position);
                }
            }
        }
    }

    fn check(self, code: &mut InstrSeqBuilder, below_pointer: i64, position: InstrLocId) {
        self.push_depth(code);
        code.i64_const(below_pointer).binop(BinaryOp::I64Add);
        code.local_tee(self.depth)
            .global_get(self.deepest)
            .binop(BinaryOp::I64GtS);
        if_nonzero(code, |code| {
            code.local_get(self.depth);
            let func = self.note_depth;
            append_at(code, Call { func }.into(), position);
        });
    }
}

#[derive(Clone, Copy)]
enum Known {
    Pointer,
    Constant(i64),
}

/// The constant by which the instructions after a read of the stack pointer lower its value.
fn frame_size(instructions: &[(Instr, InstrLocId)]) -> Option<i64> {
    let mut operands = vec![Known::Pointer];
    let mut locals = FxHashMap::default();
    for (instruction, _) in instructions.iter().take(LONGEST_PROLOGUE) {
        match instruction {
            Instr::Const(constant) => operands.push(Known::Constant(match constant.value {
                Value::I32(value) => value.into(),
                Value::I64(value) => value,
                _ => return None,
            })),
            Instr::LocalGet(get) => operands.push(*locals.get(&get.local)?),
            Instr::LocalSet(set) => _ = locals.insert(set.local, operands.pop()?),
            Instr::LocalTee(tee) => _ = locals.insert(tee.local, *operands.last()?),
            Instr::Binop(binary) => {
                let [.., Known::Pointer, Known::Constant(amount)] = operands[..] else {
                    return None;
                };
                let size = match binary.op {
                    BinaryOp::I32Sub | BinaryOp::I64Sub => amount,
                    BinaryOp::I32Add | BinaryOp::I64Add => amount.checked_neg()?,
                    _ => return None,
                };
                return (size > 0).then_some(size);
            }
            _ => return None,
        }
    }
    None
}
