//! The tables that Go's runtime keeps about its own functions, which even a stripped module has.
//!
//! Go calls them the `pclntab`. They lie in the module's data, and are read from its [`image`].
//!
//! | Part | What it gives |
//! | --- | --- |
//! | [`header`] | Where the other parts are |
//! | [`record`] | A function's name, its flags, and where its value tables are |
//! | [`value_table`] | A frame size, a file, a line or an inlined call for each block |
//! | [`inline_tree`] | The callee and the place of each call that was inlined into a function |
//! | [`stack_maps`] | The words of a frame that hold pointers |
//! | [`runtime`] | The functions and the structs of the collector |
//!
//! In WebAssembly, a program counter is a function's number in its upper bits, and a *block* of
//! that function in its lower 16. A block is a place where the function can be resumed.
//!
//! The tables may be damaged, so every read is checked and every loop has a limit.

mod header;
mod image;
mod inline_tree;
mod record;
mod runtime;
mod stack_maps;
mod type_names;
mod value_table;

use anyhow::{Context, Result, ensure};

use crate::module::{FunctionIndex, Layout};
use crate::toolchain::interface::TableFrame;
use header::Header;
use image::Image;
use inline_tree::InlineTrees;
use record::FunctionRecord;
pub use runtime::Runtime;
pub use stack_maps::{FrameMaps, PointerMap, StackObject};
pub use value_table::BLOCK_BITS;

/// The number that a program counter has for the first function that the module defines.
pub const FIRST_FUNCTION: u32 = 0x1000;

const BUILD_ID_SECTION: &str = "go:buildid";
const DEEPEST_INLINING: usize = 1000;

/// The names, the lines and the frame sizes of a Go module's functions.
pub struct GoTables {
    image: Image,
    header: Header,
    imported_functions: usize,
    /// None if they could not be found, in which case inlined calls are not seen.
    inline_trees: Option<InlineTrees>,
    /// The address of the runtime's `moduledata`.
    module_data: Option<usize>,
    /// None for a version of Go whose collector cannot be followed.
    pub(super) runtime: Option<Runtime>,
}

/// What a walk up a goroutine's stack needs to know of a function.
pub struct GoFunction {
    /// How many blocks it has.
    pub blocks: u32,
    /// The size of its frame on the goroutine's stack. None where a stack ends.
    pub frame_bytes: Option<u32>,
}

impl GoTables {
    /// None for a module that is not Go's. Fails for one that is, if its tables cannot be used.
    pub fn find(layout: &Layout) -> Result<Option<Self>> {
        let has_build_id = layout.custom_section(BUILD_ID_SECTION).is_some();
        if !has_build_id && !has_runtime_names(layout) {
            return Ok(None);
        }
        let image = Image::new(layout)
            .context("the module's data is too large to search for Go's tables")?;
        let Some(header_address) = Header::locate(&image, layout.defined_functions().len()) else {
            // Without a build id, this may be another language's module that holds a name of Go's.
            ensure!(
                !has_build_id,
                "Go's tables do not match the code; build with Go 1.21 or later, and do not run \
                 wasm-opt"
            );
            return Ok(None);
        };
        let header = Header::read(&image, header_address).context("Go's tables are damaged")?;
        let mut tables = Self {
            module_data: inline_tree::find_module_data(&image, &header),
            image,
            header,
            imported_functions: layout.imported_functions as usize,
            inline_trees: None,
            runtime: None,
        };
        let records = layout
            .defined_functions()
            .filter_map(|function| tables.record(function));
        tables.inline_trees = tables.module_data.and_then(|module_data| {
            InlineTrees::find(&tables.image, &tables.header, module_data, records)
        });
        tables.runtime = Runtime::find(&tables, layout);
        Ok(Some(tables))
    }

    /// The name of a defined function, with the punctuation that the name section lacks.
    pub fn name(&self, function: FunctionIndex) -> Option<&str> {
        self.record(function)?.name()
    }

    pub fn name_of_type_at(&self, descriptor: usize) -> Option<&str> {
        type_names::name_at(&self.image, self.module_data?, descriptor)
    }

    /// The blocks and the frame of a defined function.
    pub fn function(&self, function: FunctionIndex) -> Option<GoFunction> {
        let record = self.record(function)?;
        let frame_bytes = if record.has_caller() {
            record.largest_frame_bytes()
        } else {
            None
        };
        Some(GoFunction {
            blocks: record.block_count(),
            frame_bytes,
        })
    }

    /// The frames at a block of a defined function, innermost first.
    pub fn frames(&self, function: FunctionIndex, mut block: u32) -> Option<Vec<TableFrame<'_>>> {
        let record = self.record(function)?;
        let mut frames = Vec::new();
        while frames.len() < DEEPEST_INLINING
            && let Some(trees) = &self.inline_trees
            && let Some(call) = trees.innermost_call(&record, block)
        {
            let callee = call.callee(&self.image, &self.header)?;
            frames.push(frame_at(callee, &record, block));
            block = call.caller_block(&self.image)?;
        }
        frames.push(frame_at(record.name()?, &record, block));
        Some(frames)
    }

    /// What the memory holds at an address before any code runs.
    pub fn initial_word(&self, address: u64) -> Option<u64> {
        Some(self.image.u64_at(address as usize)? as u64)
    }

    fn record(&self, function: FunctionIndex) -> Option<FunctionRecord<'_>> {
        let position = function.index() - self.imported_functions;
        FunctionRecord::at_position(&self.image, &self.header, position)
    }
}

/// A frame for `function`, which is the record's own function or one that is inlined at `block`.
fn frame_at<'a>(function: &'a str, record: &FunctionRecord<'a>, block: u32) -> TableFrame<'a> {
    TableFrame {
        function,
        file: record.file_at(block).unwrap_or_default(),
        line: record.line_at(block).unwrap_or(0),
    }
}

/// Stripping takes the build id away, but not the names in the runtime's own tables.
fn has_runtime_names(layout: &Layout) -> bool {
    layout
        .data_segments
        .iter()
        .any(|segment| memchr::memmem::find(segment.bytes, b"\0runtime.mallocgc\0").is_some())
}
