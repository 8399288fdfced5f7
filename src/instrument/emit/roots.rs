//! Keeps a copy of the guest's globals in the log memory, for a leak scan.
//!
//! There the host can read them however the run ends, and inside a component too. Each is copied at
//! the start, and after every `global.set`. The lowest value that the stack pointer has had is kept
//! as well, which tells dead stack from static data.

use rayon::prelude::*;
use walrus::ir::{BinaryOp, Instr, LoadKind, MemArg, StoreKind, UnaryOp};
use walrus::{
    FunctionBuilder, FunctionId, Global, GlobalId, InstrSeqBuilder, LocalFunction, Module, ValType,
};

use super::edit::{append_at, each_instruction, if_nonzero, push_memory_bytes, push_minimum};
use super::log::Log;
use crate::instrument::manifest::{HeapLayout, RootGlobal, names_stack_pointer};
use crate::wire::log_memory::{
    COPIES_START, COPY_BYTES, FIRST_GLOBAL, HEAP_EXPORT, HEAP_SIZE, MOST_COPIES, STACK_LOWEST,
    STACK_TOP,
};

const MOST_GLOBALS: usize = (MOST_COPIES - FIRST_GLOBAL) as usize;

pub struct Roots {
    /// Lacks what is particular to the allocator.
    pub layout: HeapLayout,
    /// Makes the first copies. It is to run at the start.
    pub copy_all: FunctionId,
}

pub fn add(module: &mut Module, log: &Log) -> Roots {
    let mut globals = possible_pointers(module, log);
    let has_unseen_roots = log.guest_memories(module).count() > 1 || globals.len() > MOST_GLOBALS;
    globals.truncate(MOST_GLOBALS);
    let stack_pointer = find_stack_pointer(&globals);
    let heap = log.heap(module);
    let layout = HeapLayout {
        is_64_bit: heap.is_some_and(|memory| memory.memory64),
        globals: globals
            .iter()
            .map(|global| RootGlobal {
                index: global.id().index() as u32,
                name: global.name.clone(),
            })
            .collect(),
        stack_pointer,
        has_unseen_roots,
        ..HeapLayout::default()
    };
    let copier = Copier::new(log, &globals, stack_pointer);

    export_heap(module, log);
    let functions = module.funcs.par_iter_local_mut();
    functions.for_each(|(_, function)| copier.copy_after_each_set(function));
    Roots {
        layout,
        copy_all: copier.add_copy_all(module),
    }
}

/// The export also tells a JavaScript host that there is to be a scan.
pub fn export_heap(module: &mut Module, log: &Log) {
    if let Some(heap) = log.heap(module).map(|memory| memory.id()) {
        module.exports.add(HEAP_EXPORT, heap);
    }
}

/// Copies the size of the guest's first memory, if it has one.
pub fn copy_heap_size(code: &mut InstrSeqBuilder, module: &Module, log: &Log) {
    if let Some(heap) = log.heap(module) {
        store_copy(code, log, HEAP_SIZE, |code| push_memory_bytes(code, heap));
    }
}

/// The guest's globals that can come to hold an address, in order.
fn possible_pointers<'m>(module: &'m Module, log: &Log) -> Vec<&'m Global> {
    module
        .globals
        .iter()
        .filter(|global| global.mutable && matches!(global.ty, ValType::I32 | ValType::I64))
        .filter(|global| !log.owns_global(global.id()))
        .collect()
}

/// The position of the stack pointer among `globals`. In a stripped module it is the module's first
/// global. Another global in that place does no harm, unless it only ever falls.
fn find_stack_pointer(globals: &[&Global]) -> Option<usize> {
    let named = globals
        .iter()
        .position(|global| names_stack_pointer(&global.name));
    named.or_else(|| globals.iter().position(|global| global.id().index() == 0))
}

#[derive(Clone, Copy)]
struct CopiedGlobal {
    id: GlobalId,
    ty: ValType,
    /// Its position among the copies.
    copy: u32,
    is_stack_pointer: bool,
}

