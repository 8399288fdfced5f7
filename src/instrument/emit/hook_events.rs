//! What each kind of allocator function logs.
//!
//! What the arguments alone tell, such as a free, is logged before the function's body. What
//! depends on the result is logged after it. Both are written into a block of their own, and skip
//! the rest of it when there is nothing to log.

use std::collections::BTreeMap;

use walrus::ir::{BinaryOp, UnaryOp};
use walrus::{InstrSeqBuilder, LocalId, MemoryId, ModuleLocals, ValType};

use super::edit::{if_nonzero, push_minimum};
use super::guest_stack::GuestStack;
use super::log::{Log, WORD};
use super::log_writer::LogWriter;
use super::operands::{HeapBlock, Operand, load_address, multiply, pack, widen};
use super::reports::Reporter;
use crate::instrument::plan::{Hook, Layer};
use crate::toolchain::Operation;
use crate::wire::event;

/// Copies of the arguments that matter, by the position of the parameter.
#[derive(Clone)]
pub struct Arguments(BTreeMap<usize, Operand>);

impl Arguments {
    /// Makes the copies, since the body may overwrite its parameters.
    pub fn keep(
        code: &mut InstrSeqBuilder,
        locals: &mut ModuleLocals,
        parameters: &[LocalId],
        hook: &Hook,
    ) -> Self {
        let mut positions = hook.role.operation.parameters();
        if let Layer::Arena { arena } = hook.layer {
            positions.extend(arena);
        }
        positions.extend(hook.role.type_number);
        let mut copies = BTreeMap::new();
        for position in positions {
            let parameter = parameters[position];
            let copy = Operand::new(locals, locals.get(parameter).ty());
            code.local_get(parameter).local_set(copy.local);
            copies.insert(position, copy);
        }
        Self(copies)
    }

    fn at(&self, position: usize) -> Operand {
        self.0[&position]
    }
}

/// What the blocks of a call are to the program.
#[derive(Clone, Copy, PartialEq)]
pub enum LogsAs {
    Blocks,
    /// An arena has asked for them, to cut them up.
    Chunks,
}

#[derive(Clone, Copy)]
enum Freeing {
    ForGood,
    /// A `realloc` has given another block in its place.
    ToReplace,
}

/// Writes the events of one hook.
pub struct HookEvents<'a> {
    pub log: &'a Log,
    pub hook: &'a Hook,
    /// The memory that the allocator's pointers point into.
    pub heap: MemoryId,
    /// Holds the shadow stack's top on entry.
    pub top: LocalId,
    /// Present if blocks on the guest's stack are to be left out.
    pub stack: Option<GuestStack>,
    pub writer: LogWriter<'a>,
    pub reporter: Reporter,
    pub arguments: Arguments,
    pub logs_as: LogsAs,
}

