//! The tables that Go's runtime keeps about its own functions, which even a stripped module has.
//!
//! Go calls them the `pclntab`. A header says where its parts are, and one part has a record for
//! each function. A record points to *value tables*, which give a frame size, a file, a line or an
//! inlined call for each program counter.
//!
//! In WebAssembly, a program counter is a function's number in its upper bits, and a *block* of
//! that function in its lower 16. A block is a place where the function can be resumed.

use std::ops::Range;

use anyhow::{Context, Result, ensure};

use super::image::Image;
use crate::module::{FunctionIndex, Layout};
use crate::toolchain::interface::TableFrame;

/// The number that a program counter has for the first function that the module defines.
pub const FIRST_FUNCTION: u32 = 0x1000;
pub const BLOCK_BITS: u32 = 16;

const BUILD_ID_SECTION: &str = "go:buildid";
const WORD_BYTES: usize = 4;
const POINTER_BYTES: usize = 8;
const DEEPEST_INLINING: usize = 1000;

/// Where things are in the header. Each part is given by its distance from the header.
mod header {
    /// The start in Go 1.20 and later, for an instruction size of 1 and pointers of 8 bytes.
    pub const MAGIC: &[u8] = b"\xf1\xff\xff\xff\0\0\x01\x08";
    pub const FUNCTION_COUNT: usize = 8;
    pub const NAMES: usize = 32;
    pub const FILE_LISTS: usize = 40;
    pub const FILE_NAMES: usize = 48;
    pub const VALUE_TABLES: usize = 56;
    pub const RECORDS: usize = 64;
}

/// Where things are in a function's record.
mod record {
    /// The records follow an index, whose entry for each function has the record's offset.
    pub const INDEX_ENTRY_BYTES: usize = 8;
    pub const OFFSET_IN_INDEX_ENTRY: usize = 4;

    pub const NAME: usize = 4;
    pub const FRAME_SIZES: usize = 16;
    pub const FILES: usize = 20;
    pub const LINES: usize = 24;
    pub const EXTRA_TABLE_COUNT: usize = 28;
    pub const FIRST_FILE: usize = 32;
    pub const FLAGS: usize = 41;
    pub const DATA_COUNT: usize = 43;
    /// A word for each extra value table, and then one for each piece of the function's data.
    pub const EXTRAS: usize = 44;

    /// The extra table that gives a position in the tree of inlined calls.
    pub const INLINED_CALL_TABLE: usize = 2;
    /// The piece of data that is the tree of inlined calls.
    pub const INLINE_TREE_DATA: usize = 3;
    /// Stands for a piece of data that the function does not have.
    pub const NO_DATA: usize = u32::MAX as usize;
    /// The flags of a function that is the top of a stack, or that switches to another.
    pub const ENDS_STACK: u8 = 0b11;
}

/// Where things are in an entry of the tree of inlined calls.
mod inlined_call {
    pub const BYTES: usize = 16;
    pub const NAME: usize = 4;
    /// A block whose file and line are those of the call.
    pub const CALLER_BLOCK: usize = 8;
}

/// The fields of the runtime's `moduledata` in which versions of Go keep the base address of the
/// functions' data.
const DATA_BASE_FIELDS: Range<usize> = 40..45;
/// How many trees of inlined calls a guess at the base address is tried on.
const TREES_TO_CHECK: usize = 16;

pub struct GoTables {
    image: Image,
    imported_functions: usize,
    // The address of each part.
    names: usize,
    file_lists: usize,
    file_names: usize,
    value_tables: usize,
    records: usize,
    /// What the offsets of functions' data count from. Without it, inlined calls are not seen.
    data_base: Option<usize>,
}

/// What a walk up a goroutine's stack needs to know of a function.
pub struct GoFunction {
    pub blocks: u32,
    /// None where a stack ends.
    pub frame_bytes: Option<u32>,
}

/// Neighbouring blocks that have one value in a value table.
#[derive(Clone, Copy)]
struct Run {
    /// The block after the last of them.
    end: u32,
    value: i32,
}

