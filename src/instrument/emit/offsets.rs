//! The way back from a position in the rewritten module to the original, for the stack of a trap.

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

/// Pairs of file offsets, rewritten and original, in order. Each is stored as its distance from the
/// pair before, which a serialiser writes in a byte or two.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub struct OffsetMap {
    steps: Vec<(u32, u32)>,
    /// These come before all defined functions.
    added_imports: u32,
}

impl OffsetMap {
    /// The original offset for a frame of the rewritten module. None for a function that we added.
    pub fn original(
        &self,
        layout: &Layout,
        function: RewrittenFunction,
        offset: Option<RewrittenOffset>,
    ) -> Option<OriginalOffset> {
        let body = layout.body(FunctionIndex(function.0.checked_sub(self.added_imports)?))?;
        let pairs = self
            .steps
            .iter()
            .scan((0, 0), |pair: &mut (u32, u32), step| {
                *pair = (pair.0.wrapping_add(step.0), pair.1.wrapping_add(step.1));
                Some(*pair)
            });
        let nearest = offset.and_then(|offset| pairs.take_while(|pair| pair.0 <= offset.0).last());
        Some(
            nearest
                .map(|pair| OriginalOffset(pair.1))
                .filter(|&original| body.contains(original))
                .unwrap_or(body.start),
        )
    }
}

/// The module in binary form, with the way back from its code to the original's.
pub fn encode(mut module: Module, embedding: Embedding) -> (Vec<u8>, OffsetMap) {
    let map = Arc::new(OnceLock::new());
    module.customs.add(Listener(Arc::clone(&map)));
    let bytes = module.emit_wasm();
    drop(module);
    let steps = Arc::into_inner(map)
        .and_then(OnceLock::into_inner)
        .unwrap_or_default();
    (
        bytes,
        OffsetMap {
            steps,
            added_imports: (embedding == Embedding::Alone).into(),
        },
    )
}

/// Walrus tells only custom sections where instructions went.
#[derive(Debug)]
struct Listener(Arc<OnceLock<Vec<(u32, u32)>>>);

impl CustomSection for Listener {
    fn name(&self) -> &str {
        MARKER_SECTION
    }

    fn data(&self, _: &IdsToIndices) -> Cow<'_, [u8]> {
        Cow::Borrowed(&[])
    }

    fn apply_code_transform(&mut self, transform: &CodeTransform) {
        // Functions and instructions keep their order, so both sides rise together.
        let pairs = transform
            .instruction_map
            .iter()
            .map(|(original, rewritten)| (*rewritten as u32, original.data()));
        let steps = pairs.scan((0, 0), |last: &mut (u32, u32), pair| {
            let step = (pair.0.wrapping_sub(last.0), pair.1.wrapping_sub(last.1));
            *last = pair;
            Some(step)
        });
        self.0.get_or_init(|| steps.collect());
    }
}
