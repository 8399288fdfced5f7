//! What each toolchain calls its allocator.
//!
//! Every layer is listed, because inlining decides which of them a caller reaches. Only the outermost
//! active call counts.

pub mod assemblyscript;
mod emscripten;
mod libc;
mod moonbit;
pub mod rust;
mod tinygo;
mod zig;

use super::role::Role;
use crate::module::Layout;

/// A function that may be an allocator.
pub struct Candidate<'a> {
    /// As the module has it.
    pub name: &'a str,
    pub parameters: usize,
    pub layout: &'a Layout<'a>,
}

pub struct Toolchain {
    pub name: &'static str,
    recognise: fn(&Candidate) -> Option<Role>,
    /// Whether a function is a part of the allocator that the program should not call itself.
    is_inner: fn(&str) -> bool,
    /// How to build with names and lines.
    pub debug_build: &'static str,
}

/// A language comes before the C library that it may be built on.
const TOOLCHAINS: &[Toolchain] = &[
    rust::RUST,
    zig::ZIG,
    tinygo::TINYGO,
    moonbit::MOONBIT,
    assemblyscript::ASSEMBLYSCRIPT,
    emscripten::EMSCRIPTEN,
    libc::LIBC,
];

const MOST_PARAMETERS: usize = 7;

pub fn recognise(candidate: &Candidate) -> Option<Role> {
    TOOLCHAINS
        .iter()
        .find_map(|toolchain| (toolchain.recognise)(candidate))
}

pub fn is_inner(name: &str) -> bool {
    TOOLCHAINS
        .iter()
        .any(|toolchain| (toolchain.is_inner)(name))
}

impl Toolchain {
    fn knows(&self, name: &str) -> bool {
        let layout = &Layout::default();
        (1..=MOST_PARAMETERS).any(|parameters| {
            (self.recognise)(&Candidate {
                name,
                parameters,
                layout,
            })
            .is_some()
        })
    }
}

/// The first toolchain that has one of these names for its allocator.
pub fn knowing(names: &[&str]) -> Option<&'static Toolchain> {
    TOOLCHAINS
        .iter()
        .find(|toolchain| names.iter().any(|name| toolchain.knows(name)))
}
