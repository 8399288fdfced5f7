//! All that a scan starts from, whichever host took it.

use std::ops::Range;

use super::LiveBlock;
use crate::instrument::HeapLayout;
use crate::module::Layout;
use crate::wire::log_memory::GuestState;

pub struct HeapSnapshot<'a> {
    pub guest: GuestState<'a>,
    /// By address.
    pub blocks: Vec<LiveBlock>,
    pub module: &'a Layout<'a>,
    pub heap_layout: &'a HeapLayout,
    /// The size of the memory before it grew. Static data lies below this.
    pub initial_memory: u64,
    /// The part of the initial memory in which blocks have ever been.
    pub used_initially: Option<Range<u64>>,
}
