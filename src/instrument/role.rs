//! What an allocator function does with its parameters.

use serde::Serialize;
use wasmparser::{FuncType, ValType};

/// Parameters are given by position.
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
    },
    /// Changes a block's size where it is, and returns whether it could. The address may be garbage.
    Resize {
        address: usize,
        old_size: usize,
        size: usize,
    },
    /// The first half of a realloc that was inlined: it is passed the size that was asked for.
    NoteSize {
        size: usize,
    },
    /// The second half: the block keeps its place and takes that size.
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
    /// Frees the block, or else all the blocks in that range, as when an arena gives back a chunk.
    FreeRange {
        address: usize,
        size: usize,
    },
    /// Frees a block if there is one at the address.
    FreeIfLive {
        address: usize,
    },
}

impl Operation {
    pub const fn allocate(size: usize) -> Self {
        Self::Allocate { size, count: None }
    }

    pub fn allocates(self) -> bool {
        !matches!(
            self,
            Self::NoteSize { .. }
                | Self::Free { .. }
                | Self::FreeRange { .. }
                | Self::FreeIfLive { .. }
        )
    }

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

    /// The size comes first.
    pub fn parameters(self) -> Vec<usize> {
        match self {
            Self::Allocate { size, count } => [size].into_iter().chain(count).collect(),
            Self::AllocateInto { out: other, size }
            | Self::Reallocate { old: other, size }
            | Self::FreeRange {
                address: other,
                size,
            } => vec![size, other],
            Self::Resize {
                address,
                old_size,
                size,
            } => vec![size, old_size, address],
            Self::NoteSize { size: only }
            | Self::ResizeAsNoted { address: only }
            | Self::Count { size: only }
            | Self::Free { address: only }
            | Self::FreeIfLive { address: only } => {
                vec![only]
            }
        }
    }

    /// Whether a function of this type can be doing this.
    pub fn fits(self, signature: &FuncType) -> bool {
        let is_integer = |ty: &ValType| matches!(ty, ValType::I32 | ValType::I64);
        self.parameters()
            .into_iter()
            .all(|position| signature.params().get(position).is_some_and(is_integer))
            && (!self.allocates()
                || matches!(self, Self::ResizeAsNoted { .. })
                || matches!(signature.results(), [result] if is_integer(result)))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Role {
    pub operation: Operation,
    /// Added to each address, where the layers of an allocator point to different parts of one block.
    pub bias: i32,
    /// Added to the size of a plain allocation.
    pub size_bias: i32,
    /// Whether it counts inside another allocator function too, as a collector's frees do.
    pub counts_nested: bool,
    /// Whether its blocks go back to a collector, so that finding no free function does not mean that they stay.
    pub is_collected: bool,
}

impl From<Operation> for Role {
    fn from(operation: Operation) -> Self {
        Self {
            operation,
            bias: 0,
            size_bias: 0,
            counts_nested: false,
            is_collected: false,
        }
    }
}
