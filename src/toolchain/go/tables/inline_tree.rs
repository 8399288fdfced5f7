//! The calls that Go's compiler has inlined into each function.
//!
//! A function's tree is an array with an entry for each inlined call. An entry names the callee,
//! and gives a block that stands for the call itself. If that block is inlined code too, it leads
//! to the next entry out.
//!
//! A record gives its tree as an offset from a base address that the header lacks. The runtime's
//! `moduledata` has it, in a field that differs between versions of Go. So each possible field is
//! tried, and the right one is that which makes every sampled tree start with a name.

use std::ops::Range;

use super::header::Header;
use super::image::Image;
use super::record::FunctionRecord;

const ENTRY_BYTES: usize = 16;
// Where an entry's fields are.
const CALLEE_NAME: usize = 4;
const CALLER_BLOCK: usize = 8;

/// The size of each field of `moduledata`.
const POINTER_BYTES: usize = 8;
/// The fields of `moduledata` in which some version of Go keeps the base address.
const BASE_FIELDS: Range<usize> = 40..45;
/// How many trees a guess at the base address is tried on.
const TREES_TO_CHECK: usize = 16;

/// Where the trees of all functions are.
pub struct InlineTrees {
    /// The address that the offsets of all functions' data count from.
    pub base: usize,
}

/// An entry of a tree.
pub struct InlinedCall {
    address: usize,
}

impl InlineTrees {
    /// Works out the base address, from the first of `records` that have trees.
    pub fn find<'a>(
        image: &Image,
        header: &Header,
        module_data: usize,
        records: impl Iterator<Item = FunctionRecord<'a>>,
    ) -> Option<Self> {
        let tree_offsets: Vec<_> = records
            .filter_map(|record| record.inline_tree_offset())
            .take(TREES_TO_CHECK)
            .collect();
        for field in BASE_FIELDS {
            if let Some(base) = image.u64_at(module_data + POINTER_BYTES * field)
                && image.contains(base)
                && tree_offsets
                    .iter()
                    .all(|offset| starts_with_name(image, header, base + offset))
            {
                return Some(Self { base });
            }
        }
        None
    }

    /// The innermost call that is inlined at a block of the record's function.
    pub fn innermost_call(&self, record: &FunctionRecord, block: u32) -> Option<InlinedCall> {
        let tree = self.base + record.inline_tree_offset()?;
        let position = record.inlined_call_at(block)?;
        Some(InlinedCall {
            address: tree + ENTRY_BYTES * position,
        })
    }
}

impl InlinedCall {
    /// The name of the function that was inlined.
    pub fn callee<'a>(&self, image: &'a Image, header: &Header) -> Option<&'a str> {
        let offset = image.u32_at(self.address + CALLEE_NAME)?;
        image.text_at(header.function_names + offset)
    }

    /// A block whose file and line are those of the call.
    pub fn caller_block(&self, image: &Image) -> Option<u32> {
        let block = image.u32_at(self.address + CALLER_BLOCK)?;
        Some(block as u32)
    }
}

/// `moduledata` starts with the addresses of the header and of the functions' names.
pub fn find_module_data(image: &Image, header: &Header) -> Option<usize> {
    let first_fields = [
        (header.address as u64).to_le_bytes(),
        (header.function_names as u64).to_le_bytes(),
    ];
    image.find_all(first_fields.as_flattened()).next()
}

/// Whether the first entry of the supposed tree at `address` points to the start of a name. The
/// first name does not count, since any run of zeros would point to it.
fn starts_with_name(image: &Image, header: &Header, address: usize) -> bool {
    let Some(offset) = image.u32_at(address + CALLEE_NAME) else {
        return false;
    };
    let name = header.function_names + offset;
    let end_of_names = header.file_lists;
    offset > 0 && name < end_of_names && image.byte_at(name - 1) == Some(0)
}
