//! Keeps a copy of the guest's globals in the log memory, for a leak scan.
//!
//! There the host can read them however the run ends, and inside a component too. The lowest value that
//! the stack pointer has had tells dead stack from static data.

use rayon::prelude::*;
use walrus::ir::{BinaryOp, GlobalSet, Instr, LoadKind, MemArg, StoreKind, UnaryOp};
use walrus::{FunctionBuilder, FunctionId, GlobalId, InstrSeqBuilder, Module, ValType};

use super::edit::{each_instruction, push_memory_bytes};
use super::log_writer::Log;
use crate::instrument::manifest::{HeapLayout, names_stack_pointer};
use crate::wire::log_memory::{
    COPIES_START, COPY_BYTES, FIRST_GLOBAL, HEAP_EXPORT, HEAP_SIZE, MOST_COPIES, STACK_LOWEST,
    STACK_TOP,
};

pub struct Roots {
    pub layout: HeapLayout,
    /// Copies the globals, at the start.
    pub copy_all: FunctionId,
}

fn at(slot: u32) -> MemArg {
    MemArg {
        align: COPY_BYTES,
        offset: (COPIES_START + slot * COPY_BYTES).into(),
    }
}

const WHOLE: StoreKind = StoreKind::I64 { atomic: false };

pub fn add(module: &mut Module, log: &Log) -> Roots {
    let ours = [log.stack_top, log.in_allocator, log.noted_size];
    let is_integer = |ty| matches!(ty, ValType::I32 | ValType::I64);
    let all = module
        .globals
        .iter()
        .filter(|global| global.mutable && is_integer(global.ty) && !ours.contains(&global.id()));
    let mut globals: Vec<_> = all.collect();
    let has_unseen_roots =
        module.memories.len() > 2 || globals.len() > (MOST_COPIES - FIRST_GLOBAL) as usize;
    globals.truncate((MOST_COPIES - FIRST_GLOBAL) as usize);
    // A stripped module has it first. Another global in that place does no harm, unless it only ever falls.
    let first = globals
        .first()
        .filter(|global| global.id().index() == 0)
        .map(|_| 0);
    let stack_pointer = globals
        .iter()
        .position(|global| names_stack_pointer(&global.name))
        .or(first);
    let heap = module
        .memories
        .iter()
        .find(|memory| memory.id() != log.memory);
    let layout = HeapLayout {
        is_64_bit: heap.is_some_and(|memory| memory.memory64),
        globals: globals
            .iter()
            .map(|global| (global.id().index() as u32, global.name.clone()))
            .collect(),
        stack_pointer,
        has_unseen_roots,
        ..HeapLayout::default()
    };
    let copier = Copier {
        log,
        globals: globals
            .iter()
            .map(|global| (global.id(), global.ty))
            .collect(),
        stack_pointer,
    };
    if let Some(heap) = heap.map(|memory| memory.id()) {
        module.exports.add(HEAP_EXPORT, heap);
    }
    module.funcs.par_iter_local_mut().for_each(|(_, function)| {
        each_instruction(function, |code, instruction, position| {
            let changed = if let Instr::GlobalSet(GlobalSet { global }) = instruction {
                copier.position(global)
            } else {
                None
            };
            code.instrs_mut().push((instruction, position));
            changed
                .into_iter()
                .for_each(|position| copier.copy(code, position));
        });
    });

    let mut builder = FunctionBuilder::new(&mut module.types, &[], &[]);
    let code = &mut builder.func_body();
    for slot in stack_pointer
        .map(|_| [STACK_TOP, STACK_LOWEST])
        .into_iter()
        .flatten()
    {
        copier.push(code.i32_const(0), stack_pointer.unwrap_or(0));
        code.store(log.memory, WHOLE, at(slot));
    }
    (0..copier.globals.len()).for_each(|position| copier.copy(code, position));
    Roots {
        layout,
        copy_all: builder.finish(Vec::new(), &mut module.funcs),
    }
}

/// Copies the size of the guest's first memory.
pub fn copy_heap_size(code: &mut InstrSeqBuilder, module: &Module, log: &Log) {
    let Some(heap) = module
        .memories
        .iter()
        .find(|memory| memory.id() != log.memory)
    else {
        return;
    };
    push_memory_bytes(code.i32_const(0), heap);
    code.store(log.memory, WHOLE, at(HEAP_SIZE));
}

struct Copier<'a> {
    log: &'a Log,
    /// In the order of their ids.
    globals: Vec<(GlobalId, ValType)>,
    stack_pointer: Option<usize>,
}

impl Copier<'_> {
    fn position(&self, global: GlobalId) -> Option<usize> {
        self.globals
            .binary_search_by_key(&global, |entry| entry.0)
            .ok()
    }

    fn push(&self, code: &mut InstrSeqBuilder, position: usize) {
        let (global, ty) = self.globals[position];
        code.global_get(global);
        if ty == ValType::I32 {
            code.unop(UnaryOp::I64ExtendUI32);
        }
    }

    fn copy(&self, code: &mut InstrSeqBuilder, position: usize) {
        self.push(code.i32_const(0), position);
        code.store(self.log.memory, WHOLE, at(FIRST_GLOBAL + position as u32));
        if Some(position) == self.stack_pointer {
            code.i32_const(0);
            for _ in 0..2 {
                self.push(code, position);
                code.i32_const(0).load(
                    self.log.memory,
                    LoadKind::I64 { atomic: false },
                    at(STACK_LOWEST),
                );
            }
            code.binop(BinaryOp::I64LtU).select(None).store(
                self.log.memory,
                WHOLE,
                at(STACK_LOWEST),
            );
        }
    }
}
