//! MoonBit's linear-memory target. Reference counting ends in `moonbit.free`, and there is no realloc.

use super::{Candidate, Toolchain};
use crate::instrument::role::{Operation, Role};

pub const MOONBIT: Toolchain = Toolchain {
    name: "MoonBit",
    recognise,
    is_inner: |_| false,
    debug_build: "pass -g to moon, and keep the .wasm.map beside the module",
};

fn recognise(candidate: &Candidate) -> Option<Role> {
    match (candidate.name, candidate.parameters) {
        ("moonbit.malloc", 1) => Some(Operation::allocate(0).into()),
        ("moonbit.free", 1) => Some(Operation::Free { address: 0 }.into()),
        _ => None,
    }
}
