//! For a module that interprets a program, whose frames lie in linear memory.
//!
//! The rewriter adds the code that walks and logs those frames. A toolchain supplies the steps that
//! know their layout. Each step writes code that pushes an `i32`, and its locals are `i32`s too.

use walrus::{InstrSeqBuilder, LocalId};

use crate::module::FunctionIndex;

/// Replaces an address on the operand stack with the guest's word at an offset from it. It never
/// traps, whatever the address.
pub type LoadWord<'a> = &'a dyn Fn(&mut InstrSeqBuilder, u32);

pub trait Interpreter: Send + Sync {
    /// The function that runs frames. Its first parameter is the state of its thread.
    fn evaluator(&self) -> FunctionIndex;

    /// What the user is to be told of every profile.
    fn notes(&self) -> Vec<String>;

    /// Zero if the thread has no frame.
    fn push_innermost_frame(&self, code: &mut InstrSeqBuilder, load: LoadWord, thread: LocalId);

    fn push_outer_frame(&self, code: &mut InstrSeqBuilder, load: LoadWord, frame: LocalId);

    /// The address of the frame's code, which need not be valid if the frame is hidden.
    fn push_code(&self, code: &mut InstrSeqBuilder, load: LoadWord, frame: LocalId);

    /// Where the frame is in its code.
    fn push_position(&self, code: &mut InstrSeqBuilder, load: LoadWord, frame: FrameLocals);

    /// Whether the frame is one that the program's own tracebacks would leave out.
    fn push_is_hidden(
        &self,
        code: &mut InstrSeqBuilder,
        load: LoadWord,
        frame: FrameLocals,
        position: LocalId,
    );

    /// A number that tells a piece of code from others that have had its address.
    fn push_version(&self, code: &mut InstrSeqBuilder, load: LoadWord, address: LocalId);

    /// Sets the locals to one part of the definition of the code at `address`.
    fn find_part(
        &self,
        code: &mut InstrSeqBuilder,
        load: LoadWord,
        address: LocalId,
        part: Part,
        found: PartLocals,
    );

    /// `table` is the part [`Part::Lines`]. Zero if the position has no line.
    fn line_at(&self, table: &[u8], first_line: u32, position: u32) -> u32;
}

#[derive(Clone, Copy)]
pub struct FrameLocals {
    pub address: LocalId,
    pub code: LocalId,
}

/// In the order in which they are logged.
#[derive(Clone, Copy)]
pub enum Part {
    Name,
    File,
    Lines,
}

#[derive(Clone, Copy)]
pub struct PartLocals {
    pub start: LocalId,
    pub length: LocalId,
    /// The size of a character, or for the lines the first of them.
    pub detail: LocalId,
}

/// Why the frames of an interpreter that a module has cannot be read, as a note for the user.
pub struct Unreadable(pub String);
