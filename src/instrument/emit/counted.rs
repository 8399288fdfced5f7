//! Allocations that are instructions: wasm-gc's objects, and `memory.grow` where that is all there is.
//!
//! Each is followed by a call to an empty function that takes its size. From there on that function is
//! treated as any allocator, and the call stands at the instruction's place in the source.

use rayon::prelude::*;
use walrus::ir::{BinaryOp, Call, Instr, InstrLocId, UnaryOp};
use walrus::{
    FieldType, FunctionBuilder, FunctionId, InstrSeqBuilder, LocalFunction, LocalId, Module,
    ModuleMemories, ModuleTypes, StorageType, TypeId, ValType,
};

use super::edit::{each_instruction, page_bits};
use super::log_writer::Operand;
use crate::instrument::detect::Counted;

/// Returns the function that takes each size.
pub fn add(module: &mut Module, counted: Counted) -> FunctionId {
    let size = module.locals.add(ValType::I64);
    let counter = FunctionBuilder::new(&mut module.types, &[ValType::I64], &[])
        .finish(vec![size], &mut module.funcs);
    let [narrow, wide] =
        [ValType::I32, ValType::I64].map(|ty| [module.locals.add(ty), module.locals.add(ty)]);
    let rewriter = Rewriter {
        counted,
        counter,
        narrow,
        wide,
        types: &module.types,
        memories: &module.memories,
    };
    module
        .funcs
        .par_iter_local_mut()
        .for_each(|(_, function)| rewriter.rewrite(function));
    counter
}

struct Rewriter<'a> {
    counted: Counted,
    counter: FunctionId,
    /// For an instruction's last operand and its result.
    narrow: [LocalId; 2],
    wide: [LocalId; 2],
    types: &'a ModuleTypes,
    memories: &'a ModuleMemories,
}

enum Size {
    Fixed(u64),
    /// Times the instruction's last operand.
    Each(u64),
    /// The same, unless the instruction gives -1.
    Pages {
        bytes: u64,
        wide: bool,
    },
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

impl Rewriter<'_> {
    fn size(&self, instruction: &Instr) -> Option<Size> {
        let element = |ty: TypeId| {
            self.types
                .get(ty)
                .as_array()
                .map(|array| field_bytes(&array.field))
        };
        let fields = |ty: TypeId| {
            self.types
                .get(ty)
                .as_struct()
                .map(|object| object.fields.iter().map(field_bytes).sum())
        };
        match instruction {
            Instr::MemoryGrow(grow) if self.counted == Counted::Growth => {
                let memory = self.memories.get(grow.memory);
                Some(Size::Pages {
                    bytes: 1 << page_bits(memory),
                    wide: memory.memory64,
                })
            }
            _ if self.counted == Counted::Growth => None,
            Instr::StructNew(new) => fields(new.ty).map(Size::Fixed),
            Instr::StructNewDefault(new) => fields(new.ty).map(Size::Fixed),
            Instr::ArrayNewFixed(new) => {
                element(new.ty).map(|bytes| Size::Fixed(bytes * u64::from(new.len)))
            }
            Instr::ArrayNew(new) => element(new.ty).map(Size::Each),
            Instr::ArrayNewDefault(new) => element(new.ty).map(Size::Each),
            Instr::ArrayNewData(new) => element(new.ty).map(Size::Each),
            Instr::ArrayNewElem(new) => element(new.ty).map(Size::Each),
            _ => None,
        }
    }

    fn rewrite(&self, function: &mut LocalFunction) {
        each_instruction(function, |code, instruction, position| {
            match self.size(&instruction) {
                Some(size) => self.count(code, instruction, position, &size),
                None => code.instrs_mut().push((instruction, position)),
            }
        });
    }

    fn count(
        &self,
        code: &mut InstrSeqBuilder,
        instruction: Instr,
        position: InstrLocId,
        size: &Size,
    ) {
        let wide = matches!(size, Size::Pages { wide: true, .. });
        let [operand, result] =
            if wide { self.wide } else { self.narrow }.map(|local| Operand { local, wide });
        let report = |code: &mut InstrSeqBuilder| {
            code.instrs_mut()
                .push((Call { func: self.counter }.into(), position))
        };
        let report_times = |code: &mut InstrSeqBuilder, bytes: u64| {
            operand.push_as_i64(code);
            report(code.i64_const(bytes as i64).binop(BinaryOp::I64Mul));
        };
        match *size {
            Size::Fixed(bytes) => report(code.instr(instruction).i64_const(bytes as i64)),
            Size::Each(bytes) => {
                report_times(code.local_tee(operand.local).instr(instruction), bytes)
            }
            Size::Pages { bytes, .. } => {
                code.local_tee(operand.local)
                    .instr(instruction)
                    .local_tee(result.local)
                    .block(None, |code| {
                        let skip = code.id();
                        operand.skip_if_zero(code);
                        code.local_get(result.local);
                        if !wide {
                            code.unop(UnaryOp::I64ExtendSI32);
                        }
                        report_times(code.i64_const(-1).binop(BinaryOp::I64Eq).br_if(skip), bytes);
                    });
            }
        }
    }
}