impl GoTables {
    /// None for a module that is not Go's.
    pub fn find(layout: &Layout) -> Result<Option<Self>> {
        let has_build_id = layout.custom_section(BUILD_ID_SECTION).is_some();
        if !has_build_id && !has_runtime_names(layout) {
            return Ok(None);
        }
        let image = Image::new(layout)
            .context("the module's data is too large to search for Go's tables")?;
        let Some(header) = find_header(&image, layout) else {
            ensure!(
                !has_build_id,
                "Go's tables do not match the code; build with Go 1.21 or later, and do not run \
                 wasm-opt"
            );
            return Ok(None);
        };
        let part = |field: usize| {
            image
                .long(header + field)
                .and_then(|distance| distance.checked_add(header))
                .filter(|&address| image.contains(address))
                .context("Go's tables are damaged")
        };
        let mut tables = Self {
            imported_functions: layout.imported_functions as usize,
            names: part(header::NAMES)?,
            file_lists: part(header::FILE_LISTS)?,
            file_names: part(header::FILE_NAMES)?,
            value_tables: part(header::VALUE_TABLES)?,
            records: part(header::RECORDS)?,
            data_base: None,
            image,
        };
        tables.data_base = tables.find_data_base(header, layout);
        Ok(Some(tables))
    }

    pub fn name(&self, function: FunctionIndex) -> Option<&str> {
        self.name_at(self.record(function)? + record::NAME)
    }

    pub fn function(&self, function: FunctionIndex) -> Option<GoFunction> {
        let record = self.record(function)?;
        let last_line = self.runs(record + record::LINES).last();
        let largest_frame = self
            .runs(record + record::FRAME_SIZES)
            .map(|run| run.value.max(0) as u32)
            .max();
        let flags = self.image.byte(record + record::FLAGS);
        let has_caller = flags.is_some_and(|flags| flags & record::ENDS_STACK == 0);
        Some(GoFunction {
            blocks: last_line.map_or(0, |run| run.end),
            frame_bytes: if has_caller { largest_frame } else { None },
        })
    }

