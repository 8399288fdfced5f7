//! Tells whether an address is on the guest's stack in memory, where no block of the heap lies.

use walrus::ir::{BinaryOp, Value};
use walrus::{ConstExpr, GlobalId, GlobalKind, InstrSeqBuilder, Module};

use super::operands::Operand;
use crate::instrument::manifest::names_stack_pointer;

#[derive(Clone, Copy)]
pub struct GuestStack {
    pointer: GlobalId,
    /// The pointer's first value. The stack grows down from there.
    top: i32,
}

impl GuestStack {
    /// None unless the module names its stack pointer, and gives it a 32-bit value itself.
    pub fn find(module: &Module) -> Option<Self> {
        let mut globals = module.globals.iter();
        let global = globals.find(|global| names_stack_pointer(&global.name))?;
        match global.kind {
            GlobalKind::Local(ConstExpr::Value(Value::I32(top))) => Some(Self {
                pointer: global.id(),
                top,
            }),
            _ => None,
        }
    }

    /// Skips the rest of the block if `address` lies in the frame of a call that is under way.
    pub fn skip_if_it_holds(self, code: &mut InstrSeqBuilder, address: Operand) {
        if address.is_wide {
            return;
        }
        let skip = code.id();
        // if address >= pointer && address < top { skip }
        code.local_get(address.local)
            .global_get(self.pointer)
            .binop(BinaryOp::I32GeU);
        code.local_get(address.local)
            .i32_const(self.top)
            .binop(BinaryOp::I32LtU);
        code.binop(BinaryOp::I32And).br_if(skip);
    }
}
