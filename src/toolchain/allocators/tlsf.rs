//! The marks of the two-level segregated fit allocator, which MoonBit's runtime and
//! AssemblyScript's each have a version of.

use crate::toolchain::interface::{AllocatorData, Facts, Returns};

/// The largest size that can be allocated, which each request is compared with.
pub const LARGEST_BLOCK: i32 = 1_073_741_820;

/// The table of free lists, called the root, lies just before the first block.
pub const OWN_DATA: AllocatorData = AllocatorData {
    chunk_pointers: None,
    table_bytes: 1584,
};

/// Whether a function takes the root and a block, and links it into a free list or out of one.
pub fn is_list_helper(function: &Facts) -> bool {
    function.has_signature(2..=2, Returns::Nothing) && function.counts_zeros
}
