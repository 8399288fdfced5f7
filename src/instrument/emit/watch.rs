//! Reports the size of linear memory, and the signs of an allocator that is being bypassed: memory
//! that grows, or one of its inner functions that runs, while no hook does.

use walrus::ir::{BinaryOp, Value};
use walrus::{FunctionBuilder, FunctionId, Module, ValType};

use super::edit::{defined_function, if_zero, push_memory_bytes};
use super::log::Log;
use super::log_writer::LogWriter;
use super::operands::Operand;
use super::roots::copy_heap_size;
use crate::instrument::plan::{CallGraph, Plan};
use crate::wire::event;

/// The functions that make the reports.
pub struct Watch {
    /// Logs the size of the guest's memories and calls the host.
    pub report_memory: FunctionId,
    /// Logs the size after growth in code that the program can reach without an allocator, and
    /// whether a hook was running.
    pub report_growth_by_program: FunctionId,
    /// Takes the index of an allocator's inner function, and logs it unless a hook is running.
    report_bypass: FunctionId,
}

impl Watch {
    pub fn add_to(module: &mut Module, log: &Log) -> Self {
        let report_memory = add_memory_report(module, log, event::MEMORY_SIZE);
        Self {
            report_memory,
            report_growth_by_program: add_growth_report(module, log, report_memory),
            report_bypass: add_bypass_report(module, log),
        }
    }

    /// Has each inner function of the allocator that the program can reach report its entry.
    pub fn add_to_exposed_functions(&self, module: &mut Module, graph: &CallGraph, plan: &Plan) {
        for &function in &plan.exposed {
            // report_bypass(function)
            defined_function(&mut module.funcs, graph.ids[function])
                .builder_mut()
                .func_body()
                .const_at(0, Value::I64(function.index() as i64))
                .call_at(1, self.report_bypass);
        }
    }
}

/// Adds a function that logs the size of all the guest's memories, as a notice of the kind `kind`.
fn add_memory_report(module: &mut Module, log: &Log, kind: u32) -> FunctionId {
    let writer = LogWriter::new(log, &mut module.locals);
    let bytes = Operand::new(&mut module.locals, ValType::I64);
    let mut builder = FunctionBuilder::new(&mut module.types, &[], &[]);
    let code = &mut builder.func_body();
    copy_heap_size(code, module, log);

    // bytes = 0 + the size of each memory
    code.i64_const(0);
    for memory in log.guest_memories(module) {
        push_memory_bytes(code, memory);
        code.binop(BinaryOp::I64Add);
    }
    code.local_set(bytes.local);

    writer.begin(code);
    writer.write_notice(code, kind, bytes);
    writer.commit_and_flush(code);
    builder.finish(Vec::new(), &mut module.funcs)
}

fn add_growth_report(module: &mut Module, log: &Log, report_memory: FunctionId) -> FunctionId {
    let report_outside = add_memory_report(module, log, event::MEMORY_GREW_OUTSIDE);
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
