//! The choices that change what the rewriter writes.

use serde::Serialize;

use super::named_allocator::NamedAllocator;

/// What the user asked to have recorded.
#[derive(Clone, Default, Debug, Serialize)]
pub struct Options {
    /// Replaces the search for an allocator when it is not empty.
    pub allocators: Vec<NamedAllocator>,
    /// Counts `memory.grow` in place of allocations.
    pub counts_growth: bool,
    /// Also records what a leak scan needs: the stacks of frees, and the globals.
    pub watches_leaks: bool,
    /// Records what a leak scan needs if the allocator allows it, and does not fail otherwise.
    pub watches_leaks_if_able: bool,
}

/// What the module is a part of.
#[derive(Clone, Copy, PartialEq, Serialize)]
pub enum Embedding {
    Alone,
    Component {
        has_adapter: bool,
    },
    /// A host of the user's, which may call back into the guest, and go on after a trap.
    Hosted(Host),
}

impl Embedding {
    pub(super) fn is_hosted(self) -> bool {
        matches!(self, Self::Hosted(_))
    }
}

#[derive(Clone, Copy, PartialEq, Serialize)]
pub enum Host {
    Rust,
    /// A second thread reads the log.
    Node,
    Page,
}
