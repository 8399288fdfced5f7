//! Has each instruction that writes to the guest's memory say where it wrote, for `--verify`.
//!
//! Each is followed by a call to the *checker*, which takes an address and a size. The plan treats
//! the checker as an allocator function, so that the call gets a site and a stack, and
//! [`super::store_log`] then gives it its code. A store that traps never reaches the call.

use rayon::prelude::*;
use walrus::ir::{
    AtomicWidth, BinaryOp, Call, Instr, InstrLocId, LoadSimd, LoadSimdKind, MemArg, StoreKind,
};
use walrus::{
    FunctionBuilder, FunctionId, InstrSeqBuilder, LocalId, MemoryId, Module, ModuleLocals,
    ModuleMemories, ValType,
};

use super::edit::{append_at, each_instruction};
use super::operands::Operand;
use crate::instrument::plan::StorePlan;

/// Returns the checker, which has no code yet.
pub fn add(module: &mut Module, plan: &StorePlan) -> FunctionId {
    let parameters = [ValType::I64; 2];
    let arguments = parameters.map(|ty| module.locals.add(ty)).to_vec();
    let builder = FunctionBuilder::new(&mut module.types, &parameters, &[]);
    let checker = builder.finish(arguments, &mut module.funcs);
    let address_type = address_type(&module.memories, plan.memory);
    let rewriter = Rewriter {
        checker,
        heap: plan.memory,
        memories: &module.memories,
        address: Operand::new(&mut module.locals, address_type),
        scratch: [(); 2].map(|()| Scratch::new(&mut module.locals)),
    };
    let functions = module.funcs.par_iter_local_mut();
    functions.for_each(|(id, function)| {
        if !plan.allocator_code.own.contains(id.into()) {
            each_instruction(function, |code, instruction, position| {
                rewriter.rewrite(code, instruction, position);
            });
        }
    });
    checker
}

/// What an instruction writes.
struct Write {
    memory: MemoryId,
    /// The types of the operands that follow the address.
    operands: Vec<ValType>,
    extent: Extent,
}

enum Extent {
    Fixed {
        offset: u64,
        bytes: u32,
    },
    /// The number of bytes is the last operand.
    Counted,
}

impl Write {
    fn fixed(memory: MemoryId, operands: Vec<ValType>, argument: MemArg, bytes: u32) -> Self {
        let offset = argument.offset;
        Self {
            memory,
            operands,
            extent: Extent::Fixed { offset, bytes },
        }
    }

    fn counted(memory: MemoryId, source: ValType, count: ValType) -> Self {
        Self {
            memory,
            operands: vec![source, count],
            extent: Extent::Counted,
        }
    }

    /// Gives nothing for an instruction that writes to no memory.
    fn of(instruction: &Instr, memories: &ModuleMemories) -> Option<Self> {
        Some(match instruction {
            Instr::Store(store) => {
                let operands = vec![stored_type(store.kind)];
                Self::fixed(store.memory, operands, store.arg, store.kind.width())
            }
            Instr::AtomicRmw(update) => {
                let operands = vec![atomic_type(update.width)];
                Self::fixed(update.memory, operands, update.arg, update.width.bytes())
            }
            Instr::Cmpxchg(swap) => {
                let operands = vec![atomic_type(swap.width); 2];
                Self::fixed(swap.memory, operands, swap.arg, swap.width.bytes())
            }
            Instr::LoadSimd(lane) => Self::fixed(
                lane.memory,
                vec![ValType::V128],
                lane.arg,
                lane_bytes(lane)?,
            ),
            Instr::MemoryFill(fill) => {
                let count = address_type(memories, fill.memory);
                Self::counted(fill.memory, ValType::I32, count)
            }
            Instr::MemoryCopy(copy) => {
                let source = address_type(memories, copy.src);
                // The count has the narrower of the two memories' types.
                let count = match source {
                    ValType::I64 => address_type(memories, copy.dst),
                    narrow => narrow,
                };
                Self::counted(copy.dst, source, count)
            }
            Instr::MemoryInit(init) => Self::counted(init.memory, ValType::I32, ValType::I32),
            _ => return None,
        })
    }
}

