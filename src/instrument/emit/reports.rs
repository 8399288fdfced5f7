//! The one function that logs the rare events which come with a stack.

use walrus::{FunctionBuilder, FunctionId, InstrSeqBuilder, Module, ValType};

use super::log::Log;
use super::log_writer::LogWriter;
use super::operands::Operand;
use crate::wire::event;

#[derive(Clone, Copy)]
pub struct Reporter(FunctionId);

impl Reporter {
    /// The log must be able to ask for callers by now, if it ever will.
    pub fn add_to(module: &mut Module, log: &Log) -> Self {
        let locals = &mut module.locals;
        let header = locals.add(ValType::I32);
        let value = Operand::new(locals, ValType::I64);
        let top = locals.add(ValType::I32);
        let writer = LogWriter::new(log, locals);
        let parameters = [ValType::I32, ValType::I64, ValType::I32];
        let mut builder = FunctionBuilder::new(&mut module.types, &parameters, &[]);
        let code = &mut builder.func_body();
        writer.begin_with_stack(code, top);
        writer.write_changed_frames(code, locals, top);
        writer.write_report(code, header, value, top);
        writer.commit(code);
        Self(builder.finish(vec![header, value.local, top], &mut module.funcs))
    }

    /// `push_value_and_top` puts an `i64` on the operand stack, and then the shadow stack's top.
    pub fn report(
        self,
        code: &mut InstrSeqBuilder,
        kind: u32,
        push_value_and_top: impl FnOnce(&mut InstrSeqBuilder),
    ) {
        code.i32_const(event::header(event::NOTICE, kind) as i32);
        push_value_and_top(code);
        code.call(self.0);
    }
}
