//! The instructions that write an event into the log. [`crate::wire::event`] has the format.
//!
//! # The idea
//!
//! Stacks are deep, and one allocation's is much like the last one's. So an event carries only the
//! frames that have changed, and the stack's depth. To find those frames without comparing any, a
//! frame of the shadow stack is zeroed as it is logged. A call writes its frame afresh, so the
//! changed frames are the run of nonzero words at the top.
//!
//! # Invariants
//!
//! - Below the top, no zero lies above a frame that is still to be logged: a call writes its own
//!   frame before any deeper one, and an event takes all that are waiting.
//! - The word below the shadow stack is always zero, so the copying needs no check for the bottom.
//! - An event is written at a copy of the cursor, in a local, and the cursor in memory moves only
//!   once the event is whole. So a reader never sees part of one, even after a trap.
//! - The log is flushed once the cursor has reached `LOG_FULL`, and the largest event fits after
//!   that. So no store is checked for room.
//!
//! # Example
//!
//! `main` calls `parse` at site 2. That allocates 16 bytes at site 0, and then 32 bytes at site 1.
//! `F2` is the word `FRAME 2`, and the top is 8 each time.
//!
//! ```text
//!                          shadow stack   log
//! in the first malloc      F2 F0
//! after it                 0  0           F0 F2 (ALLOCATE depth 2) 1024 16
//! in the second malloc     0  F1          F0 F2 (ALLOCATE depth 2) 1024 16
//! after it                 0  0           ... F1 (ALLOCATE depth 2) 1040 32
//! ```
//!
//! The second event has one frame and a depth of two, so the reader keeps the outer frame, `F2`.

use walrus::ir::{BinaryOp, StoreKind, UnaryOp};
use walrus::{InstrSeqBuilder, LocalId, MemoryId, ModuleLocals, ValType};

use super::edit::if_nonzero;
use super::log::{Log, WORD, word_aligned};
use super::operands::{HeapBlock, Operand};
use super::tickets::Tickets;
use crate::toolchain::SlotLocals;
use crate::wire::log_memory::{CURSOR, LOG_FULL, STACK_START};
use crate::wire::threads::{EVENT_HEAD_BYTES, EVENT_LENGTH, EVENT_TICKET};
use crate::wire::{TypeNumber, event};

/// Writes the events of one function. Each is [`Self::begin`], some records, and [`Self::commit`].
#[derive(Clone, Copy)]
pub struct LogWriter<'a> {
    log: &'a Log,
    /// An `i32` local that holds the address of the next record.
    pub cursor: LocalId,
}

impl<'a> LogWriter<'a> {
    pub fn new(log: &'a Log, locals: &mut ModuleLocals) -> Self {
        Self::with_cursor(log, locals.add(ValType::I32))
    }

    pub fn with_cursor(log: &'a Log, cursor: LocalId) -> Self {
        Self { log, cursor }
    }

    pub fn begin(self, code: &mut InstrSeqBuilder) {
        // cursor = memory[CURSOR]
        self.push_event_start(code);
        code.local_set(self.cursor);
        if self.log.tickets.is_some() {
            self.advance(code, EVENT_HEAD_BYTES);
        }
    }

    fn push_event_start(self, code: &mut InstrSeqBuilder) {
        code.i32_const(0);
        self.log.load_word(code, CURSOR);
    }

    /// An engine ends a worker only at a call or in a loop, and none lies between this and the
    /// publishing. So no ticket is lost.
    fn write_head(self, code: &mut InstrSeqBuilder, tickets: Tickets) {
        // memory[start + EVENT_LENGTH] = cursor - start
        self.push_event_start(code);
        code.local_get(self.cursor);
        self.push_event_start(code);
        code.binop(BinaryOp::I32Sub);
        self.log.store_word(code, EVENT_LENGTH);
        // memory[start + EVENT_TICKET] = the next ticket
        self.push_event_start(code);
        tickets.take(code);
        self.log.store_word(code, EVENT_TICKET);
    }

