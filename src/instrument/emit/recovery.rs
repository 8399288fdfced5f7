//! Keeps stacks right in a host that goes on after a trap or an exception.
//!
//! A trap skips the wrapper that would put the top back. It leaves *stale* frames on the shadow
//! stack, and perhaps the flag that an allocator is running. But an export also finds frames when
//! the guest has called the host and the host calls back, and those are live. Only the host can
//! tell which, so the export asks. If they are stale it *restarts*: it clears the flag, and pushes
//! a frame that tells the recorder to ignore all below it.
//!
//! Stale frames are set aside and not overwritten, so a wrong answer costs only a stack's outer
//! frames. The host is asked only if something has changed since the last restart.
//!
//! ```text
//!                                shadow stack    clean_top
//! an export traps at depth 2     4 7             0
//! the next export restarts       4 7 RESTART     12
//! it allocates at site 5         4 7 RESTART 5   12          the stack is read as `5`
//! it returns                     4 7 RESTART     12          the next export need not ask
//! ```

use walrus::ir::{BinaryOp, UnaryOp};
use walrus::{FunctionBuilder, FunctionId, GlobalId, InstrSeqBuilder, Module, ValType};

use super::edit::{add_variable, if_nonzero, if_zero};
use super::log::Log;
use super::stack_log::StackLog;
use crate::wire::event;
use crate::wire::log_memory::{STACK_BYTES, UNWOUND_EXPORT};

/// No engine's own stack is deep enough to put the top above this, so there all frames are stale.
const HIGHEST_LIVE_TOP: u32 = STACK_BYTES / 2;

#[derive(Clone, Copy)]
pub struct Recovery {
    /// The import that says whether a call from the guest to the host is under way.
    is_reentered: FunctionId,
    restart: FunctionId,
    /// The top of the stack as the last restart left it.
    clean_top: GlobalId,
}

impl Recovery {
    /// Adds nothing unless the module is for a host of the user's. In any other, a trap is the end.
    pub fn add_to(module: &mut Module, log: &Log) -> Option<Self> {
        let is_reentered = log.is_reentered?;
        let clean_top = add_variable(module);
        Some(Self {
            is_reentered,
            restart: add_restart(module, log, clean_top),
            clean_top,
        })
    }

    /// Writes the check that an export starts with.
    pub fn restart_if_stale(self, code: &mut InstrSeqBuilder, log: &Log) {
        code.block(None, |code| {
            let done = code.id();
            // if top == 0 && !in_allocator { clean_top = 0; done }
            code.global_get(log.stack_top);
            code.global_get(log.in_allocator)
                .binop(BinaryOp::I32Or)
                .unop(UnaryOp::I32Eqz);
            if_nonzero(code, |code| {
                code.i32_const(0).global_set(self.clean_top).br(done);
            });
            // if top == clean_top && !in_allocator { done }
            code.global_get(log.stack_top)
                .global_get(self.clean_top)
                .binop(BinaryOp::I32Xor);
            code.global_get(log.in_allocator)
                .binop(BinaryOp::I32Or)
                .unop(UnaryOp::I32Eqz)
                .br_if(done);
            // if !is_reentered() { restart() }
            code.call(self.is_reentered).br_if(done);
            code.call(self.restart);
        });
    }

    /// Puts on the operand stack whether the guest is running already. It comes after
    /// [`Self::restart_if_stale`].
    pub fn push_is_running(self, code: &mut InstrSeqBuilder, log: &Log) {
        code.global_get(log.stack_top)
            .global_get(self.clean_top)
            .binop(BinaryOp::I32Ne);
    }

    /// Exports the function that JavaScript calls when an import has thrown. It may go on through a
    /// table, where no export's check is in the way.
    pub fn export_unwound(self, module: &mut Module, log: &Log, stack_log: Option<StackLog>) {
        let mut builder = FunctionBuilder::new(&mut module.types, &[], &[]);
        let code = &mut builder.func_body();
        // in_allocator = 0; if !is_reentered() { restart() }
        code.i32_const(0).global_set(log.in_allocator);
        code.call(self.is_reentered);
        if_zero(code, |code| {
            code.call(self.restart);
        });
        if let Some(stack_log) = stack_log {
            stack_log.look_for_leftovers(code);
        }
        let unwound = builder.finish(Vec::new(), &mut module.funcs);
        module.exports.add(UNWOUND_EXPORT, unwound);
    }
}

fn add_restart(module: &mut Module, log: &Log, clean_top: GlobalId) -> FunctionId {
    let slot = module.locals.add(ValType::I32);
    let mut builder = FunctionBuilder::new(&mut module.types, &[], &[]);
    let code = &mut builder.func_body();
    // in_allocator = 0
    code.i32_const(0).global_set(log.in_allocator);
    // slot = top > HIGHEST_LIVE_TOP ? 0 : top
    code.i32_const(0).global_get(log.stack_top);
    code.global_get(log.stack_top)
        .i32_const(HIGHEST_LIVE_TOP as i32)
        .binop(BinaryOp::I32GtU);
    code.select(None).local_set(slot);
    log.push_frame(code, slot, event::RESTART_SITE);
    // clean_top = top
    code.global_get(log.stack_top).global_set(clean_top);
    builder.finish(Vec::new(), &mut module.funcs)
}
