//! Arithmetic on an allocator's arguments and results. Each function leaves its result in a local.

use walrus::ir::{BinaryOp, LoadKind, MemArg};
use walrus::{InstrSeqBuilder, MemoryId, ModuleLocals, ValType};

use super::log_writer::Operand;

/// Changes a 32-bit address in place. Null stays null.
pub fn add_bias(code: &mut InstrSeqBuilder, address: Operand, bias: i32) -> Operand {
    if bias != 0 && !address.wide {
        code.local_get(address.local)
            .i32_const(bias)
            .binop(BinaryOp::I32Add)
            .i32_const(0);
        code.local_get(address.local)
            .select(None)
            .local_set(address.local);
    }
    address
}

pub fn widen(code: &mut InstrSeqBuilder, locals: &mut ModuleLocals, value: Operand) -> Operand {
    let wide = Operand::new(locals, ValType::I64);
    value.push_as_i64(code);
    code.local_set(wide.local);
    wide
}

/// A 32-bit address, with a size above it.
pub fn pack(
    code: &mut InstrSeqBuilder,
    locals: &mut ModuleLocals,
    address: Operand,
    size: Operand,
) -> Operand {
    let both = widen(code, locals, address);
    size.push_as_i64(code);
    code.i64_const(32)
        .binop(BinaryOp::I64Shl)
        .local_get(both.local)
        .binop(BinaryOp::I64Or)
        .local_set(both.local);
    both
}

/// Leaves the block that `code` is if `error` is set.
pub fn load_on_success(
    code: &mut InstrSeqBuilder,
    locals: &mut ModuleLocals,
    heap: MemoryId,
    error: Operand,
    out: Operand,
) -> Operand {
    let failed = code.id();
    error.push_is_zero(code);
    code.unop(walrus::ir::UnaryOp::I32Eqz).br_if(failed);
    let address = Operand::new(locals, locals.get(out.local).ty());
    let kind = if out.wide {
        LoadKind::I64 { atomic: false }
    } else {
        LoadKind::I32 { atomic: false }
    };
    code.local_get(out.local)
        .load(
            heap,
            kind,
            MemArg {
                align: 1,
                offset: 0,
            },
        )
        .local_set(address.local);
    address
}

pub fn multiply(
    code: &mut InstrSeqBuilder,
    locals: &mut ModuleLocals,
    size: Operand,
    count: Operand,
) -> Operand {
    let product = Operand::new(locals, ValType::I64);
    size.push_as_i64(code);
    count.push_as_i64(code);
    code.binop(BinaryOp::I64Mul).local_set(product.local);
    product
}