    /// Begins an event that has a stack, whose top the local `top` holds. The host writes to the
    /// log when it is asked for callers, so that comes first.
    pub fn begin_with_stack(self, code: &mut InstrSeqBuilder, top: LocalId) {
        if let Some(request) = self.log.callers {
            // if is_due { ask(top) }
            code.global_get(request.is_due);
            if_nonzero(code, |code| {
                code.local_get(top).call(request.ask);
            });
        }
        if let Some(log_interpreted) = self.log.log_interpreted {
            code.local_get(top).call(log_interpreted);
        }
        self.begin(code);
    }

    /// Ends the event, and calls the host if the log is full.
    pub fn commit(self, code: &mut InstrSeqBuilder) {
        self.publish(code);
        // if cursor >= LOG_FULL { flush() }
        code.local_get(self.cursor)
            .i32_const(LOG_FULL as i32)
            .binop(BinaryOp::I32GeU);
        if_nonzero(code, |code| {
            code.call(self.log.flush);
        });
    }

    /// Ends the event, and calls the host however full the log is.
    pub fn commit_and_flush(self, code: &mut InstrSeqBuilder) {
        self.publish(code);
        code.call(self.log.flush);
    }

    fn publish(self, code: &mut InstrSeqBuilder) {
        if let Some(tickets) = self.log.tickets {
            self.write_head(code, tickets);
        }
        let kind = StoreKind::I32 {
            atomic: self.log.publishes_atomically,
        };
        // memory[CURSOR] = cursor
        code.i32_const(0)
            .local_get(self.cursor)
            .store(self.log.memory, kind, word_aligned(CURSOR));
    }

    /// Moves the frames that have changed from the shadow stack to the log, innermost first. The
    /// local `top` holds the stack's top.
    pub fn write_changed_frames(
        self,
        code: &mut InstrSeqBuilder,
        locals: &mut ModuleLocals,
        top: LocalId,
    ) {
        // The place just above the frame that is being looked at.
        let above = locals.add(ValType::I32);
        let frame = locals.add(ValType::I32);

        // above = top; if (frame = stack[above - WORD]) != 0 { loop { ... } }
        code.local_get(top);
        self.read_frame_below(code, above, frame);
        if_nonzero(code, |code| {
            code.loop_(None, |code| {
                let again = code.id();
                // memory[cursor] = frame
                code.local_get(self.cursor).local_get(frame);
                self.log.store_word(code, 0);
                // stack[above - WORD] = 0
                code.local_get(above).i32_const(0);
                self.log.store_word(code, STACK_START - WORD);
                self.advance(code, WORD);
                // above -= WORD; if (frame = stack[above - WORD]) != 0 { continue }
                code.local_get(above)
                    .i32_const(WORD as i32)
                    .binop(BinaryOp::I32Sub);
                self.read_frame_below(code, above, frame);
                code.br_if(again);
            });
        });
    }

    /// Replaces a place in the shadow stack, on the operand stack, with the frame below it. The
    /// place is also kept in `above`, and the frame in `frame`.
    fn read_frame_below(self, code: &mut InstrSeqBuilder, above: LocalId, frame: LocalId) {
        code.local_tee(above);
        self.log.load_word(code, STACK_START - WORD);
        code.local_tee(frame);
    }

    /// Writes a frame that is not from the shadow stack. `push_site` puts its site on the operand
    /// stack.
    pub fn write_frame(
        self,
        code: &mut InstrSeqBuilder,
        push_site: impl FnOnce(&mut InstrSeqBuilder),
    ) {
        // memory[cursor] = site << TAG_BITS | FRAME
        code.local_get(self.cursor);
        push_site(code);
        code.i32_const(event::TAG_BITS as i32)
            .binop(BinaryOp::I32Shl);
        code.i32_const(event::FRAME as i32).binop(BinaryOp::I32Or);
        self.log.store_word(code, 0);
        self.write_values(code, &[]);
    }

    /// Writes the frame that gives an allocation's type. `number` is an `i32`.
    pub fn write_type(self, code: &mut InstrSeqBuilder, number: LocalId) {
        let largest = TypeNumber::TOO_LARGE.0 as i32;
        self.write_frame(code, |code| {
            // FIRST_TYPE_SITE + min(number, largest)
            code.local_get(number).i32_const(largest);
            code.local_get(number).i32_const(largest);
            code.binop(BinaryOp::I32LtU).select(None);
            code.i32_const(event::FIRST_TYPE_SITE.0 as i32)
                .binop(BinaryOp::I32Add);
        });
    }

