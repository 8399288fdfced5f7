//! The names of Go's types, from the descriptors that the allocator is passed.

use super::image::Image;

/// Where `moduledata` has the address that the offsets of names count from.
pub const TYPES_FIELD: usize = 37 * 8;
// Where a descriptor's fields are.
const FLAGS: usize = 20;
pub const NAME_OFFSET: usize = 40;
/// The flag of a type that shares the name of the pointer to it.
const HAS_EXTRA_STAR: u8 = 1 << 1;

/// Gives nothing for a type that was made while the program ran.
pub fn name_at(image: &Image, module_data: usize, descriptor: usize) -> Option<&str> {
    let types = image.u64_at(module_data + TYPES_FIELD)?;
    if descriptor < types {
        return None;
    }
    // A byte of flags comes first, and then the length.
    let mut address = types + image.u32_at(descriptor + NAME_OFFSET)? + 1;
    let length = image.read_varint(&mut address)?;
    let name = image.text_in(address..address + length as usize)?;
    if image.byte_at(descriptor + FLAGS)? & HAS_EXTRA_STAR != 0 {
        name.strip_prefix('*')
    } else {
        Some(name)
    }
}
