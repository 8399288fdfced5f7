//! Reports the size of linear memory, and the signs of an allocator that is being bypassed: memory
//! that grows, or an inlined copy that runs, while no hook does.

use std::collections::BTreeMap;

use walrus::ir::{BinaryOp, InstrSeqId, Value};
use walrus::{
    FunctionBuilder, FunctionId, GlobalId, InstrSeqBuilder, LocalFunction, Module, ValType,
};

use super::edit::{add_wide_variable, defined_function, if_nonzero, if_zero, push_memory_bytes};
use super::log::Log;
use super::log_writer::LogWriter;
use super::operands::Operand;
use super::reports::Reporter;
use super::roots::copy_heap_size;
use crate::instrument::detect::Checkpoint;
use crate::instrument::plan::{CallGraph, NodeId, Plan, inner_blocks};
use crate::module::{FunctionIndex, OriginalOffset};
use crate::wire::event;

/// The functions that make the reports.
pub struct Watch {
    /// Logs the size of the guest's memories and calls the host.
    pub report_memory: FunctionId,
    /// Logs the size after growth in code that the program can reach without an allocator, and
    /// whether a hook was running.
    pub report_growth_by_program: FunctionId,
    /// Is called before memory grows inside the allocator, and logs the request that needs it.
    pub announce_growth: FunctionId,
    /// The same for code that the program can reach without an allocator.
    pub announce_growth_by_program: FunctionId,
    /// Logs the size if it is not the one that was last logged, as after the host has grown a memory.
    pub report_memory_if_changed: FunctionId,
    /// Takes the index of a function with an inlined copy, and logs it unless a hook is running.
    report_bypass: FunctionId,
}

impl Watch {
    pub fn add_to(module: &mut Module, log: &Log, reporter: Reporter) -> Self {
        let logged_bytes = add_wide_variable(module);
        let report_memory = add_memory_report(module, log, logged_bytes, event::MEMORY_SIZE);
        let report_outside =
            add_memory_report(module, log, logged_bytes, event::MEMORY_GREW_OUTSIDE);
        let announce_growth = add_call_unless_zero(module, log.requested, |code| {
            reporter.report(code, event::REQUEST_GROWS, |code| {
                code.global_get(log.requested).global_get(log.stack_top);
            });
        });
        Self {
            announce_growth,
            announce_growth_by_program: add_call_unless_zero(module, log.in_allocator, |code| {
                code.call(announce_growth);
            }),
            report_memory,
            report_growth_by_program: add_growth_report(module, log, report_memory, report_outside),
            report_memory_if_changed: add_change_report(module, log, logged_bytes, report_memory),
            report_bypass: add_bypass_report(module, log),
        }
    }

    /// What a function is to call before it grows a memory, and after.
    pub(super) fn around_growth(&self, plan: &Plan, function: NodeId) -> [FunctionId; 2] {
        if plan.regions.program.contains(function) {
            [
                self.announce_growth_by_program,
                self.report_growth_by_program,
            ]
        } else {
            [self.announce_growth, self.report_memory]
        }
    }

    /// Has each function that the program can reach report when it passes its checkpoint. No pass
    /// may have moved an instruction since the `places` were found.
    pub fn add_checks(&self, module: &mut Module, graph: &CallGraph, plan: &Plan, places: &Places) {
        for &function in &plan.exposed {
            let Place { block, position } = places.0[&function];
            // report_bypass(function)
            defined_function(&mut module.funcs, graph.ids[function])
                .builder_mut()
                .instr_seq(block)
                .const_at(position, Value::I64(function.index() as i64))
                .call_at(position + 1, self.report_bypass);
        }
    }
}

/// Where each checkpoint lies in the parsed module.
pub struct Places(BTreeMap<NodeId, Place>);

#[derive(Clone, Copy)]
struct Place {
    block: InstrSeqId,
    position: usize,
}

impl Places {
    /// This comes before the call graph, which drops the offsets of most instructions.
    pub fn find(module: &Module, checkpoints: &BTreeMap<FunctionIndex, Checkpoint>) -> Self {
        let mut places = BTreeMap::new();
        for (id, function) in module.funcs.iter_local() {
            let entry = Place {
                block: function.entry_block(),
                position: 0,
            };
            let place = match checkpoints.get(&FunctionIndex::from_index(id.index())) {
                Some(&Checkpoint::Before(offset)) => place_of(function, offset).unwrap_or(entry),
                Some(Checkpoint::Entry) => entry,
                None => continue,
            };
            places.insert(id.into(), place);
        }
        Self(places)
    }
}

