//! Logs the stores that may have gone to the heap, for the recorder to judge.
//!
//! Most stores go to the stack or to static data, and the checker drops those:
//!
//! ```text
//! if size == 0 || address + size <= floor { return }
//! if stack_pointer - RED_ZONE <= address && address < stack_top { return }
//! if in_allocator { log ALLOCATOR_STORED, the first time; return }
//! log the changed frames, and STORE
//! ```
//!
//! The *floor* starts where the heap does. It sinks to any block that lies lower, as one from a
//! static pool does.

use walrus::ir::{BinaryOp, Block, Instr, InstrSeqType, UnaryOp};
use walrus::{FunctionBuilder, FunctionId, GlobalId, InstrSeqBuilder, Module, ValType};

use super::edit::{
    add_variable, add_wide_variable, append_at, defined_function, each_instruction, if_nonzero,
    if_zero, push_memory_bytes,
};
use super::enclose::detach_body;
use super::log::Log;
use super::log_writer::LogWriter;
use super::operands::{HeapBlock, Operand};
use crate::instrument::plan::{HeapStart, StorePlan};
use crate::wire::event;

/// A function that calls no other may keep its frame below the stack pointer, without moving that.
/// LLVM allows 128 bytes, and aligning the frame can add more.
const RED_ZONE: i64 = 1024;

/// An integer global of the guest's.
#[derive(Clone, Copy)]
struct GuestGlobal {
    id: GlobalId,
    ty: ValType,
}

impl GuestGlobal {
    fn new(module: &Module, id: GlobalId) -> Self {
        let ty = module.globals.get(id).ty;
        Self { id, ty }
    }

    fn push_as_i64(self, code: &mut InstrSeqBuilder) {
        code.global_get(self.id);
        if self.ty == ValType::I32 {
            code.unop(UnaryOp::I64ExtendUI32);
        }
    }
}

/// The guest's stack in memory.
#[derive(Clone, Copy)]
struct Stack {
    pointer: GuestGlobal,
    /// Holds the pointer's first value.
    top: GlobalId,
}

/// Gives `checker` its code, and sets [`Log::store_floor`] for the hooks to lower. Returns a
/// function that is to run at the start.
pub fn add(
    module: &mut Module,
    plan: &StorePlan,
    checker: FunctionId,
    log: &mut Log,
) -> FunctionId {
    let floor = add_wide_variable(module);
    log.store_floor = Some(floor);
    let stack = plan.map.stack_pointer.map(|id| Stack {
        pointer: GuestGlobal::new(module, id),
        top: add_wide_variable(module),
    });
    write_checker(module, checker, log, floor, stack);
    flag_copies_by_allocator(module, plan, log);
    for &function in &plan.size_queries {
        log_usable_size(module, function, log);
    }
    add_start(module, plan, log, floor, stack)
}

fn write_checker(
    module: &mut Module,
    checker: FunctionId,
    log: &Log,
    floor: GlobalId,
    stack: Option<Stack>,
) {
    let has_allocator_stored = add_variable(module);
    let function = defined_function(&mut module.funcs, checker);
    let written = HeapBlock {
        address: Operand::of_local(function.args[0], ValType::I64),
        size: Operand::of_local(function.args[1], ValType::I64),
    };
    let locals = &mut module.locals;
    let writer = LogWriter::new(log, locals);
    let top = locals.add(ValType::I32);
    function.builder_mut().func_body().block(None, |code| {
        let done = code.id();
        // if address + size <= floor { done }
        code.local_get(written.address.local)
            .local_get(written.size.local)
            .binop(BinaryOp::I64Add);
        code.global_get(floor).binop(BinaryOp::I64LeU).br_if(done);
        written.size.skip_if_zero(code);
        if let Some(stack) = stack {
            skip_if_on_stack(code, stack, written.address);
        }

        code.global_get(log.in_allocator);
        if_nonzero(code, |code| {
            code.global_get(has_allocator_stored).br_if(done);
            code.i32_const(1).global_set(has_allocator_stored);
            writer.begin(code);
            writer.write_notice(code, event::ALLOCATOR_STORED, written.address);
            writer.commit(code);
            code.br(done);
        });

        log.save_top(code, top);
        writer.begin_with_stack(code, top);
        writer.write_store(code, locals, top, written);
        writer.commit(code);
    });
}

fn skip_if_on_stack(code: &mut InstrSeqBuilder, stack: Stack, address: Operand) {
    let skip = code.id();
    // if address + RED_ZONE >= pointer && address < top { skip }
    code.local_get(address.local)
        .i64_const(RED_ZONE)
        .binop(BinaryOp::I64Add);
    stack.pointer.push_as_i64(code);
    code.binop(BinaryOp::I64GeU);
    code.local_get(address.local)
        .global_get(stack.top)
        .binop(BinaryOp::I64LtU);
    code.binop(BinaryOp::I32And).br_if(skip);
}

