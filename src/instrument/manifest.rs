//! What the rewriter tells those who read a rewritten module's events and memory.

use serde::{Deserialize, Serialize};

use crate::diagnostic::Diagnostic;
use crate::module::{FunctionIndex, OriginalOffset};
use crate::toolchain::TracedRuntime;
use crate::wire::{SiteId, SiteKind};

/// What is needed to make sense of a rewritten module's events.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Manifest {
    /// By [`SiteId`].
    pub sites: Vec<CallSite>,
    /// Whether frees are logged, so that there are figures for what is live.
    pub sees_frees: bool,
    /// Whether a runtime's collector frees the blocks, and can be followed. What is live is then known,
    /// but not when each block died.
    pub has_collector: bool,
    /// Present if that collector logs nothing, and the host traces the heap in its place. The number
    /// that is logged for a block's type then only says where its pointers are.
    pub traced: Option<TracedRuntime>,
    /// Present if the module was rewritten for a leak scan.
    pub heap: Option<HeapLayout>,
    /// Whether the hooks are meant to account for all that the guest keeps in linear memory.
    pub explains_growth: bool,
    /// Whether the events are growth of linear memory, not allocations.
    pub counts_growth: bool,
    /// Whether the hooks are only those that `--allocator` named.
    pub is_named_by_user: bool,
    /// Nameless functions that only pass a size on to the allocator.
    pub wrappers: Vec<FunctionIndex>,
    /// What the user is to be told about how the module is counted.
    pub diagnostics: Vec<Diagnostic>,
}

/// A call that can lead to an allocation.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct CallSite {
    /// Where the call is. [`SiteKind`] says what it means for a site that is no call.
    pub offset: OriginalOffset,
    /// The callee's only site, which always comes next in a stack and which the log leaves out.
    pub implied: Option<SiteId>,
    pub kind: SiteKind,
}

impl CallSite {
    pub(super) fn new(offset: OriginalOffset, kind: SiteKind) -> Self {
        Self {
            offset,
            implied: None,
            kind,
        }
    }
}

/// How a leak scan is to read the guest's memory.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct HeapLayout {
    /// Whether a pointer takes eight bytes, and not four.
    pub is_64_bit: bool,
    /// The globals that are copied, in order.
    pub globals: Vec<RootGlobal>,
    /// The position of the stack pointer among the copied globals.
    pub stack_pointer: Option<usize>,
    /// The size of a header that a block may start with. The program then points just after it.
    pub header_bytes: u64,
    /// Where the allocator keeps its own pointers to chunks, if it works as dlmalloc does.
    pub chunk_pointers: Option<std::ops::Range<u64>>,
    /// How much of the memory just before the first block is the allocator's own.
    pub table_bytes: u64,
    /// Whether blocks go back to a collector, and are not freed by the program.
    pub is_collected: bool,
    /// Whether a pointer into a block is as good as one to its start. An interpreter puts headers of
    /// several sizes before its objects.
    pub points_inside: bool,
    /// Whether the scan misses some of the guest's state: more memories, or very many globals.
    pub has_unseen_roots: bool,
}

/// A global of the guest's that may hold a pointer.
#[derive(Clone, Serialize, Deserialize)]
pub struct RootGlobal {
    pub index: u32,
    pub name: Option<String>,
}

/// Whether a global's name is the one that linkers give to the pointer of the stack in memory.
pub fn names_stack_pointer(name: &Option<String>) -> bool {
    name.as_ref()
        .is_some_and(|name| name.ends_with("__stack_pointer"))
}