fn place_of(function: &LocalFunction, offset: OriginalOffset) -> Option<Place> {
    let mut pending = vec![function.entry_block()];
    while let Some(block) = pending.pop() {
        for (position, (instruction, at)) in function.block(block).instrs.iter().enumerate() {
            if !at.is_default() && at.data() == offset.0 {
                return Some(Place { block, position });
            }
            inner_blocks(instruction, |inner| pending.push(inner));
        }
    }
    None
}

/// Adds a function that logs the size of all the guest's memories, as a notice of the kind `kind`.
fn add_memory_report(
    module: &mut Module,
    log: &Log,
    logged_bytes: GlobalId,
    kind: u32,
) -> FunctionId {
    let writer = LogWriter::new(log, &mut module.locals);
    let bytes = Operand::new(&mut module.locals, ValType::I64);
    let mut builder = FunctionBuilder::new(&mut module.types, &[], &[]);
    let code = &mut builder.func_body();
    copy_heap_size(code, module, log);

    push_guest_bytes(code, module, log);
    code.local_tee(bytes.local).global_set(logged_bytes);

    writer.begin(code);
    writer.write_notice(code, kind, bytes);
    writer.commit_and_flush(code);
    builder.finish(Vec::new(), &mut module.funcs)
}

/// Adds a function that does what `call` writes, unless an integer global is zero.
fn add_call_unless_zero(
    module: &mut Module,
    global: GlobalId,
    call: impl FnOnce(&mut InstrSeqBuilder),
) -> FunctionId {
    let value = Operand::new(&mut module.locals, module.globals.get(global).ty);
    let mut builder = FunctionBuilder::new(&mut module.types, &[], &[]);
    let code = &mut builder.func_body();
    code.global_get(global).local_set(value.local);
    value.skip_if_zero(code);
    call(code);
    builder.finish(Vec::new(), &mut module.funcs)
}

fn push_guest_bytes(code: &mut InstrSeqBuilder, module: &Module, log: &Log) {
    // 0 + the size of each memory
    code.i64_const(0);
    for memory in log.guest_memories(module) {
        push_memory_bytes(code, memory);
        code.binop(BinaryOp::I64Add);
    }
}

fn add_change_report(
    module: &mut Module,
    log: &Log,
    logged_bytes: GlobalId,
    report_memory: FunctionId,
) -> FunctionId {
    let mut builder = FunctionBuilder::new(&mut module.types, &[], &[]);
    let code = &mut builder.func_body();
    // if the size != logged_bytes { report_memory() }
    push_guest_bytes(code, module, log);
    code.global_get(logged_bytes).binop(BinaryOp::I64Ne);
    if_nonzero(code, |code| {
        code.call(report_memory);
    });
    builder.finish(Vec::new(), &mut module.funcs)
}

fn add_growth_report(
    module: &mut Module,
    log: &Log,
    report_memory: FunctionId,
    report_outside: FunctionId,
) -> FunctionId {
    let mut builder = FunctionBuilder::new(&mut module.types, &[], &[]);
    // if in_allocator { report_memory() } else { report_outside() }
    builder.func_body().global_get(log.in_allocator).if_else(
        None,
        |inside| {
            inside.call(report_memory);
        },
        |outside| {
            outside.call(report_outside);
        },
    );
    builder.finish(Vec::new(), &mut module.funcs)
}

fn add_bypass_report(module: &mut Module, log: &Log) -> FunctionId {
    let writer = LogWriter::new(log, &mut module.locals);
    let function = Operand::new(&mut module.locals, ValType::I64);
    let mut builder = FunctionBuilder::new(&mut module.types, &[ValType::I64], &[]);
    let code = &mut builder.func_body();
    // if !in_allocator { log BYPASS function }
    code.global_get(log.in_allocator);
    if_zero(code, |code| {
        writer.begin(code);
        writer.write_notice(code, event::BYPASS, function);
        writer.commit(code);
    });
    builder.finish(vec![function.local], &mut module.funcs)
}
