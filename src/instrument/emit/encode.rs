//! Has walrus write the module, and puts the functions that are copied into it.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use anyhow::Result;
use rayon::prelude::*;
use walrus::{
    CodeTransform, CustomSection, FunctionId, GlobalId, IdsToIndices, MemoryId, Module, TypeId,
};
use wasmparser::{FunctionBody, Parser, Payload};

use super::copy::{Copier, Indices, WrittenBody};
use super::hollow::StandIns;
use super::log::Log;
use super::offsets::{OffsetMap, OffsetPair};
use super::watch::Watch;
use crate::instrument::options::Embedding;
use crate::instrument::plan::{CallGraph, Outlines, Plan};
use crate::module::{Layout, embed};

/// An empty custom section that marks a module as rewritten.
pub const MARKER_SECTION: &str = "memprofile";

/// What the passes have made, beside the module.
pub struct Encoder<'a> {
    pub layout: &'a Layout<'a>,
    pub embedding: Embedding,
    pub outlines: &'a Outlines,
    /// Present if any function is copied.
    pub stand_ins: Option<StandIns>,
    pub graph: &'a CallGraph,
    pub plan: &'a Plan,
    pub log: &'a Log,
    pub watch: &'a Watch,
}

/// The module as walrus writes it, in which the functions that are copied are still hollow.
struct Emitted {
    bytes: Vec<u8>,
    /// In the order of `bytes`.
    offsets: Vec<OffsetPair>,
    indices: Indices,
}

impl Encoder<'_> {
    /// The module in binary form, with the way back from its code to the original's.
    pub fn encode(&self, module: Module) -> Result<(Vec<u8>, OffsetMap)> {
        let (bytes, offsets) = match &self.stand_ins {
            Some(stand_ins) => {
                stand_ins.check_others(&module, self.graph, self.outlines)?;
                self.fill_in(&self.emit(module), stand_ins)?
            }
            None => {
                let emitted = self.emit(module);
                (emitted.bytes, emitted.offsets)
            }
        };
        Ok((bytes, OffsetMap::new(offsets, self.embedding)))
    }

    fn emit(&self, mut module: Module) -> Emitted {
        let found = Arc::new(Found::default());
        let marker = module.customs.add(MarkerSection {
            functions: module.funcs.iter().map(|function| function.id()).collect(),
            types: self.outlines.types.clone(),
            log_memory: self.log.memory,
            stack_top: self.log.stack_top,
            found: Arc::clone(&found),
        });
        let bytes = module.emit_wasm();
        // The section holds the other reference to what it has found.
        module.customs.delete(marker);
        // Freeing millions of instructions takes a while, and nothing waits for it.
        rayon::spawn(|| drop(module));
        let found = Arc::into_inner(found).unwrap_or_default();
        Emitted {
            bytes,
            offsets: found.offsets.into_inner().unwrap_or_default(),
            indices: found.indices.into_inner().expect("the section was written"),
        }
    }

    fn fill_in(
        &self,
        emitted: &Emitted,
        stand_ins: &StandIns,
    ) -> Result<(Vec<u8>, Vec<OffsetPair>)> {
        let bodies = bodies_of(&emitted.bytes)?;
        let indices = &emitted.indices;
        let import_count = indices.functions.len() - bodies.len();
        let position_of = |function: usize| indices.functions[function] as usize - import_count;
        let replacements = stand_ins.read_back(&bodies[position_of(stand_ins.function.index())])?;
        let copier = Copier {
            layout: self.layout,
            graph: self.graph,
            plan: self.plan,
            watch: self.watch,
            indices,
            replacements: replacements.into_iter().collect(),
            maps_offsets: !self.embedding.is_hosted(),
        };
        let mut outlines = vec![None; bodies.len()];
        for (function, outline) in self.outlines.iter() {
            outlines[position_of(function.index())] = Some((function, outline));
        }
        let write = |(body, outline): (&FunctionBody, _)| match outline {
            Some((function, outline)) => copier.copy(function, outline),
            None => emitted.body_at(body.range()),
        };
        let written: Vec<_> = bodies.par_iter().zip(outlines).map(write).collect();

        let all_bytes: Vec<_> = written.iter().map(|body| &body.bytes[..]).collect();
        let filled = embed::replace_code(&emitted.bytes, &all_bytes);
        let mut offsets = Vec::with_capacity(written.iter().map(|it| it.offsets.len()).sum());
        for (body, start) in written.into_iter().zip(filled.body_starts) {
            offsets.extend(body.offsets.into_iter().map(|pair| OffsetPair {
                rewritten: start as u32 + pair.rewritten,
                ..pair
            }));
        }
        Ok((filled.bytes, offsets))
    }
}

impl Emitted {
    fn body_at(&self, range: Range<usize>) -> WrittenBody {
        let first_from = |offset| {
            self.offsets
                .partition_point(|it| (it.rewritten as usize) < offset)
        };
        let pairs = &self.offsets[first_from(range.start)..first_from(range.end)];
        let from_start = |&pair: &OffsetPair| OffsetPair {
            rewritten: pair.rewritten - range.start as u32,
            ..pair
        };
        WrittenBody {
            offsets: pairs.iter().map(from_start).collect(),
            bytes: self.bytes[range].to_vec(),
        }
    }
}

fn bodies_of(module: &[u8]) -> Result<Vec<FunctionBody<'_>>> {
    let mut bodies = Vec::new();
    for payload in Parser::new(0).parse_all(module) {
        if let Payload::CodeSectionEntry(body) = payload? {
            bodies.push(body);
        }
    }
    Ok(bodies)
}

/// Writes [`MARKER_SECTION`]. Walrus tells only custom sections which indices it has given out, and
/// where instructions went.
#[derive(Debug)]
struct MarkerSection {
    functions: Vec<FunctionId>,
    types: Vec<TypeId>,
    log_memory: MemoryId,
    stack_top: GlobalId,
    found: Arc<Found>,
}

#[derive(Debug, Default)]
struct Found {
    indices: OnceLock<Indices>,
    offsets: OnceLock<Vec<OffsetPair>>,
}

impl CustomSection for MarkerSection {
    fn name(&self) -> &str {
        MARKER_SECTION
    }

    fn data(&self, indices: &IdsToIndices) -> Cow<'_, [u8]> {
        let (functions, types) = (self.functions.iter(), self.types.iter());
        self.found.indices.get_or_init(|| Indices {
            functions: functions.map(|&id| indices.get_func_index(id)).collect(),
            types: types.map(|&id| indices.get_type_index(id)).collect(),
            log_memory: indices.get_memory_index(self.log_memory),
            stack_top: indices.get_global_index(self.stack_top),
        });
        Cow::Borrowed(&[])
    }

    fn apply_code_transform(&mut self, transform: &CodeTransform) {
        let moves = transform.instruction_map.iter();
        let mut pairs: Vec<_> = moves
            .map(|(original, rewritten)| OffsetPair {
                rewritten: *rewritten as u32,
                original: original.data(),
                is_copied: false,
            })
            .collect();
        // Walrus lists them in the original's order, which a tail call that was moved has left.
        pairs.sort_unstable_by_key(|pair| pair.rewritten);
        self.found.offsets.get_or_init(|| pairs);
    }
}
