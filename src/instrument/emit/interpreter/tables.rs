//! What the logging of interpreted frames remembers, and how it reads the guest's memory.
//!
//! The tables lie in the far half of the shadow stack's room, which no engine's stack lets it reach.

use walrus::ir::{BinaryOp, LoadKind, MemArg};
use walrus::{GlobalId, InstrSeqBuilder, LocalId, MemoryId, Module, ValType};

use crate::instrument::emit::edit::{add_variable, page_bits};
use crate::instrument::emit::log::{Log, WORD};
use crate::wire::log_memory::{STACK_BYTES, STACK_START};

/// A longer run loses its outer frames.
pub const LONGEST_RUN: u32 = 1300;

/// Two words for each call of the evaluator, by the slot of its run.
const ACTIVATIONS: u32 = STACK_START + STACK_BYTES / 2;
const ACTIVATIONS_BYTES: u32 = 256 << 10;
pub const OUTER_FRAME: u32 = ACTIVATIONS;
pub const THREAD: u32 = ACTIVATIONS + WORD;

/// The address and the version of code that has been defined, by its address.
pub const DEFINED_ADDRESS: u32 = ACTIVATIONS + ACTIVATIONS_BYTES + WORD;
pub const DEFINED_VERSION: u32 = DEFINED_ADDRESS + WORD;
const DEFINED_BYTES: u32 = 512 << 10;

/// A frame is its code, the version of that, and its position.
pub const FRAME_BYTES: u32 = 3 * WORD;
pub const FRAME_FIELDS: [u32; 3] = [0, WORD, 2 * WORD];
const RUN_BYTES: u32 = 16 << 10;

/// The run that is being read, innermost frame first.
pub const FOUND_FRAMES: u32 = DEFINED_ADDRESS + DEFINED_BYTES;

/// The runs as they were last logged: a slot, a length in bytes, and frames, outermost first.
pub const LOGGED_SLOT: u32 = FOUND_FRAMES + RUN_BYTES;
pub const LOGGED_LENGTH: u32 = LOGGED_SLOT + WORD;
pub const LOGGED_FRAMES: u32 = LOGGED_LENGTH + WORD;
const LOGGED_RUNS: u32 = 64;

const _: () = assert!(2 * WORD + LONGEST_RUN * FRAME_BYTES <= RUN_BYTES);
const _: () = assert!(LOGGED_SLOT + LOGGED_RUNS * RUN_BYTES <= STACK_START + STACK_BYTES);

/// Pushes the position of a slot's entry among the activations.
pub fn push_activation(code: &mut InstrSeqBuilder, slot: LocalId) {
    code.local_get(slot).i32_const(ACTIVATIONS_BYTES as i32 - 1);
    code.binop(BinaryOp::I32And);
}

/// Pushes the position of an entry among the defined codes. Other code may have taken it.
pub fn push_defined(code: &mut InstrSeqBuilder, address: LocalId) {
    // Code takes over a hundred bytes, so the lowest bits of its address tell nothing.
    code.local_get(address)
        .i32_const(4)
        .binop(BinaryOp::I32ShrU);
    code.i32_const((DEFINED_BYTES - 2 * WORD) as i32);
    code.binop(BinaryOp::I32And);
}

/// Pushes the position of a slot's entry among the logged runs. Another slot may have taken it.
pub fn push_logged_run(code: &mut InstrSeqBuilder, slot: LocalId) {
    code.local_get(slot)
        .i32_const(((LOGGED_RUNS - 1) * WORD) as i32);
    code.binop(BinaryOp::I32And)
        .i32_const((RUN_BYTES / WORD) as i32);
    code.binop(BinaryOp::I32Mul);
}

/// Reads the guest's memory at addresses that may be garbage, without ever trapping.
#[derive(Clone, Copy)]
pub struct Reader<'a> {
    pub log: &'a Log,
    pub heap: MemoryId,
    page_bits: u32,
    /// The address of the memory's last word.
    pub last_word: GlobalId,
    address: LocalId,
}

impl<'a> Reader<'a> {
    pub fn new(module: &mut Module, log: &'a Log) -> Option<Self> {
        let heap = log.heap(module)?;
        Some(Self {
            log,
            heap: heap.id(),
            page_bits: page_bits(heap),
            last_word: add_variable(module),
            address: module.locals.add(ValType::I32),
        })
    }

    /// It comes before any read, since the memory may have grown.
    pub fn refresh(self, code: &mut InstrSeqBuilder) {
        code.memory_size(self.heap).i32_const(self.page_bits as i32);
        code.binop(BinaryOp::I32Shl).i32_const(WORD as i32);
        code.binop(BinaryOp::I32Sub).global_set(self.last_word);
    }

    /// Replaces an address on the operand stack with the word `offset` bytes after it.
    pub fn load(self, code: &mut InstrSeqBuilder, offset: u32) {
        // heap[min(address + offset, last_word)]
        code.i32_const(offset as i32).binop(BinaryOp::I32Add);
        code.local_tee(self.address).global_get(self.last_word);
        code.local_get(self.address).global_get(self.last_word);
        code.binop(BinaryOp::I32LtU).select(None);
        let unaligned = MemArg {
            align: 1,
            offset: 0,
        };
        code.load(self.heap, LoadKind::I32 { atomic: false }, unaligned);
    }
}