fn address_type(memories: &ModuleMemories, memory: MemoryId) -> ValType {
    if memories.get(memory).memory64 {
        ValType::I64
    } else {
        ValType::I32
    }
}

fn stored_type(kind: StoreKind) -> ValType {
    use StoreKind::{F32, F64, I32, I32_8, I32_16, I64, I64_8, I64_16, I64_32, V128};
    match kind {
        I32 { .. } | I32_8 { .. } | I32_16 { .. } => ValType::I32,
        I64 { .. } | I64_8 { .. } | I64_16 { .. } | I64_32 { .. } => ValType::I64,
        F32 => ValType::F32,
        F64 => ValType::F64,
        V128 => ValType::V128,
    }
}

fn atomic_type(width: AtomicWidth) -> ValType {
    use AtomicWidth::{I32, I32_8, I32_16, I64, I64_8, I64_16, I64_32};
    match width {
        I32 | I32_8 | I32_16 => ValType::I32,
        I64 | I64_8 | I64_16 | I64_32 => ValType::I64,
    }
}

/// Walrus counts the stores of a lane among the loads. Gives nothing for a true load.
fn lane_bytes(instruction: &LoadSimd) -> Option<u32> {
    match instruction.kind {
        LoadSimdKind::V128Store8Lane(_) => Some(1),
        LoadSimdKind::V128Store16Lane(_) => Some(2),
        LoadSimdKind::V128Store32Lane(_) => Some(4),
        LoadSimdKind::V128Store64Lane(_) => Some(8),
        _ => None,
    }
}

/// A local of each type, for one operand. A function gets only those that it uses.
struct Scratch {
    i32: LocalId,
    i64: LocalId,
    f32: LocalId,
    f64: LocalId,
    v128: LocalId,
}

impl Scratch {
    fn new(locals: &mut ModuleLocals) -> Self {
        Self {
            i32: locals.add(ValType::I32),
            i64: locals.add(ValType::I64),
            f32: locals.add(ValType::F32),
            f64: locals.add(ValType::F64),
            v128: locals.add(ValType::V128),
        }
    }

    fn of_type(&self, ty: ValType) -> Operand {
        let local = match ty {
            ValType::I32 => self.i32,
            ValType::I64 => self.i64,
            ValType::F32 => self.f32,
            ValType::F64 => self.f64,
            ValType::V128 => self.v128,
            ValType::Ref(_) => unreachable!("no reference can be stored in linear memory"),
        };
        Operand::of_local(local, ty)
    }
}

struct Rewriter<'a> {
    checker: FunctionId,
    heap: MemoryId,
    memories: &'a ModuleMemories,
    address: Operand,
    /// By the position of the operand after the address.
    scratch: [Scratch; 2],
}

impl Rewriter<'_> {
    fn rewrite(&self, code: &mut InstrSeqBuilder, instruction: Instr, position: InstrLocId) {
        let write = Write::of(&instruction, self.memories);
        let Some(write) = write.filter(|write| write.memory == self.heap) else {
            append_at(code, instruction, position);
            return;
        };
        let types = write.operands.iter().zip(&self.scratch);
        let operands: Vec<_> = types.map(|(&ty, scratch)| scratch.of_type(ty)).collect();

        // instruction(address, operands), which are kept
        for operand in operands.iter().rev() {
            code.local_set(operand.local);
        }
        code.local_tee(self.address.local);
        for operand in &operands {
            code.local_get(operand.local);
        }
        append_at(code, instruction, position);

        // checker(address + offset, bytes)
        self.address.push_as_i64(code);
        match write.extent {
            Extent::Fixed { offset, bytes } => {
                if offset != 0 {
                    code.i64_const(offset.cast_signed()).binop(BinaryOp::I64Add);
                }
                code.i64_const(bytes.into());
            }
            Extent::Counted => operands[operands.len() - 1].push_as_i64(code),
        }
        // The instruction keeps its position, for a trap. Its second byte has the same source line.
        let second_byte = InstrLocId::new(position.data() + 1);
        append_at(code, Instr::Call(Call { func: self.checker }), second_byte);
    }
}
