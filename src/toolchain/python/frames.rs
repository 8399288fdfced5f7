//! The steps of a walk along CPython's frames.

use walrus::ir::BinaryOp;
use walrus::{InstrSeqBuilder, LocalId};

use super::line_table;
use super::offsets::Offsets;
use crate::module::FunctionIndex;
use crate::toolchain::interface::{FrameLocals, Interpreter, LoadWord, Part, PartLocals};

/// A frame's reference to its code may have a tag in its lowest bits.
const WITHOUT_TAG: i32 = !3;

// A frame's owner is one byte.
const OWNER_MASK: i32 = 0xff;
const OWNED_BY_GENERATOR: i32 = 1;
/// From here on, the frame only marks a call of the evaluator.
const OWNED_BY_INTERPRETER: i32 = 3;

// The bits of a string's state.
const CHARACTER_BYTES_SHIFT: i32 = 2;
const CHARACTER_BYTES_MASK: i32 = 7;
const IS_ASCII: i32 = 1 << 6;
/// Any other string has a pointer to its UTF-8, and the length of that, before its characters.
const UTF8_FIELDS_BYTES: i32 = 8;

const PYMALLOC_NOTE: &str = "this CPython has pymalloc, which hides objects of up to 512 bytes in large \
                             arenas unless the guest runs with PYTHONMALLOC=malloc";

pub struct CPython {
    pub evaluator: FunctionIndex,
    pub offsets: Offsets,
    pub has_pymalloc: bool,
}

impl Interpreter for CPython {
    fn evaluator(&self) -> FunctionIndex {
        self.evaluator
    }

    fn notes(&self) -> Vec<String> {
        Vec::from_iter(self.has_pymalloc.then(|| PYMALLOC_NOTE.to_owned()))
    }

    fn push_innermost_frame(&self, code: &mut InstrSeqBuilder, load: LoadWord, thread: LocalId) {
        load(code.local_get(thread), self.offsets.innermost_frame);
    }

    fn push_outer_frame(&self, code: &mut InstrSeqBuilder, load: LoadWord, frame: LocalId) {
        load(code.local_get(frame), self.offsets.frame.outer);
    }

    fn push_code(&self, code: &mut InstrSeqBuilder, load: LoadWord, frame: LocalId) {
        load(code.local_get(frame), self.offsets.frame.code);
        code.i32_const(WITHOUT_TAG).binop(BinaryOp::I32And);
    }

    fn push_position(&self, code: &mut InstrSeqBuilder, load: LoadWord, frame: FrameLocals) {
        // frame.instruction - code.instructions
        load(
            code.local_get(frame.address),
            self.offsets.frame.instruction,
        );
        code.local_get(frame.code).binop(BinaryOp::I32Sub);
        code.i32_const(self.offsets.code.instructions as i32);
        code.binop(BinaryOp::I32Sub);
    }

    /// A function that is still being set up is hidden too. So the cells of a closure and the object
    /// of a generator count for the line that calls it, as they do for `tracemalloc`.
    fn push_is_hidden(
        &self,
        code: &mut InstrSeqBuilder,
        load: LoadWord,
        frame: FrameLocals,
        position: LocalId,
    ) {
        let push_owner = |code: &mut InstrSeqBuilder| {
            load(code.local_get(frame.address), self.offsets.frame.owner);
            code.i32_const(OWNER_MASK).binop(BinaryOp::I32And);
        };
        // position < code.first_traceable * 2 && owner != GENERATOR
        code.local_get(position);
        load(
            code.local_get(frame.code),
            self.offsets.code.first_traceable,
        );
        code.i32_const(1).binop(BinaryOp::I32Shl);
        code.binop(BinaryOp::I32LtS);
        push_owner(code);
        code.i32_const(OWNED_BY_GENERATOR).binop(BinaryOp::I32Ne);
        code.binop(BinaryOp::I32And);
        // || owner >= INTERPRETER
        push_owner(code);
        code.i32_const(OWNED_BY_INTERPRETER).binop(BinaryOp::I32GeU);
        code.binop(BinaryOp::I32Or);
    }

    fn push_version(&self, code: &mut InstrSeqBuilder, load: LoadWord, address: LocalId) {
        load(code.local_get(address), self.offsets.code.version);
    }

    fn find_part(
        &self,
        code: &mut InstrSeqBuilder,
        load: LoadWord,
        address: LocalId,
        part: Part,
        found: PartLocals,
    ) {
        let fields = &self.offsets.code;
        let field = match part {
            Part::Name => fields.qualified_name,
            Part::File => fields.file,
            Part::Lines => fields.line_table,
        };
        load(code.local_get(address), field);
        code.local_set(found.start);
        match part {
            Part::Name | Part::File => self.find_characters(code, load, found),
            Part::Lines => {
                load(code.local_get(address), fields.first_line);
                code.local_set(found.detail);
                self.find_bytes(code, load, found);
            }
        }
    }

    fn line_at(&self, table: &[u8], first_line: u32, position: u32) -> u32 {
        line_table::line_at(table, first_line, position)
    }
}

/// In both, `found.start` has the object at first.
impl CPython {
    fn find_characters(&self, code: &mut InstrSeqBuilder, load: LoadWord, found: PartLocals) {
        let text = &self.offsets.text;
        // detail = state >> SHIFT & MASK
        load(code.local_get(found.start), text.state);
        code.i32_const(CHARACTER_BYTES_SHIFT)
            .binop(BinaryOp::I32ShrU);
        code.i32_const(CHARACTER_BYTES_MASK).binop(BinaryOp::I32And);
        code.local_tee(found.detail);
        // length = detail * object.length
        load(code.local_get(found.start), text.length);
        code.binop(BinaryOp::I32Mul).local_set(found.length);
        // start += state & IS_ASCII ? ascii_content : ascii_content + UTF8_FIELDS_BYTES
        code.local_get(found.start);
        code.i32_const(text.ascii_content as i32);
        code.i32_const(text.ascii_content as i32 + UTF8_FIELDS_BYTES);
        load(code.local_get(found.start), text.state);
        code.i32_const(IS_ASCII)
            .binop(BinaryOp::I32And)
            .select(None);
        code.binop(BinaryOp::I32Add).local_set(found.start);
    }

    fn find_bytes(&self, code: &mut InstrSeqBuilder, load: LoadWord, found: PartLocals) {
        load(code.local_get(found.start), self.offsets.bytes_length);
        code.local_set(found.length).local_get(found.start);
        code.i32_const(self.offsets.bytes_content as i32);
        code.binop(BinaryOp::I32Add).local_set(found.start);
    }
}
