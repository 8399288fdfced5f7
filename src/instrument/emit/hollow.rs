//! Gives walrus a module in which each function that is copied has only an `unreachable`.
//!
//! A few passes change one instruction wherever it stands: a call of an import, or a `global.set`.
//! They need not know of copying. The first hollow function is filled with one *stand-in* for each such
//! instruction, and what has become of that in the end is written into the copies.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, ensure};
use walrus::{InstrLocId, Module, ModuleConfig};
use wasmparser::{FunctionBody, Operator};

use super::edit::defined_function;
use crate::instrument::options::Embedding;
use crate::instrument::plan::{CallGraph, LandmarkKind, Outlines};
use crate::module::{FunctionIndex, Layout, embed};

/// No locals, `unreachable` and `end`.
const HOLLOW_BODY: [u8; 3] = [0, 0x00, 0x0b];

/// An instruction that a pass may change wherever it stands.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum StandIn {
    CallOfImport(FunctionIndex),
    GlobalSet(u32),
}

/// In order, each with an `unreachable` after it.
pub struct StandIns {
    pub(super) function: FunctionIndex,
    instructions: BTreeSet<StandIn>,
}

/// Each instruction of the parsed module has its original offset as its position.
pub fn parse(layout: &Layout, outlines: &mut Outlines, embedding: Embedding) -> Result<Module> {
    let originals: Vec<_> = layout.bodies().collect();
    let bodies = layout.defined_functions().zip(&originals);
    let bodies = bodies.map(|(function, body)| match outlines.get(function) {
        Some(_) => &HOLLOW_BODY,
        None => &layout.bytes[body.start.index()..body.end.index()],
    });
    let hollow = embed::replace_code(layout.bytes, &bodies.collect::<Vec<_>>());
    let spelled_out = embed::spell_out_type_groups(&hollow.bytes);
    let bytes = spelled_out.as_deref().unwrap_or(&hollow.bytes);
    // The code comes after the types, so all of it has moved by the same amount.
    let moved = bytes.len().wrapping_sub(hollow.bytes.len());
    let starts = hollow.body_starts;
    let position_of = move |offset: &usize| {
        let offset = offset.wrapping_sub(moved);
        let body = starts.partition_point(|&start| start <= offset) - 1;
        InstrLocId::new(originals[body].start.0 + (offset - starts[body]) as u32)
    };

    let types = Arc::new(OnceLock::new());
    let found_types = Arc::clone(&types);
    // A host of the user's prints its own stack traces, so it needs names and no offset map.
    let is_hosted = embedding.is_hosted();
    let module = ModuleConfig::new()
        .on_instr_loc(position_of)
        .on_parse(move |_, ids| {
            let all = (0..).map_while(|index| ids.get_type(index).ok());
            found_types.get_or_init(|| all.collect::<Vec<_>>());
            Ok(())
        })
        .generate_name_section(is_hosted)
        .generate_producers_section(false)
        .preserve_code_transform(!is_hosted)
        // With the functions in their original order, an index maps back by a subtraction.
        .function_order(|_, functions| functions.sort_by_key(|function| function.id()))
        .parse(bytes)
        .context("the module cannot be rewritten; build it without the feature named here")?;
    outlines.types = types.get().cloned().unwrap_or_default();
    Ok(module)
}

impl StandIns {
    /// Adds nothing if no function is copied.
    pub fn add_to(
        module: &mut Module,
        layout: &Layout,
        graph: &CallGraph,
        outlines: &Outlines,
    ) -> Option<Self> {
        let (function, _) = outlines.iter().next()?;
        let landmarks = outlines.iter().flat_map(|(_, outline)| &outline.landmarks);
        let mut instructions = BTreeSet::new();
        instructions.extend(landmarks.filter_map(|it| StandIn::of(it.kind, layout)));

        let globals: Vec<_> = module.globals.iter().map(|global| global.id()).collect();
        let host = defined_function(&mut module.funcs, graph.ids[function.into()]);
        let code = &mut host.builder_mut().func_body();
        code.instrs_mut().clear();
        for &instruction in &instructions {
            match instruction {
                StandIn::CallOfImport(import) => code.call(graph.ids[import.into()]),
                StandIn::GlobalSet(global) => code.global_set(globals[global as usize]),
            };
            code.unreachable();
        }
        Some(Self {
            function,
            instructions,
        })
    }

    /// What has become of each, given the function as walrus has written it.
    pub(super) fn read_back<'a>(
        &self,
        body: &FunctionBody<'a>,
    ) -> Result<Vec<(StandIn, &'a [u8])>> {
        let has_locals = body.get_locals_reader()?.get_count() > 0;
        ensure!(!has_locals, "a stand-in has been given locals");
        let (bytes, body_start) = (body.as_bytes(), body.range().start);
        let reader = body.get_operators_reader()?;
        let mut start = reader.original_position();
        let mut pieces = Vec::new();
        for instruction in reader.into_iter_with_offsets() {
            if let (Operator::Unreachable, end) = instruction? {
                pieces.push(&bytes[start - body_start..end - body_start]);
                start = end + 1;
            }
        }
        ensure!(
            pieces.len() == self.instructions.len(),
            "a stand-in is lost"
        );
        Ok(self.instructions.iter().copied().zip(pieces).collect())
    }

    /// Fails if a pass has edited a function that is copied, since that edit would be lost.
    pub(super) fn check_others(
        &self,
        module: &Module,
        graph: &CallGraph,
        outlines: &Outlines,
    ) -> Result<()> {
        for (function, _) in outlines.iter().filter(|&(it, _)| it != self.function) {
            let hollow = module.funcs.get(graph.ids[function.into()]);
            let hollow = hollow.kind.unwrap_local();
            let instructions = &hollow.block(hollow.entry_block()).instrs;
            let is_untouched = matches!(&instructions[..], [(only, _)] if only.is_unreachable());
            ensure!(is_untouched, "function {} was not parsed", function.0);
        }
        Ok(())
    }
}

impl StandIn {
    pub(super) fn of(kind: LandmarkKind, layout: &Layout) -> Option<Self> {
        match kind {
            LandmarkKind::Call(callee) if callee.0 < layout.imported_functions => {
                Some(Self::CallOfImport(callee))
            }
            LandmarkKind::GlobalSet(global) => Some(Self::GlobalSet(global)),
            _ => None,
        }
    }
}
