//! Reports the size of linear memory, and the signs of an allocator that is being bypassed: memory that
//! grows, or one of its inner functions that runs, while no hook does.

use walrus::ir::BinaryOp;
use walrus::{FunctionBuilder, FunctionId, InstrSeqBuilder, Module, ValType};

use super::edit::push_memory_bytes;
use super::log_writer::{Log, Operand};
use super::roots::copy_heap_size;
use crate::instrument::plan::{CallGraph, Plan};
use crate::wire::event;

pub struct Watch {
    /// Logs the size of the guest's memories and calls the host.
    pub report_memory: FunctionId,
    /// The same for code that the program can reach without an allocator.
    pub report_memory_outside: FunctionId,
    /// Takes a function's index.
    report_bypass: FunctionId,
}

impl Watch {
    pub fn add_to(module: &mut Module, log: &Log) -> Self {
        let report_memory = add_memory_report(module, log, event::MEMORY_SIZE);
        let report_foreign = add_memory_report(module, log, event::MEMORY_GREW_OUTSIDE);
        let mut builder = FunctionBuilder::new(&mut module.types, &[], &[]);
        builder.func_body().global_get(log.in_allocator).if_else(
            None,
            |inside| _ = inside.call(report_memory),
            |outside| _ = outside.call(report_foreign),
        );
        let report_memory_outside = builder.finish(Vec::new(), &mut module.funcs);

        let (cursor, function) = (
            module.locals.add(ValType::I32),
            Operand::new(&mut module.locals, ValType::I64),
        );
        let mut builder = FunctionBuilder::new(&mut module.types, &[ValType::I64], &[]);
        let report = |code: &mut InstrSeqBuilder| {
            log.load_cursor(code, cursor);
            log.write_notice(code, cursor, event::BYPASS, function);
            log.commit(code, cursor);
        };
        builder
            .func_body()
            .global_get(log.in_allocator)
            .if_else(None, |_| {}, report);
        Self {
            report_memory,
            report_memory_outside,
            report_bypass: builder.finish(vec![function.local], &mut module.funcs),
        }
    }

    pub fn add_to_inner_functions(&self, module: &mut Module, graph: &CallGraph, plan: &Plan) {
        for &function in &plan.exposed {
            let code = module
                .funcs
                .get_mut(graph.ids[function])
                .kind
                .unwrap_local_mut()
                .builder_mut();
            code.func_body()
                .const_at(0, walrus::ir::Value::I64(function.index() as i64))
                .call_at(1, self.report_bypass);
        }
    }
}

fn add_memory_report(module: &mut Module, log: &Log, notice: u32) -> FunctionId {
    let mut builder = FunctionBuilder::new(&mut module.types, &[], &[]);
    let (cursor, bytes) = (
        module.locals.add(ValType::I32),
        Operand::new(&mut module.locals, ValType::I64),
    );
    let code = &mut builder.func_body();
    copy_heap_size(code, module, log);
    code.i64_const(0);
    for memory in module
        .memories
        .iter()
        .filter(|memory| memory.id() != log.memory)
    {
        push_memory_bytes(code, memory);
        code.binop(BinaryOp::I64Add);
    }
    code.local_set(bytes.local);
    log.load_cursor(code, cursor);
    log.write_notice(code, cursor, notice, bytes);
    log.publish(code, cursor);
    code.call(log.flush);
    builder.finish(Vec::new(), &mut module.funcs)
}
