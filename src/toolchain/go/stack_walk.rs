//! The code that walks a goroutine's stack at each allocation.
//!
//! Go keeps its stacks in linear memory, and empties the wasm stack to switch goroutines. A shadow
//! stack would lose frames there. So each time the allocator returns, added code does this, with a
//! table that has an entry for each function:
//!
//! ```text
//! size = memory[stack_pointer]
//! slot = stack_pointer - 8
//! loop:
//!     function, block = memory[slot] - 1     a slot holds a return address
//!     log the site table[function].first_site + block
//!     slot += table[function].step           until a step is zero
//! ```
//!
//! The type that the allocator was passed goes before the first frame. `append` passes none for
//! elements without pointers, so that type and the old slice are read from `growslice`'s arguments.

use anyhow::{Context, Result, bail};
use walrus::ir::{BinaryOp, LoadKind, MemArg, UnaryOp};
use walrus::{
    FunctionBuilder, FunctionId, GlobalId, InstrSeqBuilder, LocalId, MemoryId, Module, ValType,
};

use super::calls::{on_return, stack_pointer};
use super::tables::{BLOCK_BITS, FIRST_FUNCTION, GoTables};
use crate::module::{FunctionIndex, Layout};
use crate::toolchain::interface::WalkWriter;

/// Each allocation walks the whole stack, so a deeper one loses its outer frames.
const DEEPEST_STACK: i32 = 2000;
const SLOT_BYTES: u32 = 8;

// Where the words of a function's entry in the table are.
const FIRST_SITE: u32 = 0;
const BLOCKS: u32 = 4;
/// From the slot of a return address in the function to the next such slot. Zero ends the stack.
const STEP: u32 = 8;
const FLAGS: u32 = 12;
const ENTRY_BYTES: u32 = 16;

const IS_ALLOCATOR: u32 = 1;
const IS_GROWSLICE: u32 = 2;

// How far above the stack pointer the allocator's arguments and its result lie once it has returned.
const SIZE: u64 = 0;
const TYPE: u64 = 8;
const NEW_ADDRESS: u64 = 24;

// How far above `growslice`'s return address its arguments lie.
const OLD_ADDRESS: u64 = 8;
const OLD_CAPACITY: u64 = 24;
const ELEMENT_TYPE: u64 = 40;

/// Adds the table and the walk to a module, and has each of `allocators` call the walk.
pub fn add(
    module: &mut Module,
    layout: &Layout,
    tables: &GoTables,
    allocators: &[FunctionIndex],
    writer: &mut dyn WalkWriter,
) -> Result<()> {
    let table = build_table(layout, tables, allocators, writer)?;
    writer.set_table(module, table)?;
    let walk = Walk::new(module, layout, writer, tables.runtime.is_some())
        .context("the module is not laid out as Go's are")?
        .add_to(module);
    for &allocator in allocators {
        on_return(module, allocator, writer, |code| {
            code.call(walk);
        });
    }
    Ok(())
}

/// Makes the entry of each defined function, and adds a site for each of its blocks.
fn build_table(
    layout: &Layout,
    tables: &GoTables,
    allocators: &[FunctionIndex],
    writer: &mut dyn WalkWriter,
) -> Result<Vec<u8>> {
    let mut table = Vec::new();
    for function in layout.defined_functions() {
        let (Some(go_function), Some(body)) = (tables.function(function), layout.body(function))
        else {
            bail!("Go's tables are damaged");
        };
        // The offset of a site must stay inside its function.
        let blocks = go_function.blocks.min(body.byte_count());
        let first_site = writer.add_sites(body.start, blocks);
        let step = go_function
            .frame_bytes
            .map_or(0, |bytes| bytes + SLOT_BYTES);
        let flags = if allocators.contains(&function) {
            IS_ALLOCATOR
        } else if tables.name(function) == Some("runtime.growslice") {
            IS_GROWSLICE
        } else {
            0
        };
        for word in [first_site, blocks, step, flags] {
            table.extend(word.to_le_bytes());
        }
    }
    Ok(table)
}

/// The function that walks the stack, while it is being written.
struct Walk<'a> {
    writer: &'a dyn WalkWriter,
    memory: MemoryId,
    stack_pointer: GlobalId,
    function_count: i32,
    /// An `i64` for the block's address. It is present if that is logged.
    address: Option<LocalId>,
    /// The address of the return address that is being looked at.
    slot: LocalId,
    /// The position in the table of the function that the return address is in.
    entry: LocalId,
    /// The block of that function in which the call was made.
    block: LocalId,
    /// Where the event is being written in the log.
    cursor: LocalId,
    /// How many frames have been logged.
    depth: LocalId,
    /// How many bytes were allocated.
    size: LocalId,
    program_counter: LocalId,
    /// The address of the descriptor of the allocation's type.
    type_address: LocalId,
    /// The address of `growslice`'s return address.
    growslice_slot: LocalId,
    /// The old slice's address, with the new one's in the upper half.
    slice_addresses: LocalId,
    old_slice_bytes: LocalId,
}

