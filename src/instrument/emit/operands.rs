//! Addresses and sizes that are held in locals, and arithmetic on them.

use walrus::ir::{BinaryOp, LoadKind, MemArg, UnaryOp};
use walrus::{InstrSeqBuilder, LocalId, MemoryId, ModuleLocals, ValType};

/// A local that holds an unsigned integer, such as an address or a size.
#[derive(Clone, Copy)]
pub struct Operand {
    pub local: LocalId,
    /// Whether it is an `i64`, and not an `i32`.
    pub is_wide: bool,
}

impl Operand {
    /// Adds a local, which holds zero until it is set.
    pub fn new(locals: &mut ModuleLocals, ty: ValType) -> Self {
        Self::of_local(locals.add(ty), ty)
    }

    pub fn of_local(local: LocalId, ty: ValType) -> Self {
        Self {
            local,
            is_wide: ty == ValType::I64,
        }
    }

    pub fn push_as_i64(self, code: &mut InstrSeqBuilder) {
        code.local_get(self.local);
        if !self.is_wide {
            code.unop(UnaryOp::I64ExtendUI32);
        }
    }

    pub fn push_is_zero(self, code: &mut InstrSeqBuilder) {
        let is_zero = if self.is_wide {
            UnaryOp::I64Eqz
        } else {
            UnaryOp::I32Eqz
        };
        code.local_get(self.local).unop(is_zero);
    }

    /// Skips the rest of the block `code` if the operand is zero.
    pub fn skip_if_zero(self, code: &mut InstrSeqBuilder) {
        let skip = code.id();
        self.push_is_zero(code);
        code.br_if(skip);
    }

    /// Skips the rest of the block `code` unless the operand is zero.
    pub fn skip_unless_zero(self, code: &mut InstrSeqBuilder) {
        let skip = code.id();
        self.push_is_zero(code);
        code.unop(UnaryOp::I32Eqz).br_if(skip);
    }

    /// Changes a 32-bit operand in place.
    pub fn apply(self, code: &mut InstrSeqBuilder, operation: BinaryOp, constant: i32) {
        // self = operation(self, constant)
        code.local_get(self.local)
            .i32_const(constant)
            .binop(operation)
            .local_set(self.local);
    }

    /// Moves a 32-bit address in place. Null stays null.
    pub fn add_bias(self, code: &mut InstrSeqBuilder, bias: i32) {
        if bias == 0 || self.is_wide {
            return;
        }
        // self = self != 0 ? self + bias : 0
        code.local_get(self.local)
            .i32_const(bias)
            .binop(BinaryOp::I32Add);
        code.i32_const(0);
        code.local_get(self.local).select(None);
        code.local_set(self.local);
    }
}

/// A block of the guest's heap.
#[derive(Clone, Copy)]
pub struct HeapBlock {
    pub address: Operand,
    pub size: Operand,
}

/// Copies a value into a new `i64`.
pub fn widen(code: &mut InstrSeqBuilder, locals: &mut ModuleLocals, value: Operand) -> Operand {
    let wide = Operand::new(locals, ValType::I64);
    value.push_as_i64(code);
    code.local_set(wide.local);
    wide
}

/// Puts a block with a 32-bit address into a new `i64`, as the value of a notice.
pub fn pack(code: &mut InstrSeqBuilder, locals: &mut ModuleLocals, block: HeapBlock) -> Operand {
    let packed = widen(code, locals, block.address);
    // packed = size << 32 | packed
    block.size.push_as_i64(code);
    code.i64_const(32).binop(BinaryOp::I64Shl);
    code.local_get(packed.local).binop(BinaryOp::I64Or);
    code.local_set(packed.local);
    packed
}

/// Reads the address that `pointer` points to into a new local.
pub fn load_address(
    code: &mut InstrSeqBuilder,
    locals: &mut ModuleLocals,
    memory: MemoryId,
    pointer: Operand,
) -> Operand {
    let address = Operand::new(locals, locals.get(pointer.local).ty());
    let kind = if pointer.is_wide {
        LoadKind::I64 { atomic: false }
    } else {
        LoadKind::I32 { atomic: false }
    };
    let unaligned = MemArg {
        align: 1,
        offset: 0,
    };
    // address = *pointer
    code.local_get(pointer.local)
        .load(memory, kind, unaligned)
        .local_set(address.local);
    address
}

/// Puts the product of two values into a new `i64`.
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
