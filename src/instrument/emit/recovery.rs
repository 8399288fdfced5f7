//! Keeps stacks right in a host that goes on after a trap or an exception.
//!
//! Those leave frames on the shadow stack, and perhaps the mark that an allocator is running. The old frames are set aside
//! under a frame that starts the stack afresh. They are not overwritten, so a wrong guess costs only the outer frames.

use walrus::ir::{BinaryOp, UnaryOp, Value};
use walrus::{ConstExpr, FunctionBuilder, FunctionId, GlobalId, InstrSeqBuilder, Module, ValType};

use super::log_writer::Log;
use crate::wire::event;
use crate::wire::log_memory::{STACK_BYTES, UNWOUND_EXPORT};

#[derive(Clone, Copy)]
pub struct Recovery {
    is_reentered: FunctionId,
    restart: FunctionId,
    /// The top of the stack as the last restart left it, which needs no other.
    clean_top: GlobalId,
}

impl Recovery {
    pub fn add_to(module: &mut Module, log: &Log, is_reentered: FunctionId) -> Self {
        let clean_top =
            module
                .globals
                .add_local(ValType::I32, true, false, ConstExpr::Value(Value::I32(0)));
        let (mut builder, slot) = (
            FunctionBuilder::new(&mut module.types, &[], &[]),
            module.locals.add(ValType::I32),
        );
        let code = &mut builder.func_body();
        code.i32_const(0).global_set(log.in_allocator);
        // No engine's own stack is this deep, so all of these frames are stale.
        code.i32_const(0)
            .global_get(log.stack_top)
            .global_get(log.stack_top)
            .i32_const(STACK_BYTES as i32 / 2);
        code.binop(BinaryOp::I32GtU).select(None).local_set(slot);
        log.push_frame(code, slot, event::RESTART_SITE);
        code.global_get(log.stack_top).global_set(clean_top);
        Self {
            is_reentered,
            restart: builder.finish(Vec::new(), &mut module.funcs),
            clean_top,
        }
    }

    /// For the start of an export. Frames on the stack belong to calls under way, or are stale; only the host knows which.
    pub fn check(self, code: &mut InstrSeqBuilder, log: &Log) {
        code.block(None, |code| {
            let done = code.id();
            code.global_get(log.stack_top)
                .global_get(log.in_allocator)
                .binop(BinaryOp::I32Or)
                .unop(UnaryOp::I32Eqz);
            code.if_else(
                None,
                |empty| _ = empty.i32_const(0).global_set(self.clean_top).br(done),
                |_| {},
            );
            code.global_get(log.stack_top)
                .global_get(self.clean_top)
                .binop(BinaryOp::I32Xor);
            code.global_get(log.in_allocator)
                .binop(BinaryOp::I32Or)
                .unop(UnaryOp::I32Eqz)
                .br_if(done);
            code.call(self.is_reentered).br_if(done).call(self.restart);
        });
    }

    /// JavaScript sees an exception leave an import, and may go on through a table, where no export's check is in the way.
    pub fn export_unwound(self, module: &mut Module, log: &Log) {
        let mut builder = FunctionBuilder::new(&mut module.types, &[], &[]);
        let code = &mut builder.func_body();
        code.i32_const(0).global_set(log.in_allocator);
        code.call(self.is_reentered).if_else(
            None,
            |_| {},
            |outermost| _ = outermost.call(self.restart),
        );
        let unwound = builder.finish(Vec::new(), &mut module.funcs);
        module.exports.add(UNWOUND_EXPORT, unwound);
    }
}
