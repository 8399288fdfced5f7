//! The questions about a module that take decoding its instructions.

use wasmparser::{BinaryReader, FunctionBody, Operator, OperatorsReader};

use super::Layout;
use crate::module::ids::{FunctionIndex, OriginalOffset};

/// The type of a wasm-gc struct or array.
pub struct ObjectType<'a> {
    pub index: u32,
    /// The type's entry in the name section.
    pub name: Option<&'a str>,
}

impl<'a> Layout<'a> {
    /// All the instructions of the function whose body holds `offset`, from its first on.
    pub fn instructions(&self, offset: OriginalOffset) -> Option<OperatorsReader<'a>> {
        let body = self.body(self.function_at(offset)?)?;
        let bytes = &self.bytes[body.start.index()..body.end.index()];
        let reader = BinaryReader::new(bytes, body.start.index());
        FunctionBody::new(reader).get_operators_reader().ok()
    }

    /// Whether the function whose body holds `offset` makes wasm-gc objects.
    pub fn creates_objects(&self, offset: OriginalOffset) -> bool {
        self.has_instruction(offset, |instruction| created_type(instruction).is_some())
    }

    /// Whether the function whose body holds `offset` makes tail calls.
    pub fn makes_tail_calls(&self, offset: OriginalOffset) -> bool {
        self.has_instruction(offset, is_tail_call)
    }

    /// The type of the object that the instruction at `offset` makes, if it makes one.
    pub fn type_created_at(&self, offset: OriginalOffset) -> Option<ObjectType<'a>> {
        let index = created_type(&self.instruction_at(offset)?)?;
        let name = self.type_names.get(index as usize).copied().flatten();
        Some(ObjectType { index, name })
    }

    /// The function that the instruction at `offset` calls, if it names one.
    pub fn function_called_at(&self, offset: OriginalOffset) -> Option<FunctionIndex> {
        match self.instruction_at(offset)? {
            Operator::Call { function_index } => Some(FunctionIndex(function_index)),
            _ => None,
        }
    }

    fn instruction_at(&self, offset: OriginalOffset) -> Option<Operator<'a>> {
        let reader = BinaryReader::new(self.bytes.get(offset.index()..)?, 0);
        OperatorsReader::new(reader).read().ok()
    }

    /// Searches the function whose body holds `offset`, as far as its code can be decoded.
    fn has_instruction(&self, offset: OriginalOffset, test: impl Fn(&Operator) -> bool) -> bool {
        let Some(instructions) = self.instructions(offset) else {
            return false;
        };
        instructions
            .into_iter()
            .map_while(Result::ok)
            .any(|instruction| test(&instruction))
    }
}

/// The index of the type of the object that an instruction makes, if it makes one.
fn created_type(instruction: &Operator) -> Option<u32> {
    match *instruction {
        Operator::StructNew { struct_type_index }
        | Operator::StructNewDefault { struct_type_index } => Some(struct_type_index),
        Operator::ArrayNew { array_type_index }
        | Operator::ArrayNewDefault { array_type_index }
        | Operator::ArrayNewFixed {
            array_type_index, ..
        }
        | Operator::ArrayNewData {
            array_type_index, ..
        }
        | Operator::ArrayNewElem {
            array_type_index, ..
        } => Some(array_type_index),
        _ => None,
    }
}

fn is_tail_call(instruction: &Operator) -> bool {
    matches!(
        instruction,
        Operator::ReturnCall { .. }
            | Operator::ReturnCallIndirect { .. }
            | Operator::ReturnCallRef { .. }
    )
}
