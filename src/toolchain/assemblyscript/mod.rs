//! AssemblyScript.

mod allocator;
mod imports;

use wasmtime::Linker;

use super::interface::{Candidate, ImportHost, ModuleFacts, Role, Shape, Toolchain};

pub struct AssemblyScript;

impl Toolchain for AssemblyScript {
    fn name(&self) -> &'static str {
        "AssemblyScript"
    }

    fn debug_build_advice(&self) -> Option<&'static str> {
        Some("pass --debug --sourceMap to asc")
    }

    fn allocator_role(&self, candidate: &Candidate) -> Option<Role> {
        allocator::role(candidate)
    }

    fn is_allocator_internal(&self, symbol: &str) -> bool {
        symbol == "~lib/rt/tlsf/prepareBlock"
    }

    fn allocator_shape(&self, facts: &ModuleFacts) -> Option<Shape> {
        allocator::shape(facts)
    }

    fn add_imports<T: ImportHost>(&self, linker: &mut Linker<T>) -> wasmtime::Result<()> {
        imports::add_to_linker(linker)
    }

    fn source_extensions(&self) -> &'static [&'static str] {
        &["ts"]
    }

    fn library_paths(&self) -> &'static [&'static str] {
        &["/~lib/"]
    }

    fn library_prefixes(&self) -> &'static [&'static str] {
        &["~lib/"]
    }
}
