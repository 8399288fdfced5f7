//! What Go's tables hold for one function, which Go calls a `_func`.

use super::header::Header;
use super::image::Image;
use super::value_table::ValueTable;

const OFFSET_BYTES: usize = 4;

// The records follow an index, whose entry for each function has the record's offset.
const INDEX_ENTRY_BYTES: usize = 8;
const OFFSET_IN_INDEX_ENTRY: usize = 4;

// Where a record's fields are.
const NAME: usize = 4;
const ARGUMENT_BYTES: usize = 8;
const FRAME_SIZE_TABLE: usize = 16;
const FILE_TABLE: usize = 20;
const LINE_TABLE: usize = 24;
const EXTRA_TABLE_COUNT: usize = 28;
/// Where the files of the function's compilation unit start among the file lists.
const FIRST_FILE: usize = 32;
const FLAGS: usize = 41;
const DATA_COUNT: usize = 43;
/// An offset for each extra value table, and then one for each piece of the function's data.
const EXTRAS: usize = 44;

/// The extra table that gives a position among the function's maps of pointers.
const POINTER_MAP_TABLE: usize = 1;
/// The extra table that gives a position in the tree of inlined calls.
const INLINED_CALL_TABLE: usize = 2;
/// The piece of data that is the tree of inlined calls.
const INLINE_TREE_DATA: usize = 3;
/// The offset of a value table that the function does not have.
const NO_TABLE: usize = 0;
/// The offset of a piece of data that the function does not have.
const NO_DATA: usize = u32::MAX as usize;
/// The flags of a function that is the top of a stack, or that switches to another.
const ENDS_STACK: u8 = 0b11;

/// A function's record, whose fields are read as they are asked for.
pub struct FunctionRecord<'a> {
    image: &'a Image,
    header: &'a Header,
    address: usize,
}

impl<'a> FunctionRecord<'a> {
    /// `position` counts the module's defined functions from zero.
    pub fn at_position(image: &'a Image, header: &'a Header, position: usize) -> Option<Self> {
        let index_entry = header.records + INDEX_ENTRY_BYTES * position;
        let offset = image.u32_at(index_entry + OFFSET_IN_INDEX_ENTRY)?;
        Some(Self {
            image,
            header,
            address: header.records + offset,
        })
    }

    pub fn name(&self) -> Option<&'a str> {
        let offset = self.field(NAME)?;
        self.image.text_at(self.header.function_names + offset)
    }

    /// Whether a stack walk can go on from the function to one that called it.
    pub fn has_caller(&self) -> bool {
        let flags = self.image.byte_at(self.address + FLAGS);
        flags.is_some_and(|flags| flags & ENDS_STACK == 0)
    }

    /// How many blocks the table of lines covers, which is all that the function has.
    pub fn block_count(&self) -> u32 {
        let last_run = self.value_table(LINE_TABLE).and_then(Iterator::last);
        last_run.map_or(0, |run| run.end)
    }

    /// The size of the function's frame once it has been set up.
    pub fn largest_frame_bytes(&self) -> Option<u32> {
        let sizes = self.value_table(FRAME_SIZE_TABLE)?;
        sizes.map(|run| run.value.max(0) as u32).max()
    }

    /// The file of a block's code. For inlined code, it is the innermost callee's.
    pub fn file_at(&self, block: u32) -> Option<&'a str> {
        let file_in_unit = self.value_table(FILE_TABLE)?.value_at(block)?;
        let file = self.field(FIRST_FILE)? + file_in_unit;
        let list_entry = self.header.file_lists + OFFSET_BYTES * file;
        let name_offset = self.image.u32_at(list_entry)?;
        self.image.text_at(self.header.file_names + name_offset)
    }

    /// The line of a block's code. For inlined code, it is the innermost callee's.
    pub fn line_at(&self, block: u32) -> Option<u32> {
        let line = self.value_table(LINE_TABLE)?.value_at(block)?;
        Some(line as u32)
    }

    /// The size of the function's frame at a block.
    pub fn frame_bytes_at(&self, block: u32) -> Option<usize> {
        self.value_table(FRAME_SIZE_TABLE)?.value_at(block)
    }

    pub fn has_arguments(&self) -> bool {
        self.field(ARGUMENT_BYTES)
            .is_some_and(|bytes| bytes as i32 > 0)
    }

    /// Which of the function's maps of pointers hold at a block.
    pub fn pointer_map_at(&self, block: u32) -> Option<usize> {
        if self.field(EXTRA_TABLE_COUNT)? <= POINTER_MAP_TABLE {
            return None;
        }
        self.value_table(EXTRAS + OFFSET_BYTES * POINTER_MAP_TABLE)?
            .value_at(block)
    }

    /// Where one piece of the function's data is, from the start of all functions' data.
    pub fn data_offset(&self, piece: usize) -> Option<usize> {
        let table_count = self.field(EXTRA_TABLE_COUNT)?;
        let data_count = usize::from(self.image.byte_at(self.address + DATA_COUNT)?);
        if data_count <= piece {
            return None;
        }
        let offset = self.field(EXTRAS + OFFSET_BYTES * (table_count + piece))?;
        (offset != NO_DATA).then_some(offset)
    }

    /// As [`Self::data_offset`], for the function's tree of inlined calls.
    pub fn inline_tree_offset(&self) -> Option<usize> {
        let has_table = self.field(EXTRA_TABLE_COUNT)? > INLINED_CALL_TABLE;
        self.data_offset(INLINE_TREE_DATA).filter(|_| has_table)
    }

    /// The position in the function's tree of the innermost call that is inlined at a block. Only
    /// for a function that has a tree.
    pub fn inlined_call_at(&self, block: u32) -> Option<usize> {
        self.value_table(EXTRAS + OFFSET_BYTES * INLINED_CALL_TABLE)?
            .value_at(block)
    }

    /// The value table whose offset is in `field`.
    fn value_table(&self, field: usize) -> Option<ValueTable<'a>> {
        let offset = self.field(field)?;
        if offset == NO_TABLE {
            return None;
        }
        let address = self.header.value_tables + offset;
        Some(ValueTable::new(self.image, address))
    }

    /// Reads a field of four bytes.
    fn field(&self, field: usize) -> Option<usize> {
        self.image.u32_at(self.address + field)
    }
}