impl<'a> Walk<'a> {
    /// None unless the module has a memory and a stack pointer.
    fn new(
        module: &mut Module,
        layout: &Layout,
        writer: &'a dyn WalkWriter,
        logs_address: bool,
    ) -> Option<Self> {
        Some(Self {
            writer,
            memory: writer.guest_memory(module)?,
            stack_pointer: stack_pointer(module)?,
            address: logs_address.then(|| module.locals.add(ValType::I64)),
            function_count: layout.defined_functions().len() as i32,
            slot: module.locals.add(ValType::I32),
            entry: module.locals.add(ValType::I32),
            block: module.locals.add(ValType::I32),
            cursor: module.locals.add(ValType::I32),
            depth: module.locals.add(ValType::I32),
            size: module.locals.add(ValType::I64),
            program_counter: module.locals.add(ValType::I64),
            type_address: module.locals.add(ValType::I32),
            growslice_slot: module.locals.add(ValType::I32),
            slice_addresses: module.locals.add(ValType::I64),
            old_slice_bytes: module.locals.add(ValType::I64),
        })
    }

    fn add_to(&self, module: &mut Module) -> FunctionId {
        let mut builder = FunctionBuilder::new(&mut module.types, &[], &[]);
        let code = &mut builder.func_body();
        let nothing_to_log = code.id();

        self.read_size(code);
        code.local_get(self.size)
            .unop(UnaryOp::I64Eqz)
            .br_if(nothing_to_log);
        self.find_first_slot(code);

        self.writer.begin_event(code, self.cursor);
        if let Some(address) = self.address {
            code.global_get(self.stack_pointer);
            self.load_slot(code, NEW_ADDRESS);
            code.local_set(address);
            self.writer.write_address(code, self.cursor, address);
        }
        code.block(None, |code| {
            let stack_ends = code.id();
            code.loop_(None, |code| {
                let next_frame = code.id();
                self.read_block(code);
                self.push_function_number(code);
                code.local_tee(self.entry)
                    .i32_const(self.function_count)
                    .binop(BinaryOp::I32GeU)
                    .br_if(stack_ends);
                self.scale_entry(code);
                self.push_is_unknown_block(code);
                code.br_if(stack_ends);
                // When one allocator function calls another, the outer one counts.
                self.push_is_called_by_allocator(code);
                code.br_if(nothing_to_log);

                code.local_get(self.depth)
                    .if_else(None, |_outer| {}, |first| self.log_type(first));
                self.log_frame(code);
                self.push_field(code, STEP);
                code.unop(UnaryOp::I32Eqz).br_if(stack_ends);
                self.step_to_caller(code);
                self.push_has_room(code);
                code.br_if(next_frame);
            });
        });
        self.writer
            .end_event(code, self.cursor, self.depth, self.size);
        builder.finish(Vec::new(), &mut module.funcs)
    }

    /// Once the allocator has returned, its first argument is at the stack pointer.
    fn read_size(&self, code: &mut InstrSeqBuilder) {
        code.global_get(self.stack_pointer);
        self.load_slot(code, SIZE);
        code.local_set(self.size);
    }

    /// Logs the type as a frame, if there is one. The current function is the allocator's caller.
    fn log_type(&self, code: &mut InstrSeqBuilder) {
        code.global_get(self.stack_pointer);
        self.load_slot(code, TYPE);
        code.unop(UnaryOp::I32WrapI64).local_set(self.type_address);
        self.push_has_flag(code, IS_GROWSLICE);
        code.if_else(None, |code| self.log_grown_slice(code), |_| {});
        code.local_get(self.type_address).if_else(
            None,
            |code| {
                self.writer.write_type(code, self.cursor, self.type_address);
                code.i32_const(1).local_set(self.depth);
            },
            |_| {},
        );
    }

