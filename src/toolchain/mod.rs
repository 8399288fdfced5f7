//! All that is particular to a language or a compiler. The rest of memprofile names no toolchain,
//! and asks each of [`ALL`] in turn.
//!
//! # Adding a toolchain
//!
//! 1. Add a file or a folder here, with its `mod` line, and implement [`Toolchain`] in it. Only
//!    the name is required. `dart.rs` is a short example.
//! 2. Add it to the list below.
//! 3. Add a guest with known figures to `fixtures/`, and a test of those figures.
//!
//! A toolchain uses [`interface`] and [`allocators`], and never another toolchain.

mod allocators;
mod interface;
mod numbering;

mod assemblyscript;
mod c;
mod dart;
mod emscripten;
mod go;
mod go_packages;
mod moonbit;
mod python;
mod rust;
mod tinygo;
mod zig;

use std::sync::LazyLock;

use anyhow::Result;
use wasmtime::Linker;

use crate::module::Layout;
pub use allocators::dlmalloc::recognise as recognise_malloc;
#[cfg(any(test, fuzzing))]
pub use go::GoTables;
pub use interface::{
    Access, AllocatingFrame, AllocatorData, Announcement, Call, Candidate, CollectorStep, Contents,
    ExportNames, Facts, Footprint, FoundAllocator, FrameLocals, GarbageCollector, GuestProcess,
    HarnessPart, ImportHost, InlinedTraces, Interpreter, KeptBlocks, Limit, ModuleFacts,
    NamedFunction, Operation, Owner, Package, Part, PartLocals, Place, Printer, Reclaiming,
    Returns, Role, Root, Roots, RuntimeTables, Shape, Signature, SlotLocals, SourceFile,
    SourcePlace, StillHeap, TableFrame, TestAnswer, TestFrames, TestProgram, Toolchain,
    TracedRuntime, TypeEvidence, TypedBlock, Unreadable, Value, WalkWriter, WholeRuntime,
    without_return_type,
};
use numbering::Renumbering;

/// Makes [`ALL`] and [`add_imports`] from one list. A linker is generic over its host, so the
/// method that takes one cannot be called through `dyn Toolchain`.
macro_rules! toolchains {
    ($($toolchain:expr,)*) => {
        /// Where one answer is wanted, the first toolchain that has one gives it.
        pub const ALL: &[&dyn Toolchain] = &[$(&$toolchain),*];

        /// Defines the functions that the toolchains' runtimes import.
        pub fn add_imports<T: ImportHost>(linker: &mut Linker<T>) -> wasmtime::Result<()> {
            $($toolchain.add_imports(linker)?;)*
            Ok(())
        }
    };
}

// A language comes before the C library that it may be built on.
toolchains![
    rust::Rust,
    go::Go,
    zig::Zig,
    tinygo::TinyGo,
    moonbit::MoonBit,
    assemblyscript::AssemblyScript,
    dart::Dart,
    python::Python,
    emscripten::Emscripten,
    c::C,
];

/// How to keep an allocator whole where the toolchain is not known.
const FOR_ANY_TOOLCHAIN: &str = "profile the module as it is before wasm-opt, built with names, or \
                                 else a debug build";

/// No allocator function that a toolchain knows by name takes more.
const MOST_PARAMETERS: usize = 7;

/// The first toolchain that has one of `names` for an allocator function.
pub fn with_allocator_named(names: &[&str]) -> Option<&'static dyn Toolchain> {
    ALL.iter().copied().find(|&toolchain| {
        names
            .iter()
            .any(|name| has_allocator_named(toolchain, name))
    })
}

/// Whether a symbol is that of a known allocator function, whatever its parameters.
pub fn is_allocator_name(name: &str) -> bool {
    with_allocator_named(&[name]).is_some()
}

fn has_allocator_named(toolchain: &dyn Toolchain, name: &str) -> bool {
    let layout = &Layout::default();
    (1..=MOST_PARAMETERS).any(|parameters| {
        let candidate = Candidate {
            name,
            parameters,
            layout,
        };
        toolchain.allocator_role(&candidate).is_some()
    })
}

/// Recognises an allocator by its code.
pub fn find_shape(facts: &ModuleFacts) -> Option<Shape> {
    // From last to first, since AssemblyScript's allocator can also pass for MoonBit's.
    let mut toolchains = ALL.iter().rev();
    toolchains.find_map(|toolchain| toolchain.allocator_shape(facts))
}

pub fn find_whole_runtime(layout: &Layout, facts: &ModuleFacts) -> Option<WholeRuntime> {
    ALL.iter().find_map(|it| it.whole_runtime(layout, facts))
}

pub fn tracing_collector<'a>(
    layout: &'a Layout<'a>,
    runtime: &'a TracedRuntime,
) -> Option<Box<dyn GarbageCollector + 'a>> {
    ALL.iter()
        .find_map(|it| it.tracing_collector(layout, runtime))
}

pub fn find_test_program(layout: &Layout) -> Option<Box<dyn TestProgram>> {
    ALL.iter().find_map(|it| it.test_program(layout))
}

/// Whether a module has code that may allocate without the C library's `malloc`.
pub fn may_replace_malloc(layout: &Layout) -> bool {
    ALL.iter()
        .any(|toolchain| toolchain.may_replace_malloc(layout))
}

/// The one step that keeps a module's allocator from being inlined. It completes "For exact
/// figures, ".
pub fn keeping_allocator_whole(layout: &Layout) -> String {
    let mut toolchains = ALL.iter();
    toolchains
        .find_map(|toolchain| toolchain.keeping_allocator_whole(layout))
        .unwrap_or_else(|| FOR_ANY_TOOLCHAIN.to_owned())
}

/// The packages that are not the user's, among those of `functions`.
pub fn dependencies(layout: &Layout, functions: &[NamedFunction]) -> Vec<String> {
    let toolchains = ALL.iter();
    toolchains
        .flat_map(|toolchain| toolchain.dependencies(layout, functions))
        .collect()
}

/// The tables of a runtime that keeps its own stacks, if the module has such a runtime.
pub fn find_runtime_tables(layout: &Layout) -> Result<Option<Box<dyn RuntimeTables>>> {
    for toolchain in ALL {
        if let Some(tables) = toolchain.runtime_tables(layout)? {
            return Ok(Some(tables));
        }
    }
    Ok(None)
}

/// The interpreter that a module has, if it has one.
pub fn find_interpreter(layout: &Layout) -> Option<Result<Box<dyn Interpreter>, Unreadable>> {
    ALL.iter()
        .find_map(|toolchain| toolchain.interpreter(layout))
}

/// A readable name without the numbers that compilers hand out, which change from build to build.
pub fn without_numbering(name: String) -> String {
    static RENUMBERING: LazyLock<Renumbering> = LazyLock::new(|| Renumbering::new(ALL));
    RENUMBERING.apply(name)
}
