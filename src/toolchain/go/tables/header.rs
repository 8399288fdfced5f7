//! The start of Go's tables, which Go calls the `pcHeader`.

use super::image::Image;

/// How a header starts in Go 1.20 and later, for an instruction size of 1 and pointers of 8 bytes.
const MAGIC: &[u8] = b"\xf1\xff\xff\xff\0\0\x01\x08";

// Where the header's fields are. Each but the count is a part's distance from the header.
const FUNCTION_COUNT: usize = 8;
const FUNCTION_NAMES: usize = 32;
const FILE_LISTS: usize = 40;
const FILE_NAMES: usize = 48;
const VALUE_TABLES: usize = 56;
const RECORDS: usize = 64;

/// The addresses of the header and of the parts that follow it, in their order in memory.
pub struct Header {
    pub address: usize,
    pub function_count: usize,
    /// The names of functions, each ended by a zero.
    pub function_names: usize,
    /// For each compilation unit, the offsets of its files' names.
    pub file_lists: usize,
    /// The paths of files, each ended by a zero.
    pub file_names: usize,
    pub value_tables: usize,
    /// An index of the functions' records, and then the records.
    pub records: usize,
}

impl Header {
    /// The address of the first header that counts `function_count` functions.
    pub fn locate(image: &Image, function_count: usize) -> Option<usize> {
        image
            .find_all(MAGIC)
            .find(|&address| image.u64_at(address + FUNCTION_COUNT) == Some(function_count))
    }

    /// None if any part lies outside the image.
    pub fn read(image: &Image, address: usize) -> Option<Self> {
        Some(Self {
            address,
            function_count: image.u64_at(address + FUNCTION_COUNT)?,
            function_names: address_of_part(image, address, FUNCTION_NAMES)?,
            file_lists: address_of_part(image, address, FILE_LISTS)?,
            file_names: address_of_part(image, address, FILE_NAMES)?,
            value_tables: address_of_part(image, address, VALUE_TABLES)?,
            records: address_of_part(image, address, RECORDS)?,
        })
    }
}

fn address_of_part(image: &Image, header: usize, field: usize) -> Option<usize> {
    let distance = image.u64_at(header + field)?;
    let address = header.checked_add(distance)?;
    image.contains(address).then_some(address)
}
