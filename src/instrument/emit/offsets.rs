//! The way back from a place in the rewritten module to the original, for the stack of a trap.

use serde::{Deserialize, Serialize};

use crate::instrument::options::Embedding;
use crate::module::{FunctionIndex, Layout, OriginalOffset};

/// A place in the rewritten core module, in bytes from its start.
#[derive(Clone, Copy, Debug)]
pub struct RewrittenOffset(pub u32);

/// The index of a function in the rewritten module, which may import more than the original.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RewrittenFunction(pub u32);

/// Where the instructions that can trap or call have gone.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub struct OffsetMap {
    /// A pair for each instruction, in the order of the rewritten module. Each is stored as its
    /// distance from the pair before, which a serialiser writes in a byte or two.
    distances: Vec<OffsetPair>,
    /// How many functions the rewriter has imported. They come before all defined functions.
    added_imports: u32,
}

/// The offset of one instruction in both modules, or the distance between two instructions.
#[derive(Debug, Default, Clone, Copy, Serialize, Deserialize)]
pub struct OffsetPair {
    pub rewritten: u32,
    pub original: u32,
    /// Whether all the code up to the next pair is the same in both.
    pub is_copied: bool,
}

impl OffsetPair {
    fn plus(self, distance: Self) -> Self {
        Self {
            rewritten: self.rewritten.wrapping_add(distance.rewritten),
            original: self.original.wrapping_add(distance.original),
            ..distance
        }
    }

    fn distance_from(self, earlier: Self) -> Self {
        Self {
            rewritten: self.rewritten.wrapping_sub(earlier.rewritten),
            original: self.original.wrapping_sub(earlier.original),
            ..self
        }
    }
}

impl OffsetMap {
    /// `pairs` are in the order of the rewritten module.
    pub(super) fn new(mut pairs: Vec<OffsetPair>, embedding: Embedding) -> Self {
        let mut previous = OffsetPair::default();
        for entry in &mut pairs {
            let pair = *entry;
            *entry = pair.distance_from(previous);
            previous = pair;
        }
        let added_imports = match embedding {
            Embedding::Alone => 1,
            Embedding::Component { .. } => 0,
            // A host of the user's prints its own stack traces, so its map leads only to functions.
            Embedding::Hosted(_) => 2,
        };
        Self {
            distances: pairs,
            added_imports,
        }
    }

    /// For a function that the original defines.
    pub fn rewritten(&self, function: FunctionIndex) -> RewrittenFunction {
        RewrittenFunction(function.0 + self.added_imports)
    }

    /// The original offset for a frame of the rewritten module, or the start of its function if the
    /// place is unknown. Gives nothing for a function that the rewriter added.
    pub fn original(
        &self,
        layout: &Layout,
        function: RewrittenFunction,
        offset: Option<RewrittenOffset>,
    ) -> Option<OriginalOffset> {
        let function = FunctionIndex(function.0.checked_sub(self.added_imports)?);
        let body = layout.body(function)?;
        match offset.and_then(|offset| self.last_at_or_before(offset)) {
            Some(original) if body.contains(original) => Some(original),
            _ => Some(body.start),
        }
    }

    /// Where code has been added or changed, this is the last listed instruction before `offset`.
    fn last_at_or_before(&self, offset: RewrittenOffset) -> Option<OriginalOffset> {
        let mut found = None;
        let mut pair = OffsetPair::default();
        for &distance in &self.distances {
            pair = pair.plus(distance);
            if pair.rewritten > offset.0 {
                break;
            }
            let further = if pair.is_copied {
                offset.0 - pair.rewritten
            } else {
                0
            };
            found = Some(OriginalOffset(pair.original.saturating_add(further)));
        }
        found
    }
}