    /// Writes an allocation, after its frames. The local `top` holds the stack's top.
    pub fn write_allocation(self, code: &mut InstrSeqBuilder, top: LocalId, block: HeapBlock) {
        let tag = if block.address.is_wide || block.size.is_wide {
            event::ALLOCATE_WIDE
        } else {
            event::ALLOCATE
        };
        self.write_header_with_depth(code, tag, top);
        self.write_values(code, &[block.address, block.size]);
    }

    /// Writes an allocation that has a 64-bit size and no address, after its frames. The local
    /// `top` holds the stack's top.
    pub fn write_count(self, code: &mut InstrSeqBuilder, top: LocalId, size: Operand) {
        self.write_header_with_depth(code, event::COUNT, top);
        self.write_values(code, &[size]);
    }

    /// Writes the stack of the free that follows. The local `top` holds the stack's top.
    pub fn write_free_stack(
        self,
        code: &mut InstrSeqBuilder,
        locals: &mut ModuleLocals,
        top: LocalId,
    ) {
        self.write_changed_frames(code, locals, top);
        let depth = Operand::new(locals, ValType::I64);
        // depth = top / WORD
        code.local_get(top)
            .i32_const(WORD.ilog2() as i32)
            .binop(BinaryOp::I32ShrU)
            .unop(UnaryOp::I64ExtendUI32)
            .local_set(depth.local);
        self.write_notice(code, event::FREE_STACK, depth);
    }

    /// Writes a store and its stack. The local `top` holds the stack's top.
    pub fn write_store(
        self,
        code: &mut InstrSeqBuilder,
        locals: &mut ModuleLocals,
        top: LocalId,
        written: HeapBlock,
    ) {
        self.write_changed_frames(code, locals, top);
        self.write_block_notice(code, event::STORE, written);
        self.write_depth(code, top);
    }

    /// Writes a notice that comes with a stack, after its frames. The local `header` holds its first
    /// word, and `top` the stack's top.
    pub fn write_report(
        self,
        code: &mut InstrSeqBuilder,
        header: LocalId,
        value: Operand,
        top: LocalId,
    ) {
        code.local_get(self.cursor).local_get(header);
        self.log.store_word(code, 0);
        self.write_values(code, &[value]);
        self.write_depth(code, top);
    }

    fn write_depth(self, code: &mut InstrSeqBuilder, top: LocalId) {
        // memory[cursor] = top / WORD
        code.local_get(self.cursor)
            .local_get(top)
            .i32_const(WORD.ilog2() as i32)
            .binop(BinaryOp::I32ShrU);
        self.log.store_word(code, 0);
        self.advance(code, WORD);
    }

    /// Writes a notice whose value is an address, and which a 64-bit size follows.
    pub fn write_block_notice(self, code: &mut InstrSeqBuilder, kind: u32, block: HeapBlock) {
        self.write_header(code, event::header(event::NOTICE, kind));
        self.write_wide_values(code, &[block.address, block.size]);
    }

    /// Writes a sweep of slots in the guest's memory `heap`. Their count is overwritten.
    pub fn write_swept_slots(self, code: &mut InstrSeqBuilder, heap: MemoryId, slots: SlotLocals) {
        let [start, slot_bytes, count] = [slots.start, slots.slot_bytes, slots.count]
            .map(|local| Operand::of_local(local, ValType::I32));
        self.write_header(code, event::header(event::NOTICE, event::SLOTS_SWEPT));
        self.write_values(code, &[start, slot_bytes, count]);
        // count = (count + 7) / 8, which is the length of the bits
        code.local_get(slots.count).i32_const(7);
        code.binop(BinaryOp::I32Add).i32_const(8);
        code.binop(BinaryOp::I32DivU).local_set(slots.count);
        self.write_bytes(code, heap, slots.kept_bits, slots.count);
    }

