//! Which words of a frame hold pointers that the function will still use.
//!
//! ```text
//! stack pointer                 frame's end
//! | ... | locals, as mapped     | return address | arguments, as mapped
//! ```
//!
//! A variable whose address is taken is in neither map. It is a *stack object*, and counts only if a
//! pointer leads to it.

use super::record::FunctionRecord;
use super::{BLOCK_BITS, FIRST_FUNCTION, GoTables};
use crate::module::FunctionIndex;

// The pieces of a function's data.
const ARGUMENT_MAPS: usize = 0;
const LOCAL_MAPS: usize = 1;
const STACK_OBJECTS: usize = 2;

/// A list of maps starts with their number and the number of words that each covers.
const MAPS_HEAD_BYTES: usize = 8;
/// A list of stack objects starts with their number.
const OBJECTS_HEAD_BYTES: usize = 8;
const OBJECT_BYTES: usize = 16;
const MOST_OBJECTS: usize = 1 << 16;
const WORD_BYTES: u64 = 8;

/// A bit for each of some words, which is set for a pointer.
#[derive(Clone, Copy)]
pub struct PointerMap {
    pub words: u64,
    /// None if any word may be a pointer.
    pub bits: Option<u64>,
}

impl PointerMap {
    pub fn of_unknown_words(bytes: u64) -> Self {
        Self {
            words: bytes / WORD_BYTES,
            bits: None,
        }
    }
}

pub struct FrameMaps<'a> {
    /// The function, and then those that are inlined into it at the call.
    pub functions: Vec<&'a str>,
    pub frame_bytes: u64,
    pub has_caller: bool,
    pub locals: PointerMap,
    pub arguments: PointerMap,
    pub objects: Vec<StackObject>,
}

pub struct StackObject {
    /// From the frame's end if it is negative, and else from the first argument.
    pub offset: i32,
    pub size: u64,
    pub pointers: PointerMap,
}

impl GoTables {
    /// `program_counter` is where the frame's function will go on.
    pub fn frame_maps(&self, program_counter: u64) -> Option<FrameMaps<'_>> {
        let position = u32::try_from(program_counter >> BLOCK_BITS).ok()?;
        let position = position.checked_sub(FIRST_FUNCTION)? as usize;
        if position >= self.header.function_count {
            return None;
        }
        let record = FunctionRecord::at_position(&self.image, &self.header, position)?;
        let block = program_counter as u32 % (1 << BLOCK_BITS);
        let frame_bytes = record.frame_bytes_at(block)? as u64;
        // The call is in the block before the one that it returns to.
        let map_at_call = block
            .checked_sub(1)
            .and_then(|it| record.pointer_map_at(it));
        let map = |piece| self.pointer_map(&record, piece, map_at_call.unwrap_or(0));
        let unknown = PointerMap::of_unknown_words;
        let locals = map(LOCAL_MAPS).filter(|map| map.words * WORD_BYTES <= frame_bytes);
        let arguments = map(ARGUMENT_MAPS).filter(|_| record.has_arguments());
        let function = FunctionIndex::from_index(self.imported_functions + position);
        let frames = self.frames(function, block.saturating_sub(1))?;
        Some(FrameMaps {
            functions: frames.iter().rev().map(|frame| frame.function).collect(),
            frame_bytes,
            has_caller: record.has_caller(),
            locals: locals.unwrap_or(unknown(frame_bytes)),
            arguments: arguments.unwrap_or(unknown(0)),
            objects: self.stack_objects(&record).unwrap_or_default(),
        })
    }

    fn data_of(&self, record: &FunctionRecord, piece: usize) -> Option<usize> {
        Some(self.inline_trees.as_ref()?.base + record.data_offset(piece)?)
    }

    fn pointer_map(
        &self,
        record: &FunctionRecord,
        piece: usize,
        position: usize,
    ) -> Option<PointerMap> {
        let list = self.data_of(record, piece)?;
        let (count, words) = (self.image.u32_at(list)?, self.image.u32_at(list + 4)?);
        let bits = list + MAPS_HEAD_BYTES + position * words.div_ceil(8);
        (position < count || words == 0).then_some(PointerMap {
            words: words as u64,
            bits: Some(bits as u64),
        })
    }

    fn stack_objects(&self, record: &FunctionRecord) -> Option<Vec<StackObject>> {
        let list = self.data_of(record, STACK_OBJECTS)?;
        let read_only_data = self.runtime.as_ref()?.read_only_data;
        let mut objects = Vec::new();
        for position in 0..self.image.u64_at(list)?.min(MOST_OBJECTS) {
            let entry = list + OBJECTS_HEAD_BYTES + position * OBJECT_BYTES;
            let [offset, size, pointer_bytes, bits] =
                [0, 4, 8, 12].map(|field| self.image.u32_at(entry + field));
            // Before Go 1.24, a negative length meant a program that makes the bits.
            let pointer_bytes = pointer_bytes? as i32;
            let bits = read_only_data.saturating_add(bits?) as u64;
            objects.push(StackObject {
                offset: offset? as i32,
                size: size? as u64,
                pointers: PointerMap {
                    words: u64::from(pointer_bytes.unsigned_abs()) / WORD_BYTES,
                    bits: (pointer_bytes >= 0).then_some(bits),
                },
            });
        }
        Some(objects)
    }
}
