//! What the recorder hands on.

use super::contexts::{Context, ContextId, WARMUP};
use super::live::Block;
use super::{Amount, Figures, Moment, Phases, Retention};

/// What a run has done so far.
pub struct Recording {
    /// A tree of call stacks. A parent comes before its children.
    pub contexts: Vec<Context>,
    /// The figures of each context that allocated.
    pub figures: Vec<(ContextId, Figures)>,
    pub linear_memory: u64,
    pub anomalies: Anomalies,
    pub retention: Option<Retention>,
    /// Allocations whose stack lost its middle.
    pub cut_stacks: u64,
    pub timeline: Vec<Moment>,
    /// By powers of two.
    pub sizes: Vec<Amount>,
    pub phases: Phases,
}

/// The blocks that are live, by address.
pub struct Census(pub(super) Vec<(u64, Block)>);

impl Census {
    /// `convert` is given each block's address, size and context, and whether it is in the figures.
    pub fn map<T>(self, convert: impl Fn(u64, u64, ContextId, bool) -> T) -> Vec<T> {
        let blocks = self.0.into_iter();
        blocks
            .map(|(address, block)| {
                convert(
                    address,
                    block.size,
                    block.context & !WARMUP,
                    block.context & WARMUP == 0,
                )
            })
            .collect()
    }
}

/// Signs of a bug in the guest, or of an allocator that is not wholly seen.
#[derive(Clone, Default, Debug, PartialEq)]
pub struct Anomalies {
    /// Frees of a block that had already been freed.
    pub double_frees: u64,
    /// Frees of an address at which no block was seen.
    pub unknown_frees: u64,
    /// Allocations at an address whose block had not been seen to be freed.
    pub unseen_frees: u64,
    /// How often memory grew outside the allocator, and by how many bytes in all.
    pub foreign_growth: (u64, u64),
    /// The first of the allocator's inner functions to be called from outside it, and how many such calls there were.
    pub bypasses: Option<(u32, u64)>,
}
