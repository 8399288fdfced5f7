//! Counts the instructions that make wasm-gc objects as allocations.
//!
//! Each is followed by a call to the *counter*, an empty function that takes the size. The call
//! stands at the instruction's place in the source.

use rayon::prelude::*;
use walrus::ir::{BinaryOp, Call, Instr, InstrLocId};
use walrus::{
    FieldType, FunctionId, InstrSeqBuilder, LocalFunction, Module, ModuleTypes, StorageType,
    TypeId, ValType,
};

use super::edit::{append_at, each_instruction};
use super::operands::Operand;

pub fn add(module: &mut Module, counter: FunctionId) {
    let rewriter = Rewriter {
        counter,
        count: Operand::new(&mut module.locals, ValType::I32),
        types: &module.types,
    };
    let functions = module.funcs.par_iter_local_mut();
    functions.for_each(|(_, function)| rewriter.rewrite(function));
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
}

struct Rewriter<'a> {
    counter: FunctionId,
    /// A local for the number of elements. One id serves all functions.
    count: Operand,
    types: &'a ModuleTypes,
}

impl Rewriter<'_> {
    fn rewrite(&self, function: &mut LocalFunction) {
        each_instruction(function, |code, instruction, position| {
            match self.object_size(&instruction) {
                Some(size) => self.write_counted(code, instruction, position, size),
                None => append_at(code, instruction, position),
            }
        });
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
                let count = self.count;
                code.local_tee(count.local).instr(instruction);
                push_product(code, count, bytes_each);
                self.call_counter(code, position);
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
