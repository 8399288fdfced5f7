//! TinyGo, whose collector frees without a call that can be seen.
//!
//! | Part | What it does |
//! | --- | --- |
//! | [`runtime`] | Finds the allocator and the collector, with or without names |
//! | [`collector`] | Finds the pointers in statics, on the stack and in each block |
//! | [`goroutines`] | Finds the stack of each goroutine, and its function |
//! | [`variables`] | Describes a variable that has no name |
//!
//! The collector's own tables change with almost every release, so nothing here reads them. The
//! host traces the heap as each collection starts, and so learns what it is about to free.

mod collector;
mod goroutines;
mod runtime;
mod variables;
mod words;

use std::collections::BTreeSet;

use super::go_packages::{is_standard, package_of};
use super::interface::{
    Candidate, GarbageCollector, ModuleFacts, NamedFunction, Operation, Owner, Role, Toolchain,
    TracedRuntime, WholeRuntime,
};
use crate::module::Layout;

const NAME: &str = "TinyGo";
const ALLOCATOR_NAME: &str = "runtime.alloc";

/// Follows a package in a profile's dependencies, so that no crate of that name passes for it.
const LISTED_SUFFIX: &str = " (Go)";

pub struct TinyGo;

impl Toolchain for TinyGo {
    fn name(&self) -> &'static str {
        NAME
    }

    fn debug_build_advice(&self) -> Option<&'static str> {
        Some("leave out -no-debug")
    }

    fn allocator_role(&self, candidate: &Candidate) -> Option<Role> {
        // It takes the size, then a layout and a context unless those are optimised away.
        match (candidate.name, candidate.parameters) {
            (ALLOCATOR_NAME, 1..=3) => Some(allocator_role()),
            _ => None,
        }
    }

    fn whole_runtime(&self, layout: &Layout, facts: &ModuleFacts) -> Option<WholeRuntime> {
        runtime::find(layout, facts)
    }

    fn tracing_collector<'a>(
        &self,
        layout: &'a Layout<'a>,
        runtime: &'a TracedRuntime,
    ) -> Option<Box<dyn GarbageCollector + 'a>> {
        Some(Box::new(collector::Collector { layout, runtime }))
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

    fn owner_by_name(&self, name: &str, dependencies: &[String]) -> Option<Owner> {
        let package = package_of(name);
        let mut listed = dependencies
            .iter()
            .filter_map(|it| it.strip_suffix(LISTED_SUFFIX));
        listed.any(|it| it == package).then_some(Owner::Library)
    }

    /// Without files, `image.load` may as well be a Zig program's own. So the standard packages are
    /// listed, for a module that is known to be TinyGo's.
    fn dependencies(&self, layout: &Layout, functions: &[NamedFunction]) -> Vec<String> {
        if !layout.named_functions().any(|(_, it)| it == ALLOCATOR_NAME) {
            return Vec::new();
        }
        let without_file = functions.iter().filter(|it| it.file.is_empty());
        let packages: BTreeSet<_> = without_file.map(|it| package_of(it.name)).collect();
        let standard = packages.into_iter().filter(|it| is_standard(it));
        standard.map(|it| format!("{it}{LISTED_SUFFIX}")).collect()
    }
}

fn allocator_role() -> Role {
    Role {
        is_collected: true,
        has_empty_blocks: false,
        ..Operation::allocate(0).into()
    }
}
