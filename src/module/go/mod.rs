//! The tables that Go's runtime keeps about its own functions, which even a stripped module has.
//!
//! A program counter is a function's number in its upper bits and a block of that function in its lower 16.

mod image;

use std::ops::Range;

use anyhow::{Context, Result, ensure};

use super::Layout;
use image::Image;

/// The header of Go 1.20 and later, for an instruction size of 1 and pointers of 8 bytes.
const MAGIC: &[u8] = b"\xf1\xff\xff\xff\0\0\x01\x08";
const BUILD_ID_SECTION: &str = "go:buildid";
/// The number of the first function.
pub const FIRST_FUNCTION: u32 = 0x1000;
pub const BLOCK_BITS: u32 = 16;

// Where things are in a function's record, which ends in one word for each of its tables.
const NAME: usize = 4;
const FRAME_SIZES: usize = 16;
const FILES: usize = 20;
const LINES: usize = 24;
const TABLE_COUNT: usize = 28;
const FIRST_FILE: usize = 32;
const FLAGS: usize = 41;
const DATA_COUNT: usize = 43;
const TABLES: usize = 44;
const INLINE_INDEX_TABLE: usize = 2;
const INLINE_TREE_DATA: usize = 3;
const INLINED_CALL_BYTES: usize = 16;
/// The flags of a function that is the top of a stack, or that switches to another.
const ENDS_STACK: u8 = 0b11;
/// The words of the runtime's module record in which versions of Go keep the base of the functions' data.
const DATA_BASE_WORDS: Range<usize> = 40..45;
const DEEPEST_INLINING: usize = 1000;

pub struct GoTables {
    image: Image,
    names: usize,
    file_lists: usize,
    files: usize,
    tables: usize,
    records: usize,
    functions: u32,
    data_base: Option<usize>,
}

/// What a walk up a goroutine's stack needs to know of a function.
pub struct GoFunction {
    pub blocks: u32,
    /// None where a stack ends.
    pub frame_bytes: Option<u32>,
}

pub struct GoFrame<'a> {
    pub function: &'a str,
    pub file: &'a str,
    pub line: u32,
}

impl GoTables {
    /// None for a module that is not Go's.
    pub fn find(layout: &Layout) -> Result<Option<Self>> {
        // Stripping takes the section away, but not the runtime's own names.
        let has_runtime = |(_, data): &(Option<u64>, &[u8])| {
            memchr::memmem::find(data, b"\0runtime.mallocgc\0").is_some()
        };
        let is_marked = layout.custom_section(BUILD_ID_SECTION).is_some();
        if !is_marked && !layout.data_segments.iter().any(has_runtime) {
            return Ok(None);
        }
        let image = Image::new(layout)
            .context("the module's data is too large to search for Go's tables")?;
        let functions = layout.defined_functions().len() as u32;
        let header = image
            .find_all(MAGIC)
            .find(|&header| image.long(header + 8) == Some(functions as usize));
        let Some(header) = header else {
            ensure!(
                !is_marked,
                "Go's tables do not match the code; build with Go 1.21 or later, and do not run wasm-opt"
            );
            return Ok(None);
        };
        let part = |word: usize| {
            image
                .long(header + 8 * word)
                .and_then(|offset| offset.checked_add(header))
                .filter(|&at| at < image.len())
        };
        let [names, file_lists, files, tables, records] =
            [4, 5, 6, 7, 8].map(|word| part(word).context("Go's tables are damaged"));
        let mut go = Self {
            names: names?,
            file_lists: file_lists?,
            files: files?,
            tables: tables?,
            records: records?,
            functions,
            data_base: None,
            image,
        };
        go.data_base = go.find_data_base(header);
        Ok(Some(go))
    }

    /// The module record starts with the addresses of the header and of the names.
    fn find_data_base(&self, header: usize) -> Option<usize> {
        let start = [header, self.names].map(|address| (address as u64).to_le_bytes());
        let record = self.image.find_all(start.as_flattened()).next()?;
        let trees: Vec<_> = (0..self.functions)
            .filter_map(|function| self.inline_tree_offset(self.record(function)?))
            .take(16)
            .collect();
        DATA_BASE_WORDS
            .filter_map(|word| self.image.long(record + 8 * word))
            .filter(|&base| base < self.image.len())
            .find(|base| {
                let names_a_function = |tree: &usize| {
                    let name = self
                        .image
                        .word(base + tree + 4)
                        .map(|offset| self.names + offset)
                        .filter(|&name| name > self.names);
                    name.is_some_and(|name| {
                        name < self.file_lists && self.image.byte(name - 1) == Some(0)
                    })
                };
                trees.iter().all(names_a_function)
            })
    }

