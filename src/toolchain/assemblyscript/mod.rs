//! AssemblyScript.

mod allocator;
mod classes;
mod imports;
mod shape;

use std::collections::BTreeMap;

use wasmtime::Linker;

use super::interface::{
    AllocatingImport, Candidate, ImportHost, ModuleFacts, NamedFunction, Package, Role, Shape,
    Toolchain,
};
use crate::module::{FunctionIndex, Layout};

const STANDARD_FOLDERS: [&str; 4] = ["bindings", "rt", "shared", "util"];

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
        runtime_path(layout).map(|_| step.to_owned())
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

    fn class_names(&self, layout: &Layout) -> BTreeMap<u32, String> {
        classes::names(layout)
    }

    /// The compiler puts each package beside its standard library.
    fn package(&self, function: &NamedFunction, _symbol: &str) -> Option<Package> {
        let (_, inside) = function.file.split_once("/~lib/")?;
        let parts = if inside.starts_with('@') { 2 } else { 1 };
        let (end, _) = inside.match_indices('/').nth(parts - 1)?;
        let folder = &inside[..end];
        (!STANDARD_FOLDERS.contains(&folder)).then(|| Package::Named(folder.to_owned()))
    }

    fn library_paths(&self) -> &'static [&'static str] {
        &["/~lib/"]
    }

    fn library_prefixes(&self) -> &'static [&'static str] {
        &["~lib/"]
    }
}

/// The allocator's error messages name its source file, so even a stripped build has that path.
/// Gives the segment that it is in, and where in that it starts.
fn runtime_path<'a>(layout: &Layout<'a>) -> Option<(&'a [u8], usize)> {
    let path: Vec<_> = "~lib/rt/"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let mut segments = layout.data_segments.iter();
    segments.find_map(|it| Some((it.bytes, memchr::memmem::find(it.bytes, &path)?)))
}
