//! MoonBit. Its wasm-gc target has no allocator, and needs only the names and the imports.

mod allocator;
mod demangle;
mod imports;
mod types;

use wasmtime::Linker;

use super::interface::{
    Candidate, ImportHost, ModuleFacts, NamedFunction, Numbering, Owner, Package, Role, Shape,
    Toolchain, TypeEvidence,
};

pub struct MoonBit;

impl Toolchain for MoonBit {
    fn name(&self) -> &'static str {
        "MoonBit"
    }

    fn debug_build_advice(&self) -> Option<&'static str> {
        Some("pass -g to moon, and keep the .wasm.map beside the module")
    }

    fn allocator_role(&self, candidate: &Candidate) -> Option<Role> {
        allocator::role(candidate)
    }

    fn allocator_shape(&self, facts: &ModuleFacts) -> Option<Shape> {
        allocator::shape(facts)
    }

    fn add_imports<T: ImportHost>(&self, linker: &mut Linker<T>) -> wasmtime::Result<()> {
        imports::add_to_linker(linker)
    }

    fn demangle(&self, symbol: &str) -> Option<String> {
        demangle::demangle(symbol)
    }

    fn numberings(&self) -> &'static [Numbering] {
        &[Numbering {
            pattern: r"\{closure:\d+\}",
            replacement: "{closure}",
        }]
    }

    fn source_extensions(&self) -> &'static [&'static str] {
        &["mbt"]
    }

    fn allocated_type(&self, evidence: &dyn TypeEvidence) -> Option<String> {
        types::allocated_type(evidence)
    }

    fn package(&self, _function: &NamedFunction, symbol: &str) -> Option<Package> {
        demangle::package(symbol)
    }

    fn library_paths(&self) -> &'static [&'static str] {
        &["/.mooncakes/", "/.moon/lib/"]
    }

    fn owner_by_symbol(&self, symbol: &str) -> Option<Owner> {
        demangle::owner(symbol)
    }

    fn library_prefixes(&self) -> &'static [&'static str] {
        &["moonbit.", "tlsf/"]
    }

    /// The user's `main` and `init` have names that look like a runtime's.
    fn owner_by_name(&self, name: &str, _dependencies: &[String]) -> Option<Owner> {
        matches!(name, "__moonbit_main" | "__moonbit_init").then_some(Owner::User)
    }
}
