//! MoonBit's linear-memory target. Reference counting ends in `moonbit.free`, and there is no realloc.

use crate::instrument::allocator::Operation;

pub fn recognise(name: &str, parameters: usize) -> Option<Operation> {
    match (name, parameters) {
        ("moonbit.malloc", 1) => Some(Operation::allocate(0)),
        ("moonbit.free", 1) => Some(Operation::Free { address: 0 }),
        _ => None,
    }
}