impl HookEvents<'_> {
    pub fn before_body(&self, code: &mut InstrSeqBuilder, locals: &mut ModuleLocals) {
        let arguments = &self.arguments;
        let bias = self.hook.role.bias;
        self.note_request(code, locals);
        match self.hook.role.operation {
            Operation::Count { .. } if self.logs_as == LogsAs::Chunks => {}
            Operation::Count { size } => self.log_count(code, locals, arguments.at(size)),
            Operation::NoteSize { size } => {
                code.local_get(arguments.at(size).local)
                    .global_set(self.log.noted_size);
            }
            Operation::ResizeAsNoted { address } => {
                let address = arguments.at(address);
                address.add_bias(code, bias);
                let size = Operand::new(locals, ValType::I32);
                code.global_get(self.log.noted_size).local_set(size.local);
                self.log_reallocation(code, locals, address, HeapBlock { address, size });
            }
            Operation::Free { address } => self.log_free(code, locals, arguments.at(address)),
            Operation::FreeRange { address, size } => {
                let range = HeapBlock {
                    address: arguments.at(address),
                    size: arguments.at(size),
                };
                let packed = pack(code, locals, range);
                self.log_notice(code, event::FREE_RANGE, packed);
            }
            Operation::FreeIfLive { address } => {
                let address = arguments.at(address);
                address.add_bias(code, bias);
                let address = widen(code, locals, address);
                self.log_notice(code, event::FREE_IF_LIVE, address);
            }
            Operation::Reset => {
                let arena = self.arena(code, locals);
                self.log_notice(code, event::ARENA_RESET, arena);
            }
            Operation::Reallocate { old, .. } if self.announces_reallocs() => {
                self.log_reallocating(code, locals, arguments.at(old));
            }
            Operation::Allocate { .. }
            | Operation::AllocateInto { .. }
            | Operation::Reallocate { .. }
            | Operation::Resize { .. }
            | Operation::Upkeep => {}
        }
    }

    /// `result` holds what the body returned, and may be overwritten.
    pub fn after_body(
        &self,
        code: &mut InstrSeqBuilder,
        locals: &mut ModuleLocals,
        result: Operand,
    ) {
        let arguments = &self.arguments;
        let role = self.hook.role;
        let returned_block = |size| HeapBlock {
            address: result,
            size,
        };
        match role.operation {
            Operation::Allocate { size, count: None } => {
                let size = arguments.at(size);
                result.add_bias(code, role.bias);
                if role.size_bias != 0 {
                    size.apply(code, BinaryOp::I32Add, role.size_bias);
                }
                if !role.has_empty_blocks {
                    size.skip_if_zero(code);
                }
                self.log_allocation(code, locals, returned_block(size));
            }
            Operation::Allocate {
                size,
                count: Some(count),
            } => {
                let total = multiply(code, locals, arguments.at(size), arguments.at(count));
                self.log_allocation(code, locals, returned_block(total));
            }
            Operation::AllocateInto { out, size } => {
                // The result is an error number.
                result.push_is_zero(code);
                code.unop(UnaryOp::I32Eqz);
                self.skip_if_refused(code);
                let block = HeapBlock {
                    address: load_address(code, locals, self.heap, arguments.at(out)),
                    size: arguments.at(size),
                };
                self.log_allocation(code, locals, block);
            }
            Operation::Reallocate { old, size, .. } => {
                let old = arguments.at(old);
                result.add_bias(code, role.bias);
                old.add_bias(code, role.bias);
                self.log_reallocation(code, locals, old, returned_block(arguments.at(size)));
            }
            Operation::Resize {
                address,
                old_size,
                size,
            } => {
                // The result is a boolean, of which only the lowest bit is sure to be right.
                result.apply(code, BinaryOp::I32And, 1);
                result.skip_if_zero(code);
                let old = HeapBlock {
                    address: arguments.at(address),
                    size: arguments.at(old_size),
                };
                self.log_resize(code, locals, old, arguments.at(size));
            }
            Operation::Count { .. }
            | Operation::NoteSize { .. }
            | Operation::Free { .. }
            | Operation::FreeRange { .. }
            | Operation::FreeIfLive { .. }
            | Operation::ResizeAsNoted { .. }
            | Operation::Reset
            | Operation::Upkeep => {}
        }
    }

    /// Keeps the size of a request where code inside the allocator can find it.
    fn note_request(&self, code: &mut InstrSeqBuilder, locals: &mut ModuleLocals) {
        let arguments = &self.arguments;
        let size = match self.hook.role.operation {
            _ if self.logs_as == LogsAs::Chunks => return,
            Operation::Allocate {
                size,
                count: Some(count),
            } => multiply(code, locals, arguments.at(size), arguments.at(count)),
            Operation::Allocate { size, count: None }
            | Operation::AllocateInto { size, .. }
            | Operation::Reallocate { size, .. } => arguments.at(size),
            _ => return,
        };
        // requested = size + size_bias
        size.push_as_i64(code);
        if self.hook.role.size_bias != 0 {
            code.i64_const(self.hook.role.size_bias.into())
                .binop(BinaryOp::I64Add);
        }
        code.global_set(self.log.requested);
    }

    /// Takes from the operand stack whether the request has failed. If so, logs that and skips the
    /// rest of the block.
    fn skip_if_refused(&self, code: &mut InstrSeqBuilder) {
        let skip = code.id();
        if self.logs_as == LogsAs::Chunks || self.hook.role.operation.may_decline() {
            code.br_if(skip);
            return;
        }
        if_nonzero(code, |code| {
            // Null is a valid answer to a request for no bytes.
            code.global_get(self.log.requested);
            code.unop(UnaryOp::I64Eqz).br_if(skip);
            self.reporter.report(code, event::REQUEST_REFUSED, |code| {
                code.global_get(self.log.requested).local_get(self.top);
            });
            code.br(skip);
        });
    }

    /// A null address is a failure.
    fn log_allocation(
        &self,
        code: &mut InstrSeqBuilder,
        locals: &mut ModuleLocals,
        new: HeapBlock,
    ) {
        new.address.push_is_zero(code);
        self.skip_if_refused(code);
        self.skip_if_on_stack(code, new.address);
        self.writer.begin_with_stack(code, self.top);
        self.write_allocation(code, locals, new);
        self.writer.commit(code);
    }

    fn log_count(&self, code: &mut InstrSeqBuilder, locals: &mut ModuleLocals, size: Operand) {
        self.writer.begin_with_stack(code, self.top);
        self.writer.write_changed_frames(code, locals, self.top);
        self.writer.write_count(code, self.top, size);
        self.writer.commit(code);
    }

    /// Logs nothing for a null address. `address` is as it was passed, without the bias.
    fn log_free(&self, code: &mut InstrSeqBuilder, locals: &mut ModuleLocals, address: Operand) {
        address.skip_if_zero(code);
        address.add_bias(code, self.hook.role.bias);
        if self.hook.traces_free {
            self.writer.begin_with_stack(code, self.top);
        } else {
            self.writer.begin(code);
        }
        self.write_free(code, locals, address, Freeing::ForGood);
        self.writer.commit(code);
    }

    /// Whether another thread may be given a `realloc`'s old address before that has returned.
    fn announces_reallocs(&self) -> bool {
        let is_arenas = matches!(self.hook.layer, Layer::Arena { .. });
        self.log.tickets.is_some()
            && matches!(self.hook.role.operation, Operation::Reallocate { .. })
            && self.logs_as == LogsAs::Blocks
            && !is_arenas
    }

    /// `old` is as it was passed, and must stay so.
    fn log_reallocating(
        &self,
        code: &mut InstrSeqBuilder,
        locals: &mut ModuleLocals,
        old: Operand,
    ) {
        old.skip_if_zero(code);
        let ty = locals.get(old.local).ty();
        let address = Operand::new(locals, ty);
        code.local_get(old.local).local_set(address.local);
        address.add_bias(code, self.hook.role.bias);
        let address = widen(code, locals, address);
        self.log_notice(code, event::REALLOCATING, address);
    }

    /// Logs a free and an allocation as one event, so that a run cannot be stopped between them.
    fn log_reallocation(
        &self,
        code: &mut InstrSeqBuilder,
        locals: &mut ModuleLocals,
        old: Operand,
        new: HeapBlock,
    ) {
        self.skip_if_on_stack(code, old);
        skip_if_no_block(code, old, new);
        // if new.address == 0 && new.size != 0 { it failed, and the old block stays }
        new.address.push_is_zero(code);
        new.size.push_is_zero(code);
        code.binop(BinaryOp::I32GtU);
        self.skip_if_refused(code);

        self.writer.begin_with_stack(code, self.top);
        for freeing in [Freeing::ForGood, Freeing::ToReplace] {
            code.block(None, |code| {
                match freeing {
                    Freeing::ForGood => new.address.skip_unless_zero(code),
                    Freeing::ToReplace => new.address.skip_if_zero(code),
                }
                old.skip_if_zero(code);
                self.write_free(code, locals, old, freeing);
            });
        }
        // if new.address != 0 { allocate }
        code.block(None, |code| {
            new.address.skip_if_zero(code);
            self.write_allocation(code, locals, new);
        });
        self.writer.commit(code);
    }

    /// Logs that a block has a new size and stays where it is.
    fn log_resize(
        &self,
        code: &mut InstrSeqBuilder,
        locals: &mut ModuleLocals,
        old: HeapBlock,
        size: Operand,
    ) {
        self.skip_if_on_stack(code, old.address);
        if self.logs_as == LogsAs::Chunks {
            // A chunk is known by its address, so this only gives it its new size.
            self.log_allocation(code, locals, HeapBlock { size, ..old });
            return;
        }
        let packed = pack(code, locals, old);
        // The local is never set, and an address of zero stands for the old block's.
        let address = Operand::new(locals, ValType::I64);
        self.writer.begin_with_stack(code, self.top);
        self.writer.write_notice(code, event::RESIZE, packed);
        self.write_allocation(code, locals, HeapBlock { address, size });
        self.writer.commit(code);
    }

    fn skip_if_on_stack(&self, code: &mut InstrSeqBuilder, address: Operand) {
        if let Some(stack) = self.stack {
            stack.skip_if_it_holds(code, address);
        }
    }

    fn log_notice(&self, code: &mut InstrSeqBuilder, kind: u32, value: Operand) {
        self.writer.begin(code);
        self.writer.write_notice(code, kind, value);
        self.writer.commit(code);
    }

    /// Writes an allocation and its stack, as a part of an event.
    fn write_allocation(
        &self,
        code: &mut InstrSeqBuilder,
        locals: &mut ModuleLocals,
        block: HeapBlock,
    ) {
        if self.logs_as == LogsAs::Chunks {
            self.writer
                .write_block_notice(code, event::CHUNK_TAKEN, block);
        } else if self.log.places_blocks {
            let address = widen(code, locals, block.address);
            let size = widen(code, locals, block.size);
            self.writer.write_notice(code, event::PLACED, address);
            let top = self.write_type(code, locals);
            self.writer.write_changed_frames(code, locals, self.top);
            self.writer.write_count(code, top, size);
        } else {
            self.write_arena(code, locals);
            let top = self.write_type(code, locals);
            self.writer.write_changed_frames(code, locals, self.top);
            self.writer.write_allocation(code, top, block);
        }
        if let Some(floor) = self.log.store_floor {
            // if address != 0 { floor = min(floor, address) }
            code.block(None, |code| {
                block.address.skip_if_zero(code);
                push_minimum(code, |code| {
                    code.global_get(floor);
                    block.address.push_as_i64(code);
                });
                code.global_set(floor);
            });
        }
    }

    /// If the hook is told a type, writes that as the innermost frame. Returns a local that holds
    /// the top of the stack with that frame.
    fn write_type(&self, code: &mut InstrSeqBuilder, locals: &mut ModuleLocals) -> LocalId {
        let Some(position) = self.hook.role.type_number else {
            return self.top;
        };
        self.writer
            .write_type(code, self.arguments.at(position).local);
        let top = Operand::new(locals, ValType::I32);
        code.local_get(self.top).local_set(top.local);
        top.apply(code, BinaryOp::I32Add, WORD as i32);
        top.local
    }

    /// Writes a free, and its stack if that is wanted, as a part of an event.
    fn write_free(
        &self,
        code: &mut InstrSeqBuilder,
        locals: &mut ModuleLocals,
        address: Operand,
        freeing: Freeing,
    ) {
        if self.logs_as == LogsAs::Chunks {
            let address = widen(code, locals, address);
            self.writer
                .write_notice(code, event::CHUNK_RETURNED, address);
            return;
        }
        if self.hook.traces_free {
            self.writer.write_free_stack(code, locals, self.top);
        }
        let (notice, payload) = match freeing {
            Freeing::ForGood => (event::REALLOC_FREED, 0),
            Freeing::ToReplace => (event::REALLOCATED, event::BY_REALLOC),
        };
        if self.announces_reallocs() {
            let address = widen(code, locals, address);
            self.writer.write_notice(code, notice, address);
            return;
        }
        self.write_arena(code, locals);
        self.writer.write_free(code, address, payload);
    }

    /// If the hook is an arena's, says so of the allocation or free that follows.
    fn write_arena(&self, code: &mut InstrSeqBuilder, locals: &mut ModuleLocals) {
        if let Layer::Arena { .. } = self.hook.layer {
            let arena = self.arena(code, locals);
            self.writer.write_notice(code, event::IN_ARENA, arena);
        }
    }

    /// The `i64` that tells the call's arena from others.
    fn arena(&self, code: &mut InstrSeqBuilder, locals: &mut ModuleLocals) -> Operand {
        match self.hook.layer {
            Layer::Arena { arena: Some(at) } => widen(code, locals, self.arguments.at(at)),
            // A local that is never set is zero.
            _ => Operand::new(locals, ValType::I64),
        }
    }
}

/// Asked for no bytes, a component's `cabi_realloc` allocates nothing, and returns the alignment.
fn skip_if_no_block(code: &mut InstrSeqBuilder, old: Operand, new: HeapBlock) {
    const LARGEST_ALIGNMENT: i64 = 8;
    let skip = code.id();
    // if new.size == 0 && old == 0 && new.address <= LARGEST_ALIGNMENT { skip }
    new.size.push_is_zero(code);
    if_nonzero(code, |code| {
        old.push_is_zero(code);
        new.address.push_as_i64(code);
        code.i64_const(LARGEST_ALIGNMENT).binop(BinaryOp::I64LeU);
        code.binop(BinaryOp::I32And).br_if(skip);
    });
}
