//! All that a scan starts from, whichever host took it.

use std::ops::Range;

use crate::instrument::HeapLayout;
use crate::module::Layout;
use crate::profile::SampleId;
use crate::wire::log_memory::GuestState;

pub struct HeapSnapshot<'a> {
    pub guest: GuestState<'a>,
    /// Sorted by address.
    pub blocks: Vec<LiveBlock>,
    pub module: &'a Layout<'a>,
    pub heap_layout: &'a HeapLayout,
    /// The size of the memory before it grew. Static data lies below that address.
    pub initial_memory: u64,
    /// The part of the initial memory in which blocks have ever been.
    pub used_initially: Option<Range<u64>>,
}

#[derive(Clone, Copy)]
pub struct LiveBlock {
    pub address: u64,
    pub size: u64,
    /// The sample of the stack that allocated the block.
    pub owner: SampleId,
    /// False for a block whose pointers are followed, but which is left out of the figures.
    pub is_counted: bool,
    pub from_new: FromNew,
}

/// Whether C++'s `new` made a block, which may then be an array with a cookie.
#[derive(Clone, Copy, PartialEq)]
pub enum FromNew {
    Yes,
    No,
    /// Its stack has too little debug information to tell.
    Unknown,
}
