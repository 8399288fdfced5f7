//! Logs the depths that [`super::stack_checks`] finds, and what exports leave on the stack.
//!
//! What is left is looked at only where no other call into the guest is under way: as an export
//! returns, and as one is called, since the call before may have ended in an exception.

use walrus::ir::BinaryOp;
use walrus::{FunctionBuilder, FunctionId, GlobalId, InstrSeqBuilder, LocalId, Module, ValType};

use super::edit::{add_variable, add_wide_variable, defined_function, if_nonzero, if_zero};
use super::log::Log;
use super::log_writer::LogWriter;
use super::operands::Operand;
use super::reports::Reporter;
use super::stack_checks::StackChecks;
use crate::wire::{SiteId, event};

/// An overflow goes no further than this below address zero before it traps. A greater depth is
/// that of another stack, far up in the heap.
const LARGEST_FRAME: i64 = 256 << 20;

#[derive(Clone, Copy)]
pub struct StackLog {
    /// Is to run at the start.
    pub start: FunctionId,
    reporter: Reporter,
    checks: StackChecks,
    /// Says whether the depth differs from `left`.
    has_moved: FunctionId,
    log_found: FunctionId,
    is_reentered: Option<FunctionId>,
    /// The depth between calls, as it was last logged.
    left: GlobalId,
    /// How many exports are running. It is of no use in a host that goes on after a trap.
    calls_under_way: GlobalId,
}

impl StackLog {
    pub fn add_to(module: &mut Module, checks: StackChecks, log: &Log, reporter: Reporter) -> Self {
        write_note_depth(module, checks, log, reporter);
        let left = add_wide_variable(module);
        let calls_under_way = add_variable(module);
        let log_found = add_log_found(module, log, left);

        let mut start = FunctionBuilder::new(&mut module.types, &[], &[]);
        let code = &mut start.func_body();
        checks.push_pointer(code);
        code.global_set(checks.top).call(log_found);
        Self {
            start: start.finish(Vec::new(), &mut module.funcs),
            reporter,
            checks,
            has_moved: add_has_moved(module, checks, left),
            log_found,
            is_reentered: log.is_reentered,
            left,
            calls_under_way,
        }
    }

    pub(super) fn before_export(self, code: &mut InstrSeqBuilder) {
        self.look_for_leftovers(code);
        self.count_call(code, 1);
    }

    /// Logs what a call has left that did not return.
    pub(super) fn look_for_leftovers(self, code: &mut InstrSeqBuilder) {
        self.if_moved_between_calls(code, |code| {
            code.call(self.log_found);
        });
    }

    /// `site` stands for the export, and takes the place in the shadow stack that `slot` holds.
    pub(super) fn after_export(
        self,
        code: &mut InstrSeqBuilder,
        log: &Log,
        slot: LocalId,
        site: SiteId,
    ) {
        self.count_call(code, -1);
        self.if_moved_between_calls(code, |code| {
            log.push_frame(code, slot, site);
            self.reporter.report(code, event::STACK_LEFT, |code| {
                code.global_get(self.left).global_get(log.stack_top);
            });
        });
    }

    /// Where `then` runs, `left` has the new depth.
    fn if_moved_between_calls(
        self,
        code: &mut InstrSeqBuilder,
        then: impl FnOnce(&mut InstrSeqBuilder),
    ) {
        code.call(self.has_moved);
        if_nonzero(code, |code| {
            // The export itself asks, since a host may answer by counting the module's frames.
            match self.is_reentered {
                Some(is_reentered) => code.call(is_reentered),
                None => code.global_get(self.calls_under_way),
            };
            if_zero(code, |code| {
                self.checks.push_depth(code);
                code.global_set(self.left);
                then(code);
            });
        });
    }

    fn count_call(self, code: &mut InstrSeqBuilder, change: i32) {
        code.global_get(self.calls_under_way)
            .i32_const(change)
            .binop(BinaryOp::I32Add)
            .global_set(self.calls_under_way);
    }
}

/// Puts whether a depth is one of the module's own stack on the operand stack.
fn push_is_own(code: &mut InstrSeqBuilder, checks: StackChecks, depth: LocalId) {
    // depth <= top + LARGEST_FRAME, as unsigned numbers
    code.local_get(depth)
        .global_get(checks.top)
        .i64_const(LARGEST_FRAME)
        .binop(BinaryOp::I64Add)
        .binop(BinaryOp::I64LeU);
}

fn write_note_depth(module: &mut Module, checks: StackChecks, log: &Log, reporter: Reporter) {
    let function = defined_function(&mut module.funcs, checks.note_depth);
    let depth = function.args[0];
    let code = &mut function.builder_mut().func_body();
    push_is_own(code, checks, depth);
    if_nonzero(code, |code| {
        code.local_get(depth).global_set(checks.deepest);
        reporter.report(code, event::STACK_DEEPENED, |code| {
            code.local_get(depth).global_get(log.stack_top);
        });
    });
}

fn add_log_found(module: &mut Module, log: &Log, left: GlobalId) -> FunctionId {
    let writer = LogWriter::new(log, &mut module.locals);
    let depth = Operand::new(&mut module.locals, ValType::I64);
    let mut builder = FunctionBuilder::new(&mut module.types, &[], &[]);
    let code = &mut builder.func_body();
    code.global_get(left).local_set(depth.local);
    writer.begin(code);
    writer.write_notice(code, event::STACK_FOUND, depth);
    writer.commit(code);
    builder.finish(Vec::new(), &mut module.funcs)
}

fn add_has_moved(module: &mut Module, checks: StackChecks, left: GlobalId) -> FunctionId {
    let depth = module.locals.add(ValType::I64);
    let mut builder = FunctionBuilder::new(&mut module.types, &[], &[ValType::I32]);
    let code = &mut builder.func_body();
    // depth != left && is_own(depth)
    checks.push_depth(code);
    code.local_tee(depth)
        .global_get(left)
        .binop(BinaryOp::I64Ne);
    push_is_own(code, checks, depth);
    code.binop(BinaryOp::I32And);
    builder.finish(Vec::new(), &mut module.funcs)
}