    /// The frames at a block, innermost first.
    pub fn frames(&self, function: FunctionIndex, mut block: u32) -> Option<Vec<TableFrame<'_>>> {
        let record = self.record(function)?;
        let mut frames = Vec::new();
        while frames.len() < DEEPEST_INLINING
            && let Some(call) = self.inlined_call_at(record, block)
        {
            let callee = self.name_at(call + inlined_call::NAME)?;
            frames.push(self.frame(callee, record, block));
            block = self.image.word(call + inlined_call::CALLER_BLOCK)? as u32;
        }
        frames.push(self.frame(self.name(function)?, record, block));
        Some(frames)
    }

    fn frame<'a>(&'a self, function: &'a str, record: usize, block: u32) -> TableFrame<'a> {
        TableFrame {
            function,
            file: self.file_at(record, block).unwrap_or_default(),
            line: self.value_at(record + record::LINES, block).unwrap_or(0) as u32,
        }
    }

    fn file_at(&self, record: usize, block: u32) -> Option<&str> {
        let first_file = self.image.word(record + record::FIRST_FILE)?;
        let file = first_file + self.value_at(record + record::FILES, block)?;
        let name_offset = self.image.word(self.file_lists + WORD_BYTES * file)?;
        self.image.text(self.file_names + name_offset)
    }

    /// The address of a function's record.
    fn record(&self, function: FunctionIndex) -> Option<usize> {
        let position = function.index() - self.imported_functions;
        let entry = self.records + record::INDEX_ENTRY_BYTES * position;
        Some(self.records + self.image.word(entry + record::OFFSET_IN_INDEX_ENTRY)?)
    }

    /// The name whose offset is stored at the address `field`.
    fn name_at(&self, field: usize) -> Option<&str> {
        self.image.text(self.names + self.image.word(field)?)
    }

    /// The runs of the value table whose offset is stored at the address `field`.
    fn runs(&self, field: usize) -> impl Iterator<Item = Run> {
        let offset = self.image.word(field).filter(|&offset| offset != 0);
        let mut position = offset.map(|offset| self.value_tables + offset);
        let mut run = Run { end: 0, value: -1 };
        std::iter::from_fn(move || {
            run = self.next_run(position.as_mut()?, run)?;
            Some(run)
        })
        .take(1 << BLOCK_BITS)
    }

    /// A run is stored as the change in value, with its sign in the lowest bit, and then as its
    /// length. A change of zero ends the table, unless it comes first.
    fn next_run(&self, position: &mut usize, last: Run) -> Option<Run> {
        let stored = self.image.varint(position)?;
        if stored == 0 && last.end != 0 {
            return None;
        }
        let change = (stored >> 1) as i32 ^ -((stored & 1) as i32);
        let end = last.end.checked_add(self.image.varint(position)?)?;
        (end <= 1 << BLOCK_BITS).then_some(Run {
            end,
            value: last.value.wrapping_add(change),
        })
    }

    /// None for a negative value too, which is how a table says that it has none.
    fn value_at(&self, field: usize, block: u32) -> Option<usize> {
        let run = self.runs(field).find(|run| block < run.end)?;
        run.value.try_into().ok()
    }

    /// The address of the entry for the innermost call that is inlined at a block.
    fn inlined_call_at(&self, record: usize, block: u32) -> Option<usize> {
        let tree = self.data_base? + self.inline_tree_offset(record)?;
        let field = record + record::EXTRAS + WORD_BYTES * record::INLINED_CALL_TABLE;
        Some(tree + self.value_at(field, block)? * inlined_call::BYTES)
    }

    fn inline_tree_offset(&self, record: usize) -> Option<usize> {
        let table_count = self.image.word(record + record::EXTRA_TABLE_COUNT)?;
        let data_count = usize::from(self.image.byte(record + record::DATA_COUNT)?);
        if table_count <= record::INLINED_CALL_TABLE || data_count <= record::INLINE_TREE_DATA {
            return None;
        }
        let field = record + record::EXTRAS + WORD_BYTES * (table_count + record::INLINE_TREE_DATA);
        self.image
            .word(field)
            .filter(|&offset| offset != record::NO_DATA)
    }

    /// `moduledata` starts with the addresses of the header and of the names. Of its fields that
    /// may be the base, the right one makes each tree of inlined calls start with a name.
    fn find_data_base(&self, header: usize, layout: &Layout) -> Option<usize> {
        let start = [header, self.names].map(|address| (address as u64).to_le_bytes());
        let module_data = self.image.find_all(start.as_flattened()).next()?;
        let tree_offsets: Vec<_> = layout
            .defined_functions()
            .filter_map(|function| self.inline_tree_offset(self.record(function)?))
            .take(TREES_TO_CHECK)
            .collect();
        DATA_BASE_FIELDS
            .filter_map(|field| self.image.long(module_data + POINTER_BYTES * field))
            .filter(|&base| self.image.contains(base))
            .find(|base| {
                tree_offsets
                    .iter()
                    .all(|tree| self.points_to_name(base + tree + inlined_call::NAME))
            })
    }

    /// Whether the word at the address `field` is the offset of a name other than the first.
    fn points_to_name(&self, field: usize) -> bool {
        let Some(offset) = self.image.word(field) else {
            return false;
        };
        let name = self.names + offset;
        offset > 0 && name < self.file_lists && self.image.byte(name - 1) == Some(0)
    }
}

/// Stripping takes the build id away, but not the names in the runtime's own tables.
fn has_runtime_names(layout: &Layout) -> bool {
    layout
        .data_segments
        .iter()
        .any(|(_, data)| memchr::memmem::find(data, b"\0runtime.mallocgc\0").is_some())
}

/// The address of a header that counts as many functions as the module defines.
fn find_header(image: &Image, layout: &Layout) -> Option<usize> {
    let function_count = layout.defined_functions().len();
    image
        .find_all(header::MAGIC)
        .find(|&header| image.long(header + header::FUNCTION_COUNT) == Some(function_count))
}
