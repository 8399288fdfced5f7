//! The instructions that only compute on the operand stack.

use wasmparser::{
    BlockType, ContType, FrameKind, FuncType, ModuleArity, Operator, RefType, SubType,
};

use super::access::splat;
use super::{Bits, Trap};

/// Carries out an instruction. One that is not modelled takes its operands and gives zeros, and one
/// whose operands depend on the module traps.
pub fn apply(instruction: &Operator, stack: &mut Vec<Bits>) -> Result<(), Trap> {
    if let Some(value) = constant(instruction) {
        stack.push(value);
        return Ok(());
    }
    let (operands, results) = fixed_arity(instruction).ok_or(Trap)?;
    let first = stack.len().checked_sub(operands).ok_or(Trap)?;
    let result = match stack[first..] {
        [operand] => unary(instruction, operand),
        [left, right] => binary(instruction, left, right)?,
        [chosen, other, condition] if is_select(instruction) => {
            if condition == 0 {
                other
            } else {
                chosen
            }
        }
        _ => 0,
    };
    stack.truncate(first);
    for _ in 0..results {
        stack.push(result);
    }
    Ok(())
}

/// How many operands an instruction takes and how many results it gives, unless that depends on
/// the module.
pub fn fixed_arity(instruction: &Operator) -> Option<(usize, usize)> {
    let (operands, results) = instruction.operator_arity(&NoModule)?;
    Some((operands as usize, results as usize))
}

fn is_select(instruction: &Operator) -> bool {
    matches!(instruction, Operator::Select | Operator::TypedSelect { .. })
}

fn constant(instruction: &Operator) -> Option<Bits> {
    Some(match *instruction {
        Operator::I32Const { value } => (value as u32).into(),
        Operator::I64Const { value } => (value as u64).into(),
        Operator::F32Const { value } => value.bits().into(),
        Operator::F64Const { value } => value.bits().into(),
        Operator::V128Const { value } => value.into(),
        _ => return None,
    })
}

fn unary(instruction: &Operator, operand: Bits) -> Bits {
    use Operator::*;
    let (narrow, wide) = (operand as u32, operand as u64);
    match *instruction {
        I32Eqz | I64Eqz => (operand == 0).into(),
        I32Clz => narrow.leading_zeros().into(),
        I32Ctz => narrow.trailing_zeros().into(),
        I64Clz => wide.leading_zeros().into(),
        I64Ctz => wide.trailing_zeros().into(),
        I32Popcnt | I64Popcnt => operand.count_ones().into(),
        I32WrapI64 | I64ExtendI32U => narrow.into(),
        I32Extend8S => (narrow as i8 as u32).into(),
        I32Extend16S => (narrow as i16 as u32).into(),
        I64Extend8S => (narrow as i8 as u64).into(),
        I64Extend16S => (narrow as i16 as u64).into(),
        I64Extend32S | I64ExtendI32S => (narrow as i32 as u64).into(),
        I32ReinterpretF32 | I64ReinterpretF64 | F32ReinterpretI32 | F64ReinterpretI64 => operand,
        I32x4Splat => splat(operand, 32),
        I64x2Splat => splat(operand, 64),
        I32x4ExtractLane { lane } => lanes(operand)[usize::from(lane % 4)].into(),
        _ => 0,
    }
}

fn binary(instruction: &Operator, left: Bits, right: Bits) -> Result<Bits, Trap> {
    if let Some(result) = binary_32(instruction, left as u32, right as u32) {
        return result.map(Bits::from).ok_or(Trap);
    }
    if let Some(result) = binary_64(instruction, left as u64, right as u64) {
        return result.map(Bits::from).ok_or(Trap);
    }
    Ok(binary_vector(instruction, left, right))
}

