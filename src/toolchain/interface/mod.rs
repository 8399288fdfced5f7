//! What a toolchain is asked, and the terms in which it answers.

mod facts;
mod garbage_collector;
mod harness;
mod imports;
mod interpreter;
mod names;
mod role;
mod runtime_tables;
mod shape;
mod types;
mod whole_runtime;

use std::collections::BTreeMap;

use anyhow::Result;
use wasmtime::Linker;

use crate::module::{FunctionIndex, Layout, OriginalOffset};
pub use facts::{Access, Call, Facts, Limit, ModuleFacts, Place, Returns, Signature, Value};
pub use garbage_collector::{
    Contents, GarbageCollector, Root, Roots, SourceFile, SourcesBeside, StaticPointer, StillHeap,
    TypedBlock,
};
pub use harness::{Announcement, HarnessPart, TestAnswer, TestFrames, TestProgram};
pub use imports::{
    AllocatingImport, GuestProcess, ImportHost, ImportName, Printer, elapsed_millis,
    exported_memory, unix_millis,
};
pub use interpreter::{FrameLocals, Interpreter, LoadWord, Part, PartLocals, Unreadable};
pub use names::{
    ArrayCookies, ExportNames, Footprint, NamedFunction, Numbering, Owner, Package, SourcePlace,
    bounded_name, without_return_type,
};
pub use role::{Candidate, InlinedTraces, KeptBlocks, Operation, Role};
pub use runtime_tables::{
    CollectorStep, RuntimeTables, RuntimeWording, SlotLocals, TableFrame, WalkWriter,
};
pub use shape::{AllocatorData, FoundAllocator, KnownMalloc, Shape};
pub use types::{AllocatingFrame, TypeEvidence, arguments_of, type_arguments};
pub use whole_runtime::{Reclaiming, TracedRuntime, WholeRuntime};

/// A language or a compiler. Each default means that the toolchain has nothing to say.
///
/// One module can hold code from several toolchains, and a profile does not say which made it. So
/// every toolchain is asked about every module and every name, and must pass over those of others.
///
/// A *symbol* is a name as the module has it, mangled or not.
pub trait Toolchain {
    /// As `memprofile inspect` shows it.
    fn name(&self) -> &'static str;

