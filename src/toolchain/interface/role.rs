//! What an allocator function does with its parameters.

use serde::Serialize;
use wasmparser::{FuncType, ValType};

use crate::module::Layout;

/// A function that may be an allocator.
pub struct Candidate<'a> {
    /// As the module has it, mangled or not.
    pub name: &'a str,
    /// How many parameters it has.
    pub parameters: usize,
    pub layout: &'a Layout<'a>,
}

/// What an allocator function does. Each field is the position of a parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Operation {
    /// Returns a block of `size` bytes, times `count` if there is one, or zero.
    Allocate {
        size: usize,
        count: Option<usize>,
    },
    /// Returns zero and stores the block's address at `out`, or returns an error number.
    AllocateInto {
        out: usize,
        size: usize,
    },
    /// Frees `old` and returns a block. Returning zero is a failure, or a free if `size` is zero.
    Reallocate {
        old: usize,
        size: usize,
        /// Whether zero only tells the caller to move the block itself.
        may_decline: bool,
    },
    /// Resizes a block where it is, and returns whether it could. The address may be garbage.
    Resize {
        address: usize,
        old_size: usize,
        size: usize,
    },
    /// The first half of a realloc that was inlined: it is passed the size that was asked for.
    NoteSize {
        size: usize,
    },
    /// The second half of a realloc that was inlined: the block stays and takes the noted size.
    ResizeAsNoted {
        address: usize,
    },
    /// Stands for an allocation that has no address, and so is never freed.
    Count {
        size: usize,
    },
    Free {
        address: usize,
    },
    /// Frees the block, or else all the blocks in the range, as when an arena gives back a chunk.
    FreeRange {
        address: usize,
        size: usize,
    },
    /// Frees a block if there is one at the address.
    FreeIfLive {
        address: usize,
    },
    /// Frees all the blocks of an arena.
    Reset,
    /// Works on the heap and changes none of the program's blocks, as in setting it up or trimming
    /// it. Nothing that it does is logged.
    Upkeep,
}

impl Operation {
    /// A plain allocation, whose size is the parameter at the position `size`.
    pub const fn allocate(size: usize) -> Self {
        Self::Allocate { size, count: None }
    }

    /// C's `realloc`, with its parameters at these positions.
    pub const fn reallocate(old: usize, size: usize) -> Self {
        Self::Reallocate {
            old,
            size,
            may_decline: false,
        }
    }

    /// Whether giving no block is no sign that memory is short.
    pub fn may_decline(self) -> bool {
        matches!(
            self,
            Self::Reallocate {
                may_decline: true,
                ..
            } | Self::ResizeAsNoted { .. }
        )
    }

    /// Whether the operation can make a block or change its size.
    pub fn allocates(self) -> bool {
        !matches!(
            self,
            Self::NoteSize { .. }
                | Self::Free { .. }
                | Self::FreeRange { .. }
                | Self::FreeIfLive { .. }
                | Self::Reset
                | Self::Upkeep
        )
    }

    /// The nearest of C's four functions, by which the user is told of it.
    pub fn word(self) -> &'static str {
        match self {
            Self::Allocate { count: Some(_), .. } => "calloc",
            Self::Reallocate { .. }
            | Self::Resize { .. }
            | Self::NoteSize { .. }
            | Self::ResizeAsNoted { .. } => "realloc",
            _ if self.allocates() => "malloc",
            _ => "free",
        }
    }

    /// The positions of the parameters that matter. A size comes first.
    pub fn parameters(self) -> Vec<usize> {
        match self {
            Self::Allocate { size, count: None }
            | Self::NoteSize { size }
            | Self::Count { size } => vec![size],
            Self::Allocate {
                size,
                count: Some(count),
            } => vec![size, count],
            Self::AllocateInto { out, size } => vec![size, out],
            Self::Reallocate { old, size, .. } => vec![size, old],
            Self::FreeRange { address, size } => vec![size, address],
            Self::Resize {
                address,
                old_size,
                size,
            } => vec![size, old_size, address],
            Self::ResizeAsNoted { address }
            | Self::Free { address }
            | Self::FreeIfLive { address } => vec![address],
            Self::Reset | Self::Upkeep => Vec::new(),
        }
    }

    /// Whether a function of the type `signature` can be doing the operation.
    pub fn fits(self, signature: &FuncType) -> bool {
        let is_integer = |ty: &ValType| matches!(ty, ValType::I32 | ValType::I64);
        let has_parameters = self
            .parameters()
            .into_iter()
            .all(|position| signature.params().get(position).is_some_and(is_integer));
        let needs_result = self.allocates() && !matches!(self, Self::ResizeAsNoted { .. });
        let has_result = matches!(signature.results(), [result] if is_integer(result));
        has_parameters && (has_result || !needs_result)
    }
}

/// An operation, with what is needed to read its arguments and its result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Role {
    pub operation: Operation,
    /// Added to each address, where the layers of an allocator point to different parts of a block.
    pub bias: i32,
    /// Added to the size of a plain allocation.
    pub size_bias: i32,
    /// Whether it counts inside another allocator function too, as a collector's frees do.
    pub counts_nested: bool,
    /// Whether its blocks go back to a collector, so that finding no free function does not mean
    /// that they stay.
    pub is_collected: bool,
    /// Whether it can be given memory on the stack to hand out. Such a block is not counted.
    pub may_serve_stack: bool,
    /// Whether a request for no bytes gives a block, as opposed to an address that others get too.
    pub has_empty_blocks: bool,
    /// The position of the `i32` parameter by which the runtime knows the block's type.
    pub type_number: Option<usize>,
}

impl From<Operation> for Role {
    fn from(operation: Operation) -> Self {
        Self {
            operation,
            bias: 0,
            size_bias: 0,
            counts_nested: false,
            is_collected: false,
            may_serve_stack: false,
            has_empty_blocks: true,
            type_number: None,
        }
    }
}

/// What gives away the inlined copies of an allocator function.
#[derive(Clone, Copy, PartialEq)]
pub enum InlinedTraces {
    /// They update the statics that the function updates.
    Statics,
    /// They update its statics, or call the helpers that it calls for a block.
    StaticsAndHelpers,
}

/// Blocks that are no leak, although nothing in memory points to them.
pub struct KeptBlocks {
    /// The function that calls the allocator for them.
    pub allocated_by: &'static str,
    /// What a leak report gives as their holder.
    pub holder: &'static str,
}
