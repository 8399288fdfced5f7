//! Keeps the stacks of a component's tasks apart.
//!
//! A task can wait inside any import, and another may run meanwhile, though there is only one shadow
//! stack. So each call of an import gets a number, and `waiting` holds that of the call whose frames
//! lie on the shadow stack. Whoever needs the stack next has the recorder keep those frames.
//!
//! ```text
//!                              shadow stack   waiting   log
//! A waits in its call 1        a1 a2          1
//! B starts                                    0         TASK_SUSPENDED 1, with a1 a2
//! B waits in its call 2        b1             2
//! call 1 returns to A          0  0           0         TASK_SUSPENDED 2, with b1; TASK_RESUMED 1
//! ```
//!
//! A zero is a frame that the recorder knows. A call that nothing interrupts logs nothing.

use walrus::ir::BinaryOp;
use walrus::{FunctionBuilder, FunctionId, FunctionKind, GlobalId, Module, ValType};

use super::edit::{add_variable, add_wide_variable, if_nonzero};
use super::handover::add_value_logger;
use super::log::Log;
use super::reports::Reporter;
use super::wrapping::{wrap_exports, wrap_imports};
use crate::instrument::plan::COMPONENT_REALLOC;
use crate::wire::event;
use crate::wire::log_memory::STACK_START;

#[derive(Clone, Copy)]
struct Tasks {
    /// An `i64`, which is zero while a task runs.
    waiting: GlobalId,
    /// How many tasks have been suspended and not resumed.
    suspended: GlobalId,
}

pub fn add(module: &mut Module, log: &Log, reporter: Reporter) {
    let tasks = Tasks {
        waiting: add_wide_variable(module),
        suspended: add_variable(module),
    };
    let make_way = tasks.add_make_way(module, log, reporter);
    let resume = tasks.add_resume(module, log, make_way);
    tasks.number_calls_of_imports(module, log, resume);

    wrap_exports(
        module,
        |name| name != COMPONENT_REALLOC,
        &|code, _, inner| {
            code.call(make_way);
            inner.write(code);
        },
    );
    // The host asks for room for an import's result. If several tasks wait, it may be any one's.
    wrap_exports(
        module,
        |name| name == COMPONENT_REALLOC,
        &|code, _, inner| {
            code.global_get(tasks.suspended);
            if_nonzero(code, |code| {
                code.call(make_way);
            });
            inner.write(code);
        },
    );
}

impl Tasks {
    /// Adds a function that empties the shadow stack.
    fn add_make_way(self, module: &mut Module, log: &Log, reporter: Reporter) -> FunctionId {
        let mut builder = FunctionBuilder::new(&mut module.types, &[], &[]);
        let code = &mut builder.func_body();
        // if waiting != 0 { log TASK_SUSPENDED waiting; waiting = 0; suspended += 1 }
        code.global_get(self.waiting)
            .i64_const(0)
            .binop(BinaryOp::I64Ne);
        if_nonzero(code, |code| {
            reporter.report(code, event::TASK_SUSPENDED, |code| {
                code.global_get(self.waiting).global_get(log.stack_top);
            });
            code.i64_const(0).global_set(self.waiting);
            code.global_get(self.suspended)
                .i32_const(1)
                .binop(BinaryOp::I32Add)
                .global_set(self.suspended);
        });
        code.i32_const(0).global_set(log.stack_top);
        builder.finish(Vec::new(), &mut module.funcs)
    }

    /// Adds a function that takes a call's number, and the top as it was when that call began.
    fn add_resume(self, module: &mut Module, log: &Log, make_way: FunctionId) -> FunctionId {
        let log_resumed = add_value_logger(module, log, event::TASK_RESUMED);
        let call = module.locals.add(ValType::I64);
        let top = module.locals.add(ValType::I32);
        let parameters = [ValType::I64, ValType::I32];
        let mut builder = FunctionBuilder::new(&mut module.types, &parameters, &[]);
        let code = &mut builder.func_body();
        // make_way(); log TASK_RESUMED call; suspended -= 1
        code.call(make_way).local_get(call).call(log_resumed);
        code.global_get(self.suspended)
            .i32_const(1)
            .binop(BinaryOp::I32Sub)
            .global_set(self.suspended);
        // stack[..top] = 0
        code.i32_const(STACK_START as i32)
            .i32_const(0)
            .local_get(top)
            .memory_fill(log.memory);
        log.restore_top(code, top);
        builder.finish(vec![call, top], &mut module.funcs)
    }

    fn number_calls_of_imports(self, module: &mut Module, log: &Log, resume: FunctionId) {
        let calls_made = add_wide_variable(module);
        let call = module.locals.add(ValType::I64);
        let top = module.locals.add(ValType::I32);
        let functions = module.funcs.iter();
        let imports = functions.filter(|it| matches!(it.kind, FunctionKind::Import(_)));
        let imports: Vec<_> = imports.map(|import| import.id()).collect();
        wrap_imports(module, &imports, &|code, _, inner| {
            // waiting = call = ++calls_made
            code.global_get(calls_made)
                .i64_const(1)
                .binop(BinaryOp::I64Add)
                .local_tee(call)
                .global_set(calls_made);
            code.local_get(call).global_set(self.waiting);
            log.save_top(code, top);
            inner.write(code);
            // if waiting != call { resume(call, top) }; waiting = 0
            code.global_get(self.waiting)
                .local_get(call)
                .binop(BinaryOp::I64Ne);
            if_nonzero(code, |code| {
                code.local_get(call).local_get(top).call(resume);
            });
            code.i64_const(0).global_set(self.waiting);
        });
    }
}