    /// Also sets the type to that of the slice's elements.
    fn log_grown_slice(&self, code: &mut InstrSeqBuilder) {
        code.local_get(self.slot);
        self.push_field(code, STEP);
        code.binop(BinaryOp::I32Add).local_tee(self.growslice_slot);
        self.load_slot(code, ELEMENT_TYPE);
        code.unop(UnaryOp::I32WrapI64).local_tee(self.type_address);
        // A descriptor starts with the type's size.
        self.load_slot(code, 0);
        code.local_get(self.growslice_slot);
        self.load_slot(code, OLD_CAPACITY);
        code.binop(BinaryOp::I64Mul).local_set(self.old_slice_bytes);

        code.global_get(self.stack_pointer);
        self.load_slot(code, NEW_ADDRESS);
        code.i64_const(32).binop(BinaryOp::I64Shl);
        code.local_get(self.growslice_slot);
        self.load_slot(code, OLD_ADDRESS);
        code.binop(BinaryOp::I64Or).local_set(self.slice_addresses);
        let (addresses, old_size) = (self.slice_addresses, self.old_slice_bytes);
        self.writer
            .write_grown_buffer(code, self.cursor, addresses, old_size);
    }

    /// Pushes one if the current function has the flag, and zero if not.
    fn push_has_flag(&self, code: &mut InstrSeqBuilder, flag: u32) {
        self.push_field(code, FLAGS);
        code.i32_const(flag as i32).binop(BinaryOp::I32Eq);
    }

    /// The allocator's return address is still there, just below the stack pointer.
    fn find_first_slot(&self, code: &mut InstrSeqBuilder) {
        code.global_get(self.stack_pointer)
            .i32_const(SLOT_BYTES as i32)
            .binop(BinaryOp::I32Sub)
            .local_set(self.slot);
    }

    /// Sets the program counter and the block to those of the call, which is in the block before
    /// the one that it returns to.
    fn read_block(&self, code: &mut InstrSeqBuilder) {
        code.local_get(self.slot);
        self.load_slot(code, 0);
        code.i64_const(1)
            .binop(BinaryOp::I64Sub)
            .local_tee(self.program_counter)
            .unop(UnaryOp::I32WrapI64)
            .i32_const((1 << BLOCK_BITS) - 1)
            .binop(BinaryOp::I32And)
            .local_set(self.block);
    }

    /// Pushes the program counter's function, counting the defined ones from zero.
    fn push_function_number(&self, code: &mut InstrSeqBuilder) {
        code.local_get(self.program_counter)
            .i64_const(BLOCK_BITS.into())
            .binop(BinaryOp::I64ShrU)
            .unop(UnaryOp::I32WrapI64)
            .i32_const(FIRST_FUNCTION as i32)
            .binop(BinaryOp::I32Sub);
    }

    /// Turns the function's number in `entry` into its position in the table.
    fn scale_entry(&self, code: &mut InstrSeqBuilder) {
        code.local_get(self.entry)
            .i32_const(ENTRY_BYTES.ilog2() as i32)
            .binop(BinaryOp::I32Shl)
            .local_set(self.entry);
    }

    fn push_is_unknown_block(&self, code: &mut InstrSeqBuilder) {
        code.local_get(self.block);
        self.push_field(code, BLOCKS);
        code.binop(BinaryOp::I32GeU);
    }

    fn push_is_called_by_allocator(&self, code: &mut InstrSeqBuilder) {
        code.local_get(self.depth).unop(UnaryOp::I32Eqz);
        self.push_has_flag(code, IS_ALLOCATOR);
        code.binop(BinaryOp::I32And);
    }

    /// Logs the current frame's site, or the mark of a cut if there is room for no frame after it.
    fn log_frame(&self, code: &mut InstrSeqBuilder) {
        code.local_get(self.depth)
            .i32_const(1)
            .binop(BinaryOp::I32Add)
            .local_set(self.depth);
        self.writer.write_frame(code, self.cursor, &|code| {
            self.push_field(code, FIRST_SITE);
            code.local_get(self.block).binop(BinaryOp::I32Add);
            code.i32_const(self.writer.cut_site() as i32);
            self.push_has_room(code);
            code.select(None);
        });
    }

    fn step_to_caller(&self, code: &mut InstrSeqBuilder) {
        code.local_get(self.slot);
        self.push_field(code, STEP);
        code.binop(BinaryOp::I32Add).local_set(self.slot);
    }

    fn push_has_room(&self, code: &mut InstrSeqBuilder) {
        code.local_get(self.depth)
            .i32_const(DEEPEST_STACK)
            .binop(BinaryOp::I32LtU);
    }

    /// Pushes a word of the current function's entry in the table.
    fn push_field(&self, code: &mut InstrSeqBuilder, field: u32) {
        code.local_get(self.entry);
        self.writer.load_from_table(code, field);
    }

    /// Replaces an address on the operand stack with the slot `offset` bytes after it.
    fn load_slot(&self, code: &mut InstrSeqBuilder, offset: u64) {
        let unaligned = MemArg { align: 1, offset };
        code.load(self.memory, LoadKind::I64 { atomic: false }, unaligned);
    }
}
