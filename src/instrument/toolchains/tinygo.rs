//! TinyGo, whose `runtime.alloc` takes the size, a layout and, unless that is optimised away, a context.

use super::{Candidate, Toolchain};
use crate::instrument::role::{Operation, Role};

pub const TINYGO: Toolchain = Toolchain {
    name: "TinyGo",
    recognise,
    is_inner: |_| false,
    debug_build: "leave out -no-debug",
};

fn recognise(candidate: &Candidate) -> Option<Role> {
    let is_alloc = candidate.name == "runtime.alloc" && (1..=3).contains(&candidate.parameters);
    is_alloc.then(|| Role {
        is_collected: true,
        ..Operation::allocate(0).into()
    })
}