impl CopiedGlobal {
    fn push_as_i64(self, code: &mut InstrSeqBuilder) {
        code.global_get(self.id);
        if self.ty == ValType::I32 {
            code.unop(UnaryOp::I64ExtendUI32);
        }
    }
}

struct Copier<'a> {
    log: &'a Log,
    /// In the order of their ids.
    globals: Vec<CopiedGlobal>,
}

impl<'a> Copier<'a> {
    fn new(log: &'a Log, globals: &[&Global], stack_pointer: Option<usize>) -> Self {
        let globals = globals
            .iter()
            .enumerate()
            .map(|(position, global)| CopiedGlobal {
                id: global.id(),
                ty: global.ty,
                copy: FIRST_GLOBAL + position as u32,
                is_stack_pointer: stack_pointer == Some(position),
            })
            .collect();
        Self { log, globals }
    }

    fn copy_after_each_set(&self, function: &mut LocalFunction) {
        each_instruction(function, |code, instruction, position| {
            let changed = self.global_set_by(&instruction);
            append_at(code, instruction, position);
            if let Some(global) = changed {
                self.copy(code, global);
            }
        });
    }

    fn global_set_by(&self, instruction: &Instr) -> Option<CopiedGlobal> {
        let Instr::GlobalSet(set) = instruction else {
            return None;
        };
        let globals = &self.globals;
        let found = globals.binary_search_by_key(&set.global, |global| global.id);
        Some(globals[found.ok()?])
    }

    fn add_copy_all(&self, module: &mut Module) -> FunctionId {
        let mut builder = FunctionBuilder::new(&mut module.types, &[], &[]);
        let code = &mut builder.func_body();
        if let Some(&pointer) = self.globals.iter().find(|global| global.is_stack_pointer) {
            self.start_stack(code, pointer);
        }
        for &global in &self.globals {
            self.copy(code, global);
        }
        builder.finish(Vec::new(), &mut module.funcs)
    }

    fn start_stack(&self, code: &mut InstrSeqBuilder, pointer: CopiedGlobal) {
        for position in [STACK_TOP, STACK_LOWEST] {
            store_copy(code, self.log, position, |code| pointer.push_as_i64(code));
        }
    }

    fn copy(&self, code: &mut InstrSeqBuilder, global: CopiedGlobal) {
        store_copy(code, self.log, global.copy, |code| global.push_as_i64(code));
        if global.is_stack_pointer && self.log.tickets.is_some() {
            // A thread moves to a stack of its own, in the heap.
            // if global > copies[STACK_TOP] { copies[STACK_TOP] = copies[STACK_LOWEST] = global }
            global.push_as_i64(code);
            load_copy(code, self.log, STACK_TOP);
            code.binop(BinaryOp::I64GtU);
            if_nonzero(code, |code| self.start_stack(code, global));
        }
        if global.is_stack_pointer {
            // copies[STACK_LOWEST] = min(global, copies[STACK_LOWEST])
            store_copy(code, self.log, STACK_LOWEST, |code| {
                push_minimum(code, |code| {
                    global.push_as_i64(code);
                    load_copy(code, self.log, STACK_LOWEST);
                });
            });
        }
    }
}

/// Sets `copies[position]` to the `i64` that `push_value` puts on the operand stack.
pub(super) fn store_copy(
    code: &mut InstrSeqBuilder,
    log: &Log,
    position: u32,
    push_value: impl FnOnce(&mut InstrSeqBuilder),
) {
    code.i32_const(0);
    push_value(code);
    let kind = StoreKind::I64 { atomic: false };
    code.store(log.memory, kind, place_of_copy(position));
}

/// Puts `copies[position]` on the operand stack.
fn load_copy(code: &mut InstrSeqBuilder, log: &Log, position: u32) {
    let kind = LoadKind::I64 { atomic: false };
    code.i32_const(0)
        .load(log.memory, kind, place_of_copy(position));
}

fn place_of_copy(position: u32) -> MemArg {
    MemArg {
        align: COPY_BYTES,
        offset: (COPIES_START + position * COPY_BYTES).into(),
    }
}
