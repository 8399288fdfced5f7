//! TinyGo, whose collector frees without a call that can be seen.

use super::interface::{Candidate, Operation, Role, Toolchain};

pub struct TinyGo;

impl Toolchain for TinyGo {
    fn name(&self) -> &'static str {
        "TinyGo"
    }

    fn debug_build_advice(&self) -> Option<&'static str> {
        Some("leave out -no-debug")
    }

    fn allocator_role(&self, candidate: &Candidate) -> Option<Role> {
        // It takes the size, then a layout and a context unless those are optimised away.
        match (candidate.name, candidate.parameters) {
            ("runtime.alloc", 1..=3) => Some(Role {
                is_collected: true,
                ..Operation::allocate(0).into()
            }),
            _ => None,
        }
    }

    fn is_glue(&self, _path: &str, code: &str) -> bool {
        code.contains("syscall/js.valueGet")
    }

    fn source_extensions(&self) -> &'static [&'static str] {
        &["go"]
    }

    fn library_paths(&self) -> &'static [&'static str] {
        &["/tinygo/src/"]
    }

    fn library_prefixes(&self) -> &'static [&'static str] {
        &["runtime."]
    }
}