    /// How to build with names and lines, where a build can lack them.
    /// It completes "to see source lines, ".
    fn debug_build_advice(&self) -> Option<&'static str> {
        None
    }

    // The allocator.

    /// What a function does, if it is one of the allocator's. Every layer of the allocator needs a
    /// role, because inlining decides which of them a caller reaches. Only the outermost active
    /// call counts.
    fn allocator_role(&self, _candidate: &Candidate) -> Option<Role> {
        None
    }

    /// The parts of an allocator that the program should reach only through a function with a role.
    /// They show that it is used, even where a trial has not found it.
    fn allocator_internals(&self, _layout: &Layout, _facts: &ModuleFacts) -> Vec<FunctionIndex> {
        Vec::new()
    }

    /// Whether a function is called before each allocation, even one that is inlined.
    fn announces_allocation(&self, _symbol: &str) -> bool {
        false
    }

    /// Recognises the allocator by its code, for a runtime that a trial cannot find by itself.
    fn allocator_shape(&self, _facts: &ModuleFacts) -> Option<Shape> {
        None
    }

    /// Recognises a runtime by its code. The search for an allocator then looks no further.
    fn whole_runtime(&self, _layout: &Layout, _facts: &ModuleFacts) -> Option<WholeRuntime> {
        None
    }

    /// For a runtime that [`Self::whole_runtime`] has described.
    fn tracing_collector<'a>(
        &self,
        _layout: &'a Layout<'a>,
        _runtime: &'a TracedRuntime,
    ) -> Option<Box<dyn GarbageCollector + 'a>> {
        None
    }

    /// The functions that belong with those that a trial has proved, and that no trial can tell.
    fn other_allocator_functions(
        &self,
        _found: &FoundAllocator,
    ) -> Vec<(FunctionIndex, Operation)> {
        Vec::new()
    }

    /// How to find the inlined copies of an allocator function that the compiler may inline.
    fn inlined_traces(&self, _symbol: &str) -> Option<InlinedTraces> {
        None
    }

    /// The calls that free in an inlined `realloc` which only allocates, copies and frees.
    /// Such a copy touches no state, but has both blocks live at once.
    fn frees_of_inlined_reallocs(&self, _found: &FoundAllocator) -> Vec<OriginalOffset> {
        Vec::new()
    }

    /// Whether the toolchain's code allocates, yet calls none of `hooks`.
    fn is_allocator_inlined_away(
        &self,
        _layout: &Layout,
        _facts: &ModuleFacts,
        _hooks: &BTreeMap<FunctionIndex, Role>,
    ) -> bool {
        false
    }

    /// Whether the program's allocator takes nothing back, so that the optimiser may have dropped
    /// the calls that free.
    fn may_have_dropped_frees(&self, _found: &FoundAllocator) -> bool {
        false
    }

    /// Whether a module has the toolchain's code, which may allocate without C's `malloc`.
    fn may_replace_malloc(&self, _layout: &Layout) -> bool {
        false
    }

    /// For a module that the toolchain made, the one step that keeps its allocator from being
    /// inlined. It completes "For exact figures, ", and ends with something to paste.
    fn keeping_allocator_whole(&self, _layout: &Layout) -> Option<String> {
        None
    }

    /// For a module that is the toolchain's interpreter, or has it inside.
    fn interpreter(&self, _layout: &Layout) -> Option<Result<Box<dyn Interpreter>, Unreadable>> {
        None
    }

    /// Whether a file is source that its interpreter runs. The path is as for [`Self::library_paths`].
    fn interprets(&self, _path: &str) -> bool {
        false
    }

    /// For a runtime whose stacks a shadow stack cannot follow. Its tables take the place of the
    /// search for an allocator. Fails if the module is the toolchain's but they cannot be read.
    fn runtime_tables(&self, _layout: &Layout) -> Result<Option<Box<dyn RuntimeTables>>> {
        Ok(None)
    }

    // The leak scan.

    /// Whether a static variable is the allocator's own, so that its pointers keep nothing alive.
    fn is_allocator_variable(&self, _name: &str) -> bool {
        false
    }

    /// The blocks that the runtime keeps for good, where a scan cannot see it do so.
    fn kept_blocks(&self) -> &'static [KeptBlocks] {
        &[]
    }

    /// How to know the blocks that may be arrays with their length before their elements.
    fn array_cookies(&self) -> Option<ArrayCookies> {
        None
    }

    // The host.

    /// Defines the functions that the runtime imports, for a run under wasmtime.
    fn add_imports<T: ImportHost>(&self, _linker: &mut Linker<T>) -> wasmtime::Result<()>
    where
        Self: Sized,
    {
        Ok(())
    }

    /// A provided import that calls back into the guest to allocate.
    fn allocating_import(&self) -> Option<AllocatingImport> {
        None
    }

    /// The value of an `f64` global that the runtime imports.
    fn imported_constant(&self, _name: &str) -> Option<f64> {
        None
    }

    /// An import that the runtime calls in place of `memory.grow`.
    fn memory_growing_import(&self) -> Option<ImportName> {
        None
    }

    // Names. These are asked for every function of a module, so they must turn others' down fast.

    /// The readable form of a symbol. Only symbols that start with `_` are asked about.
    fn demangle(&self, _symbol: &str) -> Option<String> {
        None
    }

    /// A symbol that no toolchain could demangle, without the hashes that it still has.
    fn remove_hashes(&self, _symbol: &str) -> Option<String> {
        None
    }

    /// The parts of a readable name that change from one build to the next.
    fn numberings(&self) -> &'static [Numbering] {
        &[]
    }

    /// The names that a script gives to a module's minified exports. None unless the script is the
    /// toolchain's glue for this very build.
    fn export_names(&self, _layout: &Layout, _script: &str) -> Option<ExportNames> {
        None
    }

    /// Whether a script is glue that the toolchain has written. `code` may be minified, or empty.
    fn is_glue(&self, _path: &str, _code: &str) -> bool {
        false
    }

    /// Whether a module's exports are the toolchain's own bindings, and no functions of the user's.
    fn has_generated_exports(&self, _layout: &Layout) -> bool {
        false
    }

    /// A regular expression for the definition of a function in a source file, in which `NAME`
    /// stands for the function's name. It is for a language whose optimiser merges functions.
    fn definition_pattern(&self) -> Option<&'static str> {
        None
    }

    /// Whether the compiler wrote a function, though its lines are in one of the user's files.
    /// `column` is that of one of its instructions, or zero. `footprint` is slow.
    fn is_generated(
        &self,
        _symbol: &str,
        _file: &str,
        _column: u32,
        _footprint: &dyn Fn() -> Footprint,
    ) -> bool {
        false
    }

    /// How the names start of the functions that a host calls to get a block for its own value.
    fn host_allocators(&self) -> &'static [&'static str] {
        &[]
    }

    /// The extensions of its source files, in lower case. Only such files are put into a report.
    fn source_extensions(&self) -> &'static [&'static str] {
        &[]
    }

    // Types and packages.

    /// What a stack allocates, as the language writes it. None unless the evidence is sure.
    fn allocated_type(&self, _evidence: &dyn TypeEvidence) -> Option<String> {
        None
    }

    /// The names for the numbers that a [`Role::type_number`] gives.
    fn class_names(&self, _layout: &Layout) -> BTreeMap<u32, String> {
        BTreeMap::new()
    }

    /// For a function of the toolchain's. Its name is readable, and its file is a path as below.
    fn package(&self, _function: &NamedFunction, _symbol: &str) -> Option<Package> {
        None
    }

    // Tests.

    fn test_frames(&self) -> Option<&'static dyn TestFrames> {
        None
    }

    /// For a module that is a test program, if a test that fails ends it.
    fn test_program(&self, _layout: &Layout) -> Option<Box<dyn TestProgram>> {
        None
    }

    // Whose code a frame is. The five questions are asked in this order, until one is answered.
    // A path is given with a slash before it, and with its backslashes turned.

    /// Parts of a path that only a library's files have.
    fn library_paths(&self) -> &'static [&'static str] {
        &[]
    }

    /// For a symbol whose mangling tells its package.
    fn owner_by_symbol(&self, _symbol: &str) -> Option<Owner> {
        None
    }

    /// For a function in one of the toolchain's own source files.
    fn owner_by_file(&self, _name: &str, _path: &str) -> Option<Owner> {
        None
    }

    /// How the readable names of library functions start, whichever file they are in.
    fn library_prefixes(&self) -> &'static [&'static str] {
        &[]
    }

    /// For a function whose file is not known. `dependencies` are from [`Self::dependencies`].
    fn owner_by_name(&self, _name: &str, _dependencies: &[String]) -> Option<Owner> {
        None
    }

    /// The packages that are not the user's, among those of a profile's `functions`. The profile
    /// keeps them, since it is read without its module.
    fn dependencies(&self, _layout: &Layout, _functions: &[NamedFunction]) -> Vec<String> {
        Vec::new()
    }
}