    /// Copies bytes of the guest's memory `heap`, and pads them to a whole word. `length` is an `i32`.
    pub fn write_bytes(
        self,
        code: &mut InstrSeqBuilder,
        heap: MemoryId,
        start: LocalId,
        length: LocalId,
    ) {
        // memory[cursor..][..length] = heap[start..][..length]
        code.local_get(self.cursor)
            .local_get(start)
            .local_get(length);
        code.memory_copy(heap, self.log.memory);
        // cursor = cursor + length, rounded up to a whole word
        code.local_get(self.cursor).local_get(length);
        code.binop(BinaryOp::I32Add);
        code.i32_const(WORD as i32 - 1).binop(BinaryOp::I32Add);
        code.i32_const(-(WORD as i32)).binop(BinaryOp::I32And);
        code.local_set(self.cursor);
    }

    /// Writes a notice whose value has two halves, which are `i32`s.
    pub fn write_split_notice(
        self,
        code: &mut InstrSeqBuilder,
        kind: u32,
        low: LocalId,
        high: LocalId,
    ) {
        self.write_header(code, event::header(event::NOTICE, kind));
        self.write_values(
            code,
            &[low, high].map(|it| Operand::of_local(it, ValType::I32)),
        );
    }

    /// Writes a notice whose value is zero.
    pub fn write_bare_notice(self, code: &mut InstrSeqBuilder, kind: u32) {
        let words = event::notice(kind, 0);
        for word in words {
            self.write_header(code, word);
            self.advance(code, WORD);
        }
    }

    /// `payload` is zero, or [`event::BY_REALLOC`].
    pub fn write_free(self, code: &mut InstrSeqBuilder, address: Operand, payload: u32) {
        let tag = if address.is_wide {
            event::FREE_WIDE
        } else {
            event::FREE
        };
        self.write_header(code, event::header(tag, payload));
        self.write_values(code, &[address]);
    }

    /// `kind` is one of the kinds of notice in [`event`], and `value` is an `i64`.
    pub fn write_notice(self, code: &mut InstrSeqBuilder, kind: u32, value: Operand) {
        self.write_header(code, event::header(event::NOTICE, kind));
        self.write_values(code, &[value]);
    }

    fn write_header(self, code: &mut InstrSeqBuilder, header: u32) {
        // memory[cursor] = header
        code.local_get(self.cursor).i32_const(header as i32);
        self.log.store_word(code, 0);
    }

    fn write_header_with_depth(self, code: &mut InstrSeqBuilder, tag: u32, top: LocalId) {
        // memory[cursor] = (top / WORD) << TAG_BITS | tag, with one shift
        code.local_get(self.cursor);
        code.local_get(top)
            .i32_const((event::TAG_BITS - WORD.ilog2()) as i32)
            .binop(BinaryOp::I32Shl);
        code.i32_const(tag as i32).binop(BinaryOp::I32Or);
        self.log.store_word(code, 0);
    }

    /// Writes what follows a record's header, and moves the cursor past the record. If one value is
    /// wide, all are written so.
    fn write_values(self, code: &mut InstrSeqBuilder, values: &[Operand]) {
        if values.iter().any(|value| value.is_wide) {
            self.write_wide_values(code, values);
            return;
        }
        let mut length = WORD;
        for value in values {
            // memory[cursor + length] = value
            code.local_get(self.cursor).local_get(value.local);
            self.log.store_word(code, length);
            length += WORD;
        }
        self.advance(code, length);
    }

    /// Writes 64-bit values after a record's header, and moves the cursor past them.
    fn write_wide_values(self, code: &mut InstrSeqBuilder, values: &[Operand]) {
        let mut length = WORD;
        for value in values {
            // memory[cursor + length] = value
            code.local_get(self.cursor);
            value.push_as_i64(code);
            let kind = StoreKind::I64 { atomic: false };
            code.store(self.log.memory, kind, word_aligned(length));
            length += 2 * WORD;
        }
        self.advance(code, length);
    }

    fn advance(self, code: &mut InstrSeqBuilder, bytes: u32) {
        // cursor += bytes
        code.local_get(self.cursor)
            .i32_const(bytes as i32)
            .binop(BinaryOp::I32Add)
            .local_set(self.cursor);
    }
}