    /// `function` counts the module's defined functions from zero, here and below.
    fn record(&self, function: u32) -> Option<usize> {
        Some(self.records + self.image.word(self.records + 8 * function as usize + 4)?)
    }

    pub fn name(&self, function: u32) -> Option<&str> {
        self.image
            .text(self.names + self.image.word(self.record(function)? + NAME)?)
    }

    pub fn function(&self, function: u32) -> Option<GoFunction> {
        let record = self.record(function)?;
        let frame_bytes = self
            .runs(record + FRAME_SIZES)
            .map(|(_, size)| size.max(0) as u32)
            .max();
        let blocks = self.runs(record + LINES).last().map_or(0, |(end, _)| end);
        Some(GoFunction {
            blocks,
            frame_bytes: frame_bytes.filter(|_| {
                self.image
                    .byte(record + FLAGS)
                    .is_some_and(|flags| flags & ENDS_STACK == 0)
            }),
        })
    }

    /// The table whose offset is stored at `field`: each run of blocks, as its end and its value.
    fn runs(&self, field: usize) -> impl Iterator<Item = (u32, i32)> {
        let mut position = self
            .image
            .word(field)
            .filter(|&offset| offset != 0)
            .map(|offset| self.tables + offset);
        let (mut end, mut value) = (0u32, -1i32);
        std::iter::from_fn(move || {
            let position = position.as_mut()?;
            let change = self
                .image
                .varint(position)
                .filter(|&change| change != 0 || end == 0)?;
            value = value.wrapping_add((change >> 1) as i32 ^ -((change & 1) as i32));
            end = end
                .checked_add(self.image.varint(position)?)
                .filter(|&end| end <= 1 << BLOCK_BITS)?;
            Some((end, value))
        })
        .take(1 << BLOCK_BITS)
    }

    fn value_at(&self, field: usize, block: u32) -> Option<usize> {
        self.runs(field)
            .find(|&(end, _)| block < end)
            .and_then(|(_, value)| value.try_into().ok())
    }

    fn inline_tree_offset(&self, record: usize) -> Option<usize> {
        let tables = self
            .image
            .word(record + TABLE_COUNT)
            .filter(|&tables| tables > INLINE_INDEX_TABLE)?;
        self.image
            .byte(record + DATA_COUNT)
            .filter(|&count| usize::from(count) > INLINE_TREE_DATA)?;
        self.image
            .word(record + TABLES + 4 * (tables + INLINE_TREE_DATA))
            .filter(|&offset| offset != u32::MAX as usize)
    }

    /// The frames at a block, innermost first.
    pub fn frames(&self, function: u32, mut block: u32) -> Option<Vec<GoFrame<'_>>> {
        let record = self.record(function)?;
        let frame = |function, block| {
            let file = self.value_at(record + FILES, block).and_then(|file| {
                let listed = self.file_lists + 4 * (self.image.word(record + FIRST_FILE)? + file);
                self.image.text(self.files + self.image.word(listed)?)
            });
            GoFrame {
                function,
                file: file.unwrap_or_default(),
                line: self.value_at(record + LINES, block).unwrap_or(0) as u32,
            }
        };
        let tree = self
            .data_base
            .zip(self.inline_tree_offset(record))
            .map(|(base, offset)| base + offset);
        let mut frames = Vec::new();
        while let Some(tree) = tree.filter(|_| frames.len() < DEEPEST_INLINING)
            && let Some(index) = self.value_at(record + TABLES + 4 * INLINE_INDEX_TABLE, block)
        {
            let call = tree + index * INLINED_CALL_BYTES;
            frames.push(frame(
                self.image.text(self.names + self.image.word(call + 4)?)?,
                block,
            ));
            block = self.image.word(call + 8)? as u32;
        }
        frames.push(frame(self.name(function)?, block));
        Some(frames)
    }
}
