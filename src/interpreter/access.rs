//! What each instruction that reads or writes one value in memory does.

use wasmparser::{MemArg, Operator};

use super::Bits;

pub struct Access {
    pub memarg: MemArg,
    /// In bytes.
    pub width: usize,
    pub kind: Kind,
}

pub enum Kind {
    /// The function makes the result of the bytes that were read.
    Load(fn(Bits) -> Bits),
    Store,
    /// Stores a function of the old value and the operand, and gives the old value.
    Update(fn(Bits, Bits) -> Bits),
    CompareAndExchange,
}

/// Gives nothing for any other instruction.
#[rustfmt::skip]
pub fn describe(instruction: &Operator) -> Option<Access> {
    use Kind::{CompareAndExchange, Load, Store, Update};
    use Operator::*;
    const PLAIN: Kind = Load(|bits| bits);
    let (memarg, width, kind) = match *instruction {
        I32Load8U { memarg } | I64Load8U { memarg } | I32AtomicLoad8U { memarg } => {
            (memarg, 1, PLAIN)
        }
        I32Load16U { memarg } | I64Load16U { memarg } | I32AtomicLoad16U { memarg } => {
            (memarg, 2, PLAIN)
        }
        I32Load { memarg } | F32Load { memarg } | I64Load32U { memarg } | I32AtomicLoad { memarg }
        | V128Load32Zero { memarg } => (memarg, 4, PLAIN),
        I64Load { memarg } | F64Load { memarg } | I64AtomicLoad { memarg }
        | V128Load64Zero { memarg } => (memarg, 8, PLAIN),
        V128Load { memarg } => (memarg, 16, PLAIN),
        I32Load8S { memarg } => (memarg, 1, Load(|bits| (bits as i8 as u32).into())),
        I32Load16S { memarg } => (memarg, 2, Load(|bits| (bits as i16 as u32).into())),
        I64Load8S { memarg } => (memarg, 1, Load(|bits| (bits as i8 as u64).into())),
        I64Load16S { memarg } => (memarg, 2, Load(|bits| (bits as i16 as u64).into())),
        I64Load32S { memarg } => (memarg, 4, Load(|bits| (bits as i32 as u64).into())),
        V128Load32Splat { memarg } => (memarg, 4, Load(|bits| splat(bits, 32))),
        V128Load64Splat { memarg } => (memarg, 8, Load(|bits| splat(bits, 64))),

        I32Store8 { memarg } | I64Store8 { memarg } | I32AtomicStore8 { memarg } => {
            (memarg, 1, Store)
        }
        I32Store16 { memarg } | I64Store16 { memarg } | I32AtomicStore16 { memarg } => {
            (memarg, 2, Store)
        }
        I32Store { memarg } | F32Store { memarg } | I64Store32 { memarg }
        | I32AtomicStore { memarg } => (memarg, 4, Store),
        I64Store { memarg } | F64Store { memarg } | I64AtomicStore { memarg } => (memarg, 8, Store),
        V128Store { memarg } => (memarg, 16, Store),

        I32AtomicRmwAdd { memarg } => (memarg, 4, Update(Bits::wrapping_add)),
        I64AtomicRmwAdd { memarg } => (memarg, 8, Update(Bits::wrapping_add)),
        I32AtomicRmwSub { memarg } => (memarg, 4, Update(Bits::wrapping_sub)),
        I32AtomicRmwAnd { memarg } => (memarg, 4, Update(|old, operand| old & operand)),
        I32AtomicRmwOr { memarg } => (memarg, 4, Update(|old, operand| old | operand)),
        I32AtomicRmwXchg { memarg } => (memarg, 4, Update(|_, operand| operand)),
        I32AtomicRmw8XchgU { memarg } => (memarg, 1, Update(|_, operand| operand)),
        I32AtomicRmwCmpxchg { memarg } => (memarg, 4, CompareAndExchange),
        I64AtomicRmwCmpxchg { memarg } => (memarg, 8, CompareAndExchange),
        I32AtomicRmw8CmpxchgU { memarg } => (memarg, 1, CompareAndExchange),
        _ => return None,
    };
    Some(Access { memarg, width, kind })
}

/// A vector with a value in each of its lanes.
pub fn splat(lane: Bits, lane_bits: usize) -> Bits {
    let shifts = (0..Bits::BITS as usize).step_by(lane_bits);
    shifts.fold(0, |vector, shift| vector | lane << shift)
}
