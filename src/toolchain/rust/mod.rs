//! Rust.

mod allocator;
mod bindings;
mod build;
mod crates;
mod dependencies;
mod derive;
mod libtest;
mod names;
mod ownership;
mod types;

use std::collections::BTreeMap;

use super::interface::{
    Candidate, Footprint, FoundAllocator, InlinedTraces, ModuleFacts, NamedFunction, Numbering,
    Owner, Package, Role, TestFrames, TestProgram, Toolchain, TypeEvidence,
};
use crate::module::{FunctionIndex, Layout, OriginalOffset};

/// Names that wasm-bindgen's glue has, and that a script which only calls its exports does not. A
/// minifier keeps the first three.
const BINDGEN_HELPERS: [&str; 8] = [
    "__destroy_into_raw",
    "__wbindgen_wasm_module",
    "does not serve Wasm with",
    "__wbg_set_wasm",
    "__wbg_finalize_init",
    "getUint8ArrayMemory0",
    "getUint8Memory0",
    "getDataViewMemory0",
];

pub struct Rust;

impl Toolchain for Rust {
    fn name(&self) -> &'static str {
        "Rust"
    }

    fn debug_build_advice(&self) -> Option<&'static str> {
        Some("set debug = true and strip = false in the Cargo profile")
    }

    fn allocator_role(&self, candidate: &Candidate) -> Option<Role> {
        allocator::operation(candidate).map(Role::from)
    }

    fn announces_allocation(&self, symbol: &str) -> bool {
        symbol.ends_with("__rust_no_alloc_shim_is_unstable_v2")
    }

    fn frees_of_inlined_reallocs(&self, found: &FoundAllocator) -> Vec<OriginalOffset> {
        if !build::is_rust(found.layout) {
            return Vec::new();
        }
        allocator::frees_in_finish_grow(found)
    }

    fn may_replace_malloc(&self, layout: &Layout) -> bool {
        build::is_rust(layout)
    }

    fn keeping_allocator_whole(&self, layout: &Layout) -> Option<String> {
        build::is_rust(layout).then(|| build::keeping_allocator_whole(layout))
    }

    fn inlined_traces(&self, symbol: &str) -> Option<InlinedTraces> {
        allocator::is_shim_or_talc(symbol).then_some(InlinedTraces::StaticsAndHelpers)
    }

    fn is_allocator_inlined_away(
        &self,
        layout: &Layout,
        facts: &ModuleFacts,
        hooks: &BTreeMap<FunctionIndex, Role>,
    ) -> bool {
        allocator::is_inlined_away(layout, facts, hooks)
    }

    fn may_have_dropped_frees(&self, found: &FoundAllocator) -> bool {
        allocator::takes_nothing_back(found)
    }

    fn is_allocator_variable(&self, name: &str) -> bool {
        name.ends_with("::DLMALLOC")
    }

    fn demangle(&self, symbol: &str) -> Option<String> {
        names::demangle(symbol)
    }

    fn remove_hashes(&self, symbol: &str) -> Option<String> {
        names::remove_hashes(symbol)
    }

    /// Legacy mangling writes `{{closure}}`, where v0 has `{closure#0}` and the like.
    fn numberings(&self) -> &'static [Numbering] {
        &[
            Numbering {
                pattern: r"\{\{closure\}\}",
                replacement: "{closure}",
            },
            Numbering {
                pattern: r"\{([a-z_ ]+)#\d+\}",
                replacement: "{$1}",
            },
        ]
    }

    fn definition_pattern(&self) -> Option<&'static str> {
        Some(r"\bfn\s+NAME\b[^;{]*\{")
    }

    fn is_generated(
        &self,
        symbol: &str,
        file: &str,
        column: u32,
        footprint: &dyn Fn() -> Footprint,
    ) -> bool {
        file.ends_with(".rs")
            && (derive::is_derived(symbol, footprint)
                || bindings::is_binding(symbol, column, footprint))
    }

    /// wasm-bindgen's. A release build exports them as `__wbindgen_export` and a number.
    fn is_glue(&self, path: &str, code: &str) -> bool {
        let has_helper = BINDGEN_HELPERS.iter().any(|name| code.contains(name));
        path.ends_with("_bg.js") || (has_helper && code.contains("__wb"))
    }

    fn has_generated_exports(&self, layout: &Layout) -> bool {
        let imports = layout.imports.iter().map(|import| import.name);
        let mut names = imports.chain(layout.export_names.iter().copied());
        names.any(|name| name.starts_with("__wbindgen_") || name.starts_with("__wbg_"))
    }

    fn host_allocators(&self) -> &'static [&'static str] {
        &[
            "__wbindgen_malloc",
            "__wbindgen_realloc",
            "__wbindgen_export",
            "__externref_table_alloc",
        ]
    }

    fn source_extensions(&self) -> &'static [&'static str] {
        &["rs"]
    }

    fn library_paths(&self) -> &'static [&'static str] {
        crates::LIBRARY_PATHS
    }

    fn allocated_type(&self, evidence: &dyn TypeEvidence) -> Option<String> {
        types::allocated_type(evidence)
    }

    fn package(&self, function: &NamedFunction, symbol: &str) -> Option<Package> {
        crates::package(function, symbol)
    }

    fn test_frames(&self) -> Option<&'static dyn TestFrames> {
        Some(&libtest::LibtestFrames)
    }

    fn test_program(&self, layout: &Layout) -> Option<Box<dyn TestProgram>> {
        Some(Box::new(libtest::Libtest::find(layout)?))
    }

    fn owner_by_file(&self, name: &str, path: &str) -> Option<Owner> {
        path.ends_with(".rs")
            .then(|| ownership::by_file(name, path))
    }

    fn owner_by_name(&self, name: &str, dependencies: &[String]) -> Option<Owner> {
        ownership::by_name(name, dependencies)
    }

    fn dependencies(&self, layout: &Layout, functions: &[NamedFunction]) -> Vec<String> {
        dependencies::find(layout, functions)
    }
}
