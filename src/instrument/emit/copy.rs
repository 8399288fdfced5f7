//! Writes a function that was not parsed, by copying its bytes from one landmark to the next.
//!
//! Its locals and its labels stay as they are, and so do the indices of globals, tables, tags and the
//! memory. Only functions and types are numbered anew.

use std::collections::BTreeMap;

use walrus::FunctionId;
use wasm_encoder::{Encode, InstructionSink, MemArg, ValType};
use wasmparser::BinaryReader;

use super::hollow::StandIn;
use super::log::WORD;
use super::offsets::OffsetPair;
use super::shadow_stack::{Work, needs_slot_from_entry};
use super::watch::Watch;
use crate::instrument::plan::{CallGraph, Landmark, LandmarkKind, NodeId, Outline, Plan};
use crate::module::{FunctionIndex, Layout, OriginalOffset};
use crate::wire::log_memory::STACK_START;
use crate::wire::{SiteId, event};

/// The indices that walrus has given out.
#[derive(Debug)]
pub struct Indices {
    /// By the index of a function's id.
    pub functions: Vec<u32>,
    /// By a type's index in the original.
    pub types: Vec<u32>,
    pub log_memory: u32,
    pub stack_top: u32,
}

/// All that the copies of one module's functions have in common.
pub struct Copier<'a> {
    pub layout: &'a Layout<'a>,
    pub graph: &'a CallGraph,
    pub plan: &'a Plan,
    pub watch: &'a Watch,
    pub indices: &'a Indices,
    pub replacements: BTreeMap<StandIn, &'a [u8]>,
    pub maps_offsets: bool,
}

#[derive(Default)]
pub struct WrittenBody {
    pub bytes: Vec<u8>,
    /// Their rewritten offsets count from the start of `bytes`.
    pub offsets: Vec<OffsetPair>,
}

impl Copier<'_> {
    pub fn copy(&self, function: FunctionIndex, outline: &Outline) -> WrittenBody {
        let range = self.layout.body(function).expect("an outline has a body");
        let mut copy = FunctionCopy {
            copier: self,
            function: function.into(),
            slot: outline.local_count,
            copied_up_to: range.start,
            written: WrittenBody::default(),
        };
        copy.written.bytes.reserve(range.byte_count() as usize);
        copy.write_start(outline.first_instruction);

        let mut calls = self.graph.bodies[function.into()].calls.iter();
        let mut steps = self.plan.steps[function.into()].iter().peekable();
        for landmark in &outline.landmarks {
            let is_call = matches!(
                landmark.kind,
                LandmarkKind::Call(_) | LandmarkKind::IndirectCall { .. }
            );
            // A shortcut may have led the call elsewhere.
            let target = is_call.then(|| calls.next()).flatten().map(|it| it.target);
            let step = steps.next_if(|it| it.offset == landmark.offset);
            let work = step.map_or_else(Work::default, |it| Work::of(it.step));
            copy.write_landmark(landmark, target, &work);
        }
        copy.copy_up_to(range.end);
        copy.written
    }

    fn index_of(&self, function: FunctionId) -> u32 {
        self.indices.functions[function.index()]
    }
}

struct FunctionCopy<'a> {
    copier: &'a Copier<'a>,
    function: NodeId,
    /// The local that is added if the function has any step.
    slot: u32,
    copied_up_to: OriginalOffset,
    written: WrittenBody,
}

impl<'a> FunctionCopy<'a> {
    fn write_start(&mut self, first_instruction: OriginalOffset) {
        let steps = &self.copier.plan.steps[self.function];
        self.note_offset(false);
        if steps.is_empty() {
            self.copy_up_to(first_instruction);
        } else {
            self.write_locals_and_slot(first_instruction);
        }
        if needs_slot_from_entry(steps) {
            self.save_top();
        }
        self.note_offset(true);
    }

    fn write_locals_and_slot(&mut self, end: OriginalOffset) {
        let mut locals = BinaryReader::new(self.original_up_to(end), 0);
        let groups = locals.read_var_u32().expect("the outline has read it");
        (groups + 1).encode(&mut self.written.bytes);
        self.copied_up_to = self.copied_up_to.plus(locals.current_position() as u32);
        self.copy_up_to(end);
        1_u32.encode(&mut self.written.bytes);
        ValType::I32.encode(&mut self.written.bytes);
    }

