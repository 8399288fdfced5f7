//! Go, as its own compiler builds it. The allocator, the stacks, the names and the lines all come
//! from the runtime's tables.

mod stack_walk;
mod tables;

use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;
use walrus::Module;

use super::interface::{
    Numbering, Owner, RuntimeTables, RuntimeWording, TableFrame, Toolchain, WalkWriter,
};
use crate::module::{FunctionIndex, Layout, OriginalOffset};
pub use tables::GoTables;

/// Matches `mallocgc` and its versions for one size, which compiled code can call directly. The
/// allocator's other functions are reached only through these.
static ALLOCATOR: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^runtime\.mallocgc((TinySize|TinySC|SmallNoScanSC|SmallScanNoHeaderSC)\d+)?$")
        .expect("a valid pattern")
});

const WORDING: RuntimeWording = RuntimeWording {
    toolchain: "Go",
    debug_information: "Go's tables",
    found_by: "Go's own tables",
    collector: "Go's collector",
};

pub struct Go;

impl Toolchain for Go {
    fn name(&self) -> &'static str {
        WORDING.toolchain
    }

    fn runtime_tables(&self, layout: &Layout) -> Result<Option<Box<dyn RuntimeTables>>> {
        match GoTables::find(layout)? {
            Some(tables) => Ok(Some(Box::new(tables))),
            None => Ok(None),
        }
    }

    fn numberings(&self) -> &'static [Numbering] {
        &[Numbering {
            pattern: r"\.(func|gowrap|deferwrap)\d+",
            replacement: ".$1",
        }]
    }

    fn source_extensions(&self) -> &'static [&'static str] {
        &["go"]
    }

    fn library_paths(&self) -> &'static [&'static str] {
        &["/pkg/mod/"]
    }

    fn owner_by_file(&self, name: &str, path: &str) -> Option<Owner> {
        if !path.ends_with(".go") && !path.ends_with("_wasm.s") {
            return None;
        }
        let is_dependency = path.contains("@v") || path.contains("/vendor/");
        if is_dependency || is_standard_library(name, path) {
            Some(Owner::Library)
        } else {
            Some(Owner::User)
        }
    }

    fn library_prefixes(&self) -> &'static [&'static str] {
        &["runtime."]
    }
}

impl RuntimeTables for GoTables {
    fn wording(&self) -> &'static RuntimeWording {
        &WORDING
    }

    fn allocator_functions(&self, layout: &Layout) -> Vec<FunctionIndex> {
        layout
            .defined_functions()
            .filter(|&function| self.name(function).is_some_and(is_allocator_name))
            .collect()
    }

    fn add_stack_walk(
        &self,
        module: &mut Module,
        layout: &Layout,
        writer: &mut dyn WalkWriter,
    ) -> Result<()> {
        let allocators = self.allocator_functions(layout);
        stack_walk::add(module, layout, self, &allocators, writer)
    }

    /// A site's offset is that of its function's body plus the number of its block.
    fn frames_at(&self, layout: &Layout, offset: OriginalOffset) -> Option<Vec<TableFrame<'_>>> {
        let function = layout.function_at(offset)?;
        let block = offset.bytes_after(layout.body(function)?.start);
        self.frames(function, block)
    }
}

fn is_allocator_name(name: &str) -> bool {
    ALLOCATOR.is_match(name)
}

/// Whether the function `name`, from the file at `path`, is in Go's standard library.
fn is_standard_library(name: &str, path: &str) -> bool {
    let folder = path.rsplit_once('/').map_or("", |(folder, _)| folder);
    // The runtime also defines functions of other packages.
    if is_standard_folder_of("runtime", folder) {
        return true;
    }
    let package = package_of(name);
    may_be_standard(package) && is_standard_folder_of(package, folder)
}

/// The path of a standard package has no dot in its first element, where others have a domain.
fn may_be_standard(package: &str) -> bool {
    let first_element = package.split('/').next().unwrap_or(package);
    package != "main" && !first_element.contains('.')
}

/// A standard package lies at its own path under Go's `src`, which `-trimpath` leaves out.
fn is_standard_folder_of(package: &str, folder: &str) -> bool {
    folder.ends_with(&format!("/src/{package}")) || folder.strip_prefix('/') == Some(package)
}

/// `example.com/app/store.(*DB).Get[int]` gives `example.com/app/store`.
fn package_of(name: &str) -> &str {
    let name = name.split('[').next().unwrap_or(name);
    let last_slash = name.rfind('/').unwrap_or(0);
    match name[last_slash..].find('.') {
        Some(dot) => &name[..last_slash + dot],
        None => name,
    }
}