/// Gives nothing for another type's instruction, and then nothing inside for a division that traps.
fn binary_32(instruction: &Operator, left: u32, right: u32) -> Option<Option<u32>> {
    use Operator::*;
    let (signed_left, signed_right) = (left as i32, right as i32);
    Some(Some(match instruction {
        I32Add => left.wrapping_add(right),
        I32Sub => left.wrapping_sub(right),
        I32Mul => left.wrapping_mul(right),
        I32And => left & right,
        I32Or => left | right,
        I32Xor => left ^ right,
        I32Shl => left.wrapping_shl(right),
        I32ShrU => left.wrapping_shr(right),
        I32ShrS => signed_left.wrapping_shr(right) as u32,
        I32Rotl => left.rotate_left(right),
        I32Rotr => left.rotate_right(right),
        I32Eq => (left == right).into(),
        I32Ne => (left != right).into(),
        I32LtU => (left < right).into(),
        I32GtU => (left > right).into(),
        I32LeU => (left <= right).into(),
        I32GeU => (left >= right).into(),
        I32LtS => (signed_left < signed_right).into(),
        I32GtS => (signed_left > signed_right).into(),
        I32LeS => (signed_left <= signed_right).into(),
        I32GeS => (signed_left >= signed_right).into(),
        I32DivU => return Some(left.checked_div(right)),
        I32RemU => return Some(left.checked_rem(right)),
        I32DivS => return Some(signed_left.checked_div(signed_right).map(|q| q as u32)),
        I32RemS if right == 0 => return Some(None),
        I32RemS => signed_left.wrapping_rem(signed_right) as u32,
        _ => return None,
    }))
}

/// Gives nothing for another type's instruction, and then nothing inside for a division that traps.
fn binary_64(instruction: &Operator, left: u64, right: u64) -> Option<Option<u64>> {
    use Operator::*;
    let (signed_left, signed_right) = (left as i64, right as i64);
    Some(Some(match instruction {
        I64Add => left.wrapping_add(right),
        I64Sub => left.wrapping_sub(right),
        I64Mul => left.wrapping_mul(right),
        I64And => left & right,
        I64Or => left | right,
        I64Xor => left ^ right,
        I64Shl => left.wrapping_shl(right as u32),
        I64ShrU => left.wrapping_shr(right as u32),
        I64ShrS => signed_left.wrapping_shr(right as u32) as u64,
        I64Rotl => left.rotate_left(right as u32),
        I64Rotr => left.rotate_right(right as u32),
        I64Eq => (left == right).into(),
        I64Ne => (left != right).into(),
        I64LtU => (left < right).into(),
        I64GtU => (left > right).into(),
        I64LeU => (left <= right).into(),
        I64GeU => (left >= right).into(),
        I64LtS => (signed_left < signed_right).into(),
        I64GtS => (signed_left > signed_right).into(),
        I64LeS => (signed_left <= signed_right).into(),
        I64GeS => (signed_left >= signed_right).into(),
        I64DivU => return Some(left.checked_div(right)),
        I64RemU => return Some(left.checked_rem(right)),
        I64DivS => return Some(signed_left.checked_div(signed_right).map(|q| q as u64)),
        I64RemS if right == 0 => return Some(None),
        I64RemS => signed_left.wrapping_rem(signed_right) as u64,
        _ => return None,
    }))
}

/// Compilers use these few to fill in an allocator's tables of pointers.
fn binary_vector(instruction: &Operator, left: Bits, right: Bits) -> Bits {
    let mut result = lanes(left);
    match *instruction {
        Operator::V128And => return left & right,
        Operator::V128Or => return left | right,
        Operator::I8x16Shuffle { lanes } => {
            let both = [left.to_le_bytes(), right.to_le_bytes()].concat();
            return Bits::from_le_bytes(lanes.map(|lane| both[usize::from(lane % 32)]));
        }
        Operator::I32x4ReplaceLane { lane } => result[usize::from(lane % 4)] = right as u32,
        Operator::I32x4Shl => result = result.map(|lane| lane.wrapping_shl(right as u32)),
        Operator::I32x4Add => {
            for (lane, added) in result.iter_mut().zip(lanes(right)) {
                *lane = lane.wrapping_add(added);
            }
        }
        _ => return 0,
    }
    let highest_first = result.into_iter().rev();
    highest_first.fold(0, |vector, lane| vector << 32 | Bits::from(lane))
}

fn lanes(vector: Bits) -> [u32; 4] {
    [0, 32, 64, 96].map(|shift| (vector >> shift) as u32)
}

/// Answers no question about a module, which leaves the instructions that have a fixed arity.
struct NoModule;

impl ModuleArity for NoModule {
    fn sub_type_at(&self, _: u32) -> Option<&SubType> {
        None
    }

    fn tag_type_arity(&self, _: u32) -> Option<(u32, u32)> {
        None
    }

    fn type_index_of_function(&self, _: u32) -> Option<u32> {
        None
    }

    fn func_type_of_cont_type(&self, _: &ContType) -> Option<&FuncType> {
        None
    }

    fn sub_type_of_ref_type(&self, _: &RefType) -> Option<&SubType> {
        None
    }

    fn control_stack_height(&self) -> u32 {
        0
    }

    fn label_block(&self, _: u32) -> Option<(BlockType, FrameKind)> {
        None
    }
}