    fn write_landmark(&mut self, landmark: &Landmark, target: Option<NodeId>, work: &Work) {
        let Copier {
            graph, plan, watch, ..
        } = self.copier;
        self.copy_up_to(landmark.offset);
        self.note_offset(false);
        let is_growing_import = |callee| graph.growing_import.map(NodeId::from) == Some(callee);
        let grows_memory = matches!(landmark.kind, LandmarkKind::MemoryGrow)
            || target.is_some_and(is_growing_import);
        let around_growth = grows_memory.then(|| watch.around_growth(plan, self.function));

        if let Some([announce, _]) = around_growth {
            self.call(announce);
        }
        if work.saves_top {
            self.save_top();
        }
        if work.lowers_top {
            self.restore_top();
        }
        if let Some(site) = work.pushes {
            self.push_frame(site);
        }
        self.write_instruction(landmark, target);
        if work.restores_top {
            self.restore_top();
        }
        if let Some([_, report]) = around_growth {
            self.call(report);
        }
        self.copied_up_to = landmark.offset.plus(landmark.length.into());
        self.note_offset(true);
    }

    fn write_instruction(&mut self, landmark: &Landmark, target: Option<NodeId>) {
        let copier = self.copier;
        if let Some(stand_in) = StandIn::of(landmark.kind, copier.layout) {
            return self.written.bytes.extend(copier.replacements[&stand_in]);
        }
        let original = self.original_up_to(landmark.offset.plus(landmark.length.into()));
        let new_type = |index: u32| copier.indices.types[index as usize];
        match (landmark.kind, target) {
            (LandmarkKind::Call(_), Some(callee)) => self.call(copier.graph.ids[callee]),
            (LandmarkKind::IndirectCall { type_index, table }, _) => {
                self.code().call_indirect(table, new_type(type_index));
            }
            (LandmarkKind::BlockOfType(index), _) => {
                let opcode = original[0];
                self.written.bytes.push(opcode);
                i64::from(new_type(index)).encode(&mut self.written.bytes);
            }
            _ => self.written.bytes.extend(original),
        }
    }

    fn call(&mut self, function: FunctionId) {
        let index = self.copier.index_of(function);
        self.code().call(index);
    }

    fn save_top(&mut self) {
        let (top, slot) = (self.copier.indices.stack_top, self.slot);
        self.code().global_get(top).local_set(slot);
    }

    fn restore_top(&mut self) {
        let (top, slot) = (self.copier.indices.stack_top, self.slot);
        self.code().local_get(slot).global_set(top);
    }

    /// As [`Log::push_frame`](super::Log::push_frame).
    fn push_frame(&mut self, site: SiteId) {
        let (indices, slot) = (self.copier.indices, self.slot);
        let frame = event::header(event::FRAME, site.0);
        let mut code = self.code();
        // stack[slot] = FRAME site
        code.local_get(slot).i32_const(frame as i32);
        code.i32_store(MemArg {
            offset: STACK_START.into(),
            align: WORD.ilog2(),
            memory_index: indices.log_memory,
        });
        // top = slot + WORD
        code.local_get(slot).i32_const(WORD as i32).i32_add();
        code.global_set(indices.stack_top);
    }

    fn code(&mut self) -> InstructionSink<'_> {
        InstructionSink::new(&mut self.written.bytes)
    }

    fn original_up_to(&self, end: OriginalOffset) -> &'a [u8] {
        &self.copier.layout.bytes[self.copied_up_to.index()..end.index()]
    }

    fn copy_up_to(&mut self, end: OriginalOffset) {
        let original = self.original_up_to(end);
        self.written.bytes.extend_from_slice(original);
        self.copied_up_to = end;
    }

    fn note_offset(&mut self, is_copied: bool) {
        if self.copier.maps_offsets {
            self.written.offsets.push(OffsetPair {
                rewritten: self.written.bytes.len() as u32,
                original: self.copied_up_to.0,
                is_copied,
            });
        }
    }
}
