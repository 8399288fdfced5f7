//! Counts the growth of memory as allocations, for `--memory-grow`.
//!
//! The host can grow a memory too, as Emscripten's glue does. So what is counted is any difference
//! between the size of the memories and the size that has been counted so far. That is looked for
//! after each `memory.grow`, after each call of an import, and where an export begins.

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use walrus::ir::{BinaryOp, Call, Instr, InstrLocId, UnaryOp};
use walrus::{
    FunctionBuilder, FunctionId, InstrSeqBuilder, LocalFunction, LocalId, Module, ValType,
};

use super::edit::{add_wide_variable, append_at, each_instruction, if_zero, push_memory_bytes};
use super::tickets::Tickets;
use crate::module::Layout;

/// Has `counter` called with each growth. Returns the function that must run before the guest does.
pub fn add(
    module: &mut Module,
    layout: &Layout,
    counter: FunctionId,
    tickets: Option<Tickets>,
) -> FunctionId {
    let take_growth = match tickets {
        Some(tickets) => add_take_shared_growth(module, tickets),
        None => add_take_growth(module),
    };
    let imports = module.imports.iter();
    let rewriter = Rewriter {
        counter,
        take_growth,
        imports: imports
            .filter_map(|import| match import.kind {
                walrus::ImportKind::Function(function) => Some(function),
                _ => None,
            })
            .collect(),
        growth: module.locals.add(ValType::I64),
    };
    let exports = layout.exported_functions.iter();
    let starts: FxHashMap<_, _> = exports
        .filter_map(|it| Some((it.function.index(), layout.body(it.function)?.start)))
        .collect();
    module
        .funcs
        .par_iter_local_mut()
        .for_each(|(id, function)| {
            let start = starts.get(&id.index());
            rewriter.rewrite(function, start.map(|offset| InstrLocId::new(offset.0)));
        });

    // The size at the start is no growth.
    let mut builder = FunctionBuilder::new(&mut module.types, &[], &[]);
    let code = &mut builder.func_body();
    if let Some(tickets) = tickets {
        // if counted_bytes != 0 { an earlier thread has started, so return }
        tickets.push_counted_bytes(code);
        code.unop(UnaryOp::I64Eqz);
        if_zero(code, |code| {
            code.return_();
        });
    }
    call_helper(code, take_growth);
    code.drop();
    builder.finish(Vec::new(), &mut module.funcs)
}

/// Adds a function that gives the bytes by which the memories have grown since its last call.
fn add_take_growth(module: &mut Module) -> FunctionId {
    let counted_bytes = add_wide_variable(module);
    let size = module.locals.add(ValType::I64);
    let mut builder = FunctionBuilder::new(&mut module.types, &[], &[ValType::I64]);
    let code = &mut builder.func_body();
    // size = 0 + the size of each memory
    code.i64_const(0);
    for memory in module.memories.iter() {
        push_memory_bytes(code, memory);
        code.binop(BinaryOp::I64Add);
    }
    // result = size - counted_bytes; counted_bytes = size
    code.local_tee(size)
        .global_get(counted_bytes)
        .binop(BinaryOp::I64Sub);
    code.local_get(size).global_set(counted_bytes);
    builder.finish(Vec::new(), &mut module.funcs)
}

/// As [`add_take_growth`], for a heap that threads share. Only one of them is given each growth.
fn add_take_shared_growth(module: &mut Module, tickets: Tickets) -> FunctionId {
    let counted = module.locals.add(ValType::I64);
    let size = module.locals.add(ValType::I64);
    let mut builder = FunctionBuilder::new(&mut module.types, &[], &[ValType::I64]);
    let code = &mut builder.func_body();
    tickets.push_counted_bytes(code);
    code.local_set(counted);
    for heap in module.memories.iter().take(1) {
        push_memory_bytes(code, heap);
        code.local_set(size);
    }
    code.block(None, |code| {
        let none = code.id();
        // if size <= counted { none }
        code.local_get(size).local_get(counted);
        code.binop(BinaryOp::I64LeU).br_if(none);
        // if another thread has counted meanwhile { none }
        tickets.replace_counted_bytes(code, |code| {
            code.local_get(counted).local_get(size);
        });
        code.local_get(counted).binop(BinaryOp::I64Ne).br_if(none);
        // return size - counted
        code.local_get(size).local_get(counted);
        code.binop(BinaryOp::I64Sub).return_();
    });
    code.i64_const(0);
    builder.finish(Vec::new(), &mut module.funcs)
}

/// The plan wants a position for every call, and no instruction of the original is at zero.
fn call_helper(code: &mut InstrSeqBuilder, func: FunctionId) {
    append_at(code, Instr::Call(Call { func }), InstrLocId::new(0));
}

struct Rewriter {
    counter: FunctionId,
    take_growth: FunctionId,
    imports: FxHashSet<FunctionId>,
    /// One id serves all functions.
    growth: LocalId,
}

impl Rewriter {
    /// `start` is present for an export.
    fn rewrite(&self, function: &mut LocalFunction, start: Option<InstrLocId>) {
        each_instruction(function, |code, instruction, position| match instruction {
            Instr::MemoryGrow(_) => {
                code.instr(instruction);
                self.write_check(code, position);
            }
            Instr::Call(Call { func }) if self.imports.contains(&func) => {
                append_at(code, instruction, position);
                // The call is a site of its own, so this one is at its second byte.
                self.write_check(code, InstrLocId::new(position.data() + 1));
            }
            _ => append_at(code, instruction, position),
        });
        if let Some(start) = start {
            let entry = function.entry_block();
            let code = &mut function.builder_mut().instr_seq(entry);
            let original = std::mem::take(code.instrs_mut());
            self.write_check(code, start);
            code.instrs_mut().extend(original);
        }
    }

    fn write_check(&self, code: &mut InstrSeqBuilder, position: InstrLocId) {
        // growth = take_growth(); if growth != 0 { counter(growth) }
        code.block(None, |code| {
            let done = code.id();
            call_helper(code, self.take_growth);
            code.local_tee(self.growth)
                .unop(UnaryOp::I64Eqz)
                .br_if(done)
                .local_get(self.growth);
            append_at(code, Instr::Call(Call { func: self.counter }), position);
        });
    }
}