/// Sets the flag that an allocator is running while its own code calls a function such as `memset`.
fn flag_copies_by_allocator(module: &mut Module, plan: &StorePlan, log: &Log) {
    let found = &plan.allocator_code;
    let was_set = module.locals.add(ValType::I32);
    for (id, function) in module.funcs.iter_local_mut() {
        if !found.own.contains(id.into()) {
            continue;
        }
        each_instruction(function, |code, instruction, position| {
            if matches!(&instruction, Instr::Call(call) if found.copiers.contains(call.func.into()))
            {
                // was_set = in_allocator; in_allocator = 1; copier(); in_allocator = was_set
                code.global_get(log.in_allocator).local_set(was_set);
                code.i32_const(1).global_set(log.in_allocator);
                append_at(code, instruction, position);
                code.local_get(was_set).global_set(log.in_allocator);
            } else {
                append_at(code, instruction, position);
            }
        });
    }
}

/// Makes a function such as `malloc_usable_size` log its answers to the program.
fn log_usable_size(module: &mut Module, id: FunctionId, log: &Log) {
    let pointer_type = module.types.results(module.funcs.get(id).ty())[0];
    let body = detach_body(module, id, InstrSeqType::Simple(Some(pointer_type)));
    let usable = HeapBlock {
        address: Operand::new(&mut module.locals, pointer_type),
        size: Operand::new(&mut module.locals, pointer_type),
    };
    let writer = LogWriter::new(log, &mut module.locals);
    let function = defined_function(&mut module.funcs, id);
    let parameter = function.args[0];
    let code = &mut function.builder_mut().func_body();
    // address = parameter; size = { the body }
    code.local_get(parameter).local_set(usable.address.local);
    code.instr(Block { seq: body }).local_tee(usable.size.local);
    code.global_get(log.in_allocator);
    if_zero(code, |code| {
        writer.begin(code);
        writer.write_block_notice(code, event::USABLE_SIZE, usable);
        writer.commit(code);
    });
}

/// Adds the function that notes where the stack and the heap start, and logs how stores are to be
/// judged.
fn add_start(
    module: &mut Module,
    plan: &StorePlan,
    log: &Log,
    floor: GlobalId,
    stack: Option<Stack>,
) -> FunctionId {
    let writer = LogWriter::new(log, &mut module.locals);
    let heap_start = Operand::new(&mut module.locals, ValType::I64);
    let margins = Operand::new(&mut module.locals, ValType::I64);
    let pool = HeapBlock {
        address: Operand::new(&mut module.locals, ValType::I64),
        size: Operand::new(&mut module.locals, ValType::I64),
    };
    let mut builder = FunctionBuilder::new(&mut module.types, &[], &[]);
    let code = &mut builder.func_body();
    if let Some(stack) = stack {
        stack.pointer.push_as_i64(code);
        code.global_set(stack.top);
    }
    push_heap_start(code, module, plan);
    code.local_tee(heap_start.local).global_set(floor);
    writer.begin(code);
    writer.write_notice(code, event::HEAP_START, heap_start);

    let packed = i64::from(plan.margins.after) << 32 | i64::from(plan.margins.before);
    code.i64_const(packed).local_set(margins.local);
    writer.write_notice(code, event::MARGINS, margins);
    for stretch in &plan.map.possible_pools {
        let bytes = stretch.end - stretch.start;
        code.i64_const(stretch.start.cast_signed())
            .local_set(pool.address.local);
        code.i64_const(bytes.cast_signed())
            .local_set(pool.size.local);
        writer.write_block_notice(code, event::POSSIBLE_POOL, pool);
    }
    writer.commit(code);
    builder.finish(Vec::new(), &mut module.funcs)
}

fn push_heap_start(code: &mut InstrSeqBuilder, module: &Module, plan: &StorePlan) {
    let memory = module.memories.get(plan.memory);
    match plan.map.heap_start {
        HeapStart::At(address) => {
            code.i64_const(address.cast_signed());
        }
        HeapStart::AboveStack {
            stack_pointer,
            data_start,
        } => {
            // data_start < stack_pointer ? stack_pointer : the size of the memory
            let stack_pointer = GuestGlobal::new(module, stack_pointer);
            stack_pointer.push_as_i64(code);
            push_memory_bytes(code, memory);
            GuestGlobal::new(module, data_start).push_as_i64(code);
            stack_pointer.push_as_i64(code);
            code.binop(BinaryOp::I64LtU).select(None);
        }
        HeapStart::EndOfFirstMemory => push_memory_bytes(code, memory),
    }
}
