//! AssemblyScript.

mod allocator;
mod imports;
mod shape;

use wasmtime::Linker;

use super::interface::{
    AllocatingImport, Candidate, ImportHost, ModuleFacts, Role, Shape, Toolchain,
};
use crate::module::{FunctionIndex, Layout};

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

    fn allocator_internals(&self, layout: &Layout, _: &ModuleFacts) -> Vec<FunctionIndex> {
        let named = layout.named_functions();
        let helpers = named.filter(|&(_, symbol)| symbol == "~lib/rt/tlsf/prepareBlock");
        helpers.map(|(function, _)| function).collect()
    }

    fn allocator_shape(&self, facts: &ModuleFacts) -> Option<Shape> {
        shape::find(facts)
    }

    fn keeping_allocator_whole(&self, layout: &Layout) -> Option<String> {
        let step = if layout.has_names() {
            "build with these flags of asc's: --debug --optimizeLevel 0 --shrinkLevel 0"
        } else {
            "keep your other flags, and add this one to asc's: --debug"
        };
        has_runtime_path(layout).then(|| step.to_owned())
    }

    fn add_imports<T: ImportHost>(&self, linker: &mut Linker<T>) -> wasmtime::Result<()> {
        imports::add_to_linker(linker)
    }

    fn allocating_import(&self) -> Option<AllocatingImport> {
        Some(imports::RANDOM_BYTES)
    }

    fn imported_constant(&self, name: &str) -> Option<f64> {
        imports::constant(name)
    }

    fn is_glue(&self, _path: &str, code: &str) -> bool {
        code.contains("adaptedImports") && (code.contains("__lift") || code.contains("__lower"))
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

/// The allocator's error messages name its source file, so even a stripped build has that path.
fn has_runtime_path(layout: &Layout) -> bool {
    let path: Vec<_> = "~lib/rt/"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let mut segments = layout.data_segments.iter();
    segments.any(|segment| memchr::memmem::find(segment.bytes, &path).is_some())
}
