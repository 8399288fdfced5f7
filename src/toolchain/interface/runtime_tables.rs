//! For a runtime that keeps its stacks in linear memory, and has tables that describe them.
//!
//! Such a toolchain adds code that walks the stack at each allocation, and later names the places
//! that the walk found. Unless the runtime's collector can be followed, only allocations are counted.

use anyhow::Result;
use walrus::{GlobalId, InstrSeqBuilder, LocalId, MemoryId, Module, ValType};

use super::GarbageCollector;
use crate::module::{FunctionIndex, Layout, OriginalOffset};

/// The tables in which a runtime describes the functions and the stacks of one module.
pub trait RuntimeTables: Send {
    fn wording(&self) -> &'static RuntimeWording;

    /// The functions through which the program allocates.
    fn allocator_functions(&self, layout: &Layout) -> Vec<FunctionIndex>;

    /// All those whose code [`Self::add_stack_walk`] adds to.
    fn edited_functions(&self, layout: &Layout) -> Vec<FunctionIndex>;

    /// Makes the allocator functions log each allocation with its stack.
    fn add_stack_walk(
        &self,
        module: &mut Module,
        layout: &Layout,
        writer: &mut dyn WalkWriter,
    ) -> Result<()>;

    /// The frames at the offset of a site or at the start of a function's body, innermost first.
    fn frames_at(&self, layout: &Layout, offset: OriginalOffset) -> Option<Vec<TableFrame<'_>>>;

    /// The name for a number that the walk has given to [`WalkWriter::write_type`].
    fn type_name(&self, number: u32) -> Option<&str>;

    /// Present if the walk also logs each block's address, and the steps of the collector.
    fn collector(&self) -> Option<&dyn GarbageCollector>;
}

/// How messages speak of a runtime.
pub struct RuntimeWording {
    pub toolchain: &'static str,
    /// The tables, in a list of kinds of debug information.
    pub debug_information: &'static str,
    /// Completes "the allocator was found by ".
    pub found_by: &'static str,
    /// The subject of "frees without a call that can be seen".
    pub collector: &'static str,
}

/// A frame as a runtime's tables give it. An unknown file is empty, and an unknown line is zero.
pub struct TableFrame<'a> {
    pub function: &'a str,
    pub file: &'a str,
    pub line: u32,
}

/// The rewriter's help in adding a stack walk.
///
/// The walk logs an allocation with the code of [`Self::begin_event`], then of
/// [`Self::write_frame`] for each frame from the innermost out, then of [`Self::end_event`]. All
/// take the same `cursor`, an `i32` local. An event that is not ended is dropped.
pub trait WalkWriter {
    /// The number of the site that marks where a stack was cut.
    fn cut_site(&self) -> u32;

    /// Adds a site for each of `count` offsets from `first` on, and returns the number of the
    /// first site. The offsets are for [`RuntimeTables::frames_at`], and need not be instructions.
    fn add_sites(&mut self, first: OriginalOffset, count: u32) -> u32;

    /// Stores the walk's one table outside the guest's memory. Fails if it is too large.
    fn set_table(&self, module: &mut Module, table: Vec<u8>) -> Result<()>;

    /// Replaces a position on the operand stack with the table's word `offset` bytes after it.
    fn load_from_table(&self, code: &mut InstrSeqBuilder, offset: u32);

    fn guest_memory(&self, module: &Module) -> Option<MemoryId>;

    /// Gives the place for code that runs after a function's body, however that returns. The
    /// function's result is on the operand stack there.
    fn after_body<'m>(
        &self,
        module: &'m mut Module,
        function: FunctionIndex,
        result: ValType,
    ) -> InstrSeqBuilder<'m>;

    /// Adds code that runs before a function's body. `write` is also given the parameters.
    fn before_body(
        &self,
        module: &mut Module,
        function: FunctionIndex,
        write: &dyn Fn(&mut InstrSeqBuilder, &[LocalId]),
    );

    fn begin_event(&self, code: &mut InstrSeqBuilder, cursor: LocalId);

    /// Says, before any frame, where the block is. `address` is an `i64`.
    fn write_address(&self, code: &mut InstrSeqBuilder, cursor: LocalId, address: LocalId);

    /// Says, before any frame, that the allocation takes the place of a smaller buffer. Both are
    /// `i64`s: `addresses` has the old buffer's, with the new one's in its upper half.
    fn write_grown_buffer(
        &self,
        code: &mut InstrSeqBuilder,
        cursor: LocalId,
        addresses: LocalId,
        old_size: LocalId,
    );

    /// Writes the innermost frame, which gives the allocation's type. `number` is an `i32`.
    fn write_type(&self, code: &mut InstrSeqBuilder, cursor: LocalId, number: LocalId);

    /// `push_site` puts the number of the frame's site on the operand stack.
    fn write_frame(
        &self,
        code: &mut InstrSeqBuilder,
        cursor: LocalId,
        push_site: &dyn Fn(&mut InstrSeqBuilder),
    );

    /// `depth` is an `i32` that holds the number of frames, and is overwritten. `size` is an `i64`.
    fn end_event(&self, code: &mut InstrSeqBuilder, cursor: LocalId, depth: LocalId, size: LocalId);

    /// Writes a whole event.
    fn log_collector_step(&self, code: &mut InstrSeqBuilder, cursor: LocalId, step: CollectorStep);

    /// Provides what a [`GarbageCollector`] is given. It comes after all other changes to the module.
    fn show_heap_to_host(&self, module: &mut Module, stack_pointer: GlobalId);
}

#[derive(Clone, Copy)]
pub enum CollectorStep {
    MarkingEnded,
    Swept { heap: MemoryId, slots: SlotLocals },
    SweepingEnded,
}

/// The `i32` locals that describe a row of slots of one size.
#[derive(Clone, Copy)]
pub struct SlotLocals {
    pub start: LocalId,
    pub slot_bytes: LocalId,
    /// Below 65,536.
    pub count: LocalId,
    /// The address of a bit for each slot, which is set if the slot is kept.
    pub kept_bits: LocalId,
}
