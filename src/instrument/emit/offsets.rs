//! The way back from a place in the rewritten module to the original, for the stack of a trap.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};
use walrus::{CodeTransform, CustomSection, IdsToIndices, Module};

use crate::instrument::options::Embedding;
use crate::module::{FunctionIndex, Layout, OriginalOffset};

/// An empty custom section that marks a module as rewritten.
pub const MARKER_SECTION: &str = "memprofile";

/// A place in the rewritten core module, in bytes from its start.
#[derive(Clone, Copy, Debug)]
pub struct RewrittenOffset(pub u32);

/// The index of a function in the rewritten module, which may import more than the original.
#[derive(Clone, Copy, Debug)]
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
struct OffsetPair {
    rewritten: u32,
    original: u32,
}

impl OffsetPair {
    fn plus(self, distance: Self) -> Self {
        Self {
            rewritten: self.rewritten.wrapping_add(distance.rewritten),
            original: self.original.wrapping_add(distance.original),
        }
    }

    fn distance_from(self, earlier: Self) -> Self {
        Self {
            rewritten: self.rewritten.wrapping_sub(earlier.rewritten),
            original: self.original.wrapping_sub(earlier.original),
        }
    }
}

impl OffsetMap {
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

    /// The original offset of the last listed instruction that does not lie after `offset`.
    fn last_at_or_before(&self, offset: RewrittenOffset) -> Option<OriginalOffset> {
        let mut found = None;
        let mut pair = OffsetPair::default();
        for &distance in &self.distances {
            pair = pair.plus(distance);
            if pair.rewritten > offset.0 {
                break;
            }
            found = Some(OriginalOffset(pair.original));
        }
        found
    }
}

/// The module in binary form, with the way back from its code to the original's.
pub fn encode(mut module: Module, embedding: Embedding) -> (Vec<u8>, OffsetMap) {
    let distances = Arc::new(OnceLock::new());
    let marker = module.customs.add(MarkerSection {
        distances: Arc::clone(&distances),
    });
    let bytes = module.emit_wasm();
    // The section holds the other reference to the distances.
    module.customs.delete(marker);
    // Freeing millions of instructions takes a while, and nothing waits for it.
    rayon::spawn(|| drop(module));
    let distances = Arc::into_inner(distances).and_then(OnceLock::into_inner);

    let added_imports = match embedding {
        Embedding::Alone => 1,
        Embedding::Component { .. } => 0,
        // A host of the user's prints its own stack traces, so its map leads only to functions.
        Embedding::Hosted(_) => 2,
    };
    let map = OffsetMap {
        distances: distances.unwrap_or_default(),
        added_imports,
    };
    (bytes, map)
}

/// Writes [`MARKER_SECTION`], and collects the map: walrus tells only custom sections where
/// instructions went.
#[derive(Debug)]
struct MarkerSection {
    distances: Arc<OnceLock<Vec<OffsetPair>>>,
}

impl CustomSection for MarkerSection {
    fn name(&self) -> &str {
        MARKER_SECTION
    }

    fn data(&self, _: &IdsToIndices) -> Cow<'_, [u8]> {
        Cow::Borrowed(&[])
    }

    fn apply_code_transform(&mut self, transform: &CodeTransform) {
        self.distances.get_or_init(|| distances(transform));
    }
}

fn distances(transform: &CodeTransform) -> Vec<OffsetPair> {
    let mut pairs: Vec<_> = transform
        .instruction_map
        .iter()
        .map(|(original, rewritten)| OffsetPair {
            rewritten: *rewritten as u32,
            original: original.data(),
        })
        .collect();
    // Walrus lists them in the original's order, which a tail call that was moved has left.
    pairs.sort_unstable_by_key(|pair| pair.rewritten);
    let mut previous = OffsetPair::default();
    for entry in &mut pairs {
        let pair = *entry;
        *entry = pair.distance_from(previous);
        previous = pair;
    }
    pairs
}
