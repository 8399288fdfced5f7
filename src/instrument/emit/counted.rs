//! Allocations that are instructions: those that make wasm-gc objects, and `memory.grow` when the
//! user asks for it.
//!
//! Each is followed by a call to the *counter*, an empty function that takes the size. From there
//! on the counter is treated as any allocator, and the call stands at the instruction's place in
//! the source.

use rayon::prelude::*;
use walrus::ir::{BinaryOp, Call, Instr, InstrLocId, UnaryOp};
use walrus::{
    FieldType, FunctionBuilder, FunctionId, InstrSeqBuilder, LocalFunction, Module, ModuleLocals,
    ModuleMemories, ModuleTypes, StorageType, TypeId, ValType,
};

use super::edit::{append_at, each_instruction, page_bits};
use super::operands::Operand;
use crate::instrument::detect::Counted;

/// What `memory.grow` gives when it fails.
const GROWTH_FAILED: i64 = -1;

/// Returns the counter.
pub fn add(module: &mut Module, counted: Counted) -> FunctionId {
    let size = module.locals.add(ValType::I64);
    let builder = FunctionBuilder::new(&mut module.types, &[ValType::I64], &[]);
    let counter = builder.finish(vec![size], &mut module.funcs);
    let rewriter = Rewriter {
        counted,
        counter,
        narrow: Scratch::new(&mut module.locals, ValType::I32),
        wide: Scratch::new(&mut module.locals, ValType::I64),
        types: &module.types,
        memories: &module.memories,
    };
    let functions = module.funcs.par_iter_local_mut();
    functions.for_each(|(_, function)| rewriter.rewrite(function));
    counter
}

/// How many bytes an instruction allocates.
#[derive(Clone, Copy)]
enum Size {
    Fixed {
        bytes: u64,
    },
    /// The instruction's last operand is the number of elements.
    Elements {
        bytes_each: u64,
    },
    /// The instruction's operand is the number of pages, and it may fail.
    Pages {
        bytes_each: u64,
        memory64: bool,
    },
}

/// Locals for what an instruction takes and gives. One pair of ids serves all functions.
#[derive(Clone, Copy)]
struct Scratch {
    count: Operand,
    result: Operand,
}

impl Scratch {
    fn new(locals: &mut ModuleLocals, ty: ValType) -> Self {
        Self {
            count: Operand::new(locals, ty),
            result: Operand::new(locals, ty),
        }
    }
}

struct Rewriter<'a> {
    counted: Counted,
    counter: FunctionId,
    narrow: Scratch,
    wide: Scratch,
    types: &'a ModuleTypes,
    memories: &'a ModuleMemories,
}

impl Rewriter<'_> {
    fn rewrite(&self, function: &mut LocalFunction) {
        each_instruction(function, |code, instruction, position| {
            let size = match self.counted {
                Counted::Growth => self.growth_size(&instruction),
                Counted::Objects => self.object_size(&instruction),
            };
            match size {
                Some(size) => self.write_counted(code, instruction, position, size),
                None => append_at(code, instruction, position),
            }
        });
    }

    fn growth_size(&self, instruction: &Instr) -> Option<Size> {
        let Instr::MemoryGrow(grow) = instruction else {
            return None;
        };
        let memory = self.memories.get(grow.memory);
        Some(Size::Pages {
            bytes_each: 1 << page_bits(memory),
            memory64: memory.memory64,
        })
    }

    fn object_size(&self, instruction: &Instr) -> Option<Size> {
        match instruction {
            Instr::StructNew(new) => self.struct_size(new.ty),
            Instr::StructNewDefault(new) => self.struct_size(new.ty),
            Instr::ArrayNewFixed(new) => Some(Size::Fixed {
                bytes: self.element_bytes(new.ty)? * u64::from(new.len),
            }),
            Instr::ArrayNew(new) => self.array_size(new.ty),
            Instr::ArrayNewDefault(new) => self.array_size(new.ty),
            Instr::ArrayNewData(new) => self.array_size(new.ty),
            Instr::ArrayNewElem(new) => self.array_size(new.ty),
            _ => None,
        }
    }

    fn struct_size(&self, ty: TypeId) -> Option<Size> {
        let fields = &self.types.get(ty).as_struct()?.fields;
        let bytes = fields.iter().map(field_bytes).sum();
        Some(Size::Fixed { bytes })
    }

    fn array_size(&self, ty: TypeId) -> Option<Size> {
        let bytes_each = self.element_bytes(ty)?;
        Some(Size::Elements { bytes_each })
    }

    fn element_bytes(&self, array: TypeId) -> Option<u64> {
        Some(field_bytes(&self.types.get(array).as_array()?.field))
    }

    /// Writes an instruction and then the call to the counter, which takes over its position.
    fn write_counted(
        &self,
        code: &mut InstrSeqBuilder,
        instruction: Instr,
        position: InstrLocId,
        size: Size,
    ) {
        match size {
            Size::Fixed { bytes } => {
                // instruction; counter(bytes)
                code.instr(instruction).i64_const(bytes as i64);
                self.call_counter(code, position);
            }
            Size::Elements { bytes_each } => {
                // instruction(..., count); counter(count * bytes_each)
                let count = self.narrow.count;
                code.local_tee(count.local).instr(instruction);
                push_product(code, count, bytes_each);
                self.call_counter(code, position);
            }
            Size::Pages {
                bytes_each,
                memory64,
            } => {
                let Scratch { count, result } = if memory64 { self.wide } else { self.narrow };
                // result = memory.grow(count)
                code.local_tee(count.local)
                    .instr(instruction)
                    .local_tee(result.local);
                // if count != 0 && result != GROWTH_FAILED { counter(count * bytes_each) }
                code.block(None, |code| {
                    count.skip_if_zero(code);
                    skip_if_growth_failed(code, result);
                    push_product(code, count, bytes_each);
                    self.call_counter(code, position);
                });
            }
        }
    }

    fn call_counter(&self, code: &mut InstrSeqBuilder, position: InstrLocId) {
        append_at(code, Instr::Call(Call { func: self.counter }), position);
    }
}

/// An estimate: the engine adds a header and padding, and chooses how large a reference is.
fn field_bytes(field: &FieldType) -> u64 {
    match field.element_type {
        StorageType::I8 => 1,
        StorageType::I16 => 2,
        StorageType::Val(ValType::I64 | ValType::F64) => 8,
        StorageType::Val(ValType::V128) => 16,
        StorageType::Val(_) => 4,
    }
}

fn push_product(code: &mut InstrSeqBuilder, count: Operand, bytes_each: u64) {
    count.push_as_i64(code);
    code.i64_const(bytes_each as i64).binop(BinaryOp::I64Mul);
}

fn skip_if_growth_failed(code: &mut InstrSeqBuilder, result: Operand) {
    let skip = code.id();
    code.local_get(result.local);
    if !result.is_wide {
        code.unop(UnaryOp::I64ExtendSI32);
    }
    code.i64_const(GROWTH_FAILED)
        .binop(BinaryOp::I64Eq)
        .br_if(skip);
}
