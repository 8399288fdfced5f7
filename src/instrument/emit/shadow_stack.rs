//! Carries out the plan's steps in the guest's functions, and reports each growth of memory.
//!
//! The shadow stack is an array of frames in the log's memory, and the global `top` is its size.
//! A function keeps the top that it was entered with in a local, `slot`. The engine unwinds locals,
//! so the slot is right however the last call ended, and the stack needs no popping.
//!
//! A function with two [`Step::Push`] calls, at sites 2 and 3, becomes:
//!
//! ```text
//! slot = top
//! stack[slot] = FRAME 2;  top = slot + 4;  build()
//! stack[slot] = FRAME 3;  top = slot + 4;  calloc()
//! ```
//!
//! No step touches the operand stack, where the call's arguments or results lie.
//! [`super::copy`] does the same for the functions that are not parsed.

use rayon::prelude::*;
use walrus::ir::{Instr, InstrLocId};
use walrus::{FunctionId, InstrSeqBuilder, LocalFunction, LocalId, Module, ValType};

use super::edit::{append_at, as_plain_call};
use super::log::Log;
use super::watch::Watch;
use crate::instrument::plan::{Body, CallGraph, CallStep, NodeId, Plan, Step};
use crate::module::OriginalOffset;
use crate::wire::SiteId;

pub fn add(module: &mut Module, graph: &CallGraph, plan: &Plan, log: &Log, watch: &Watch) {
    // Walrus numbers the locals of each function afresh, so one id serves them all.
    let slot = module.locals.add(ValType::I32);
    let functions = module.funcs.par_iter_local_mut();
    functions.for_each(|(id, function)| {
        let node = NodeId::from(id);
        // A function that was added after the plan has no body in the graph.
        let Some(body) = graph.bodies.get(node) else {
            return;
        };
        let steps = &plan.steps[node];
        if body.is_copied || (steps.is_empty() && !body.grows_memory) {
            return;
        }
        let [announce_growth, report_growth] = watch.around_growth(plan, node);
        let rewriter = FunctionRewriter {
            log,
            body,
            steps,
            slot,
            announce_growth,
            report_growth,
            growing_import: graph.growing_import,
        };
        rewriter.rewrite(function);
    });
}

struct FunctionRewriter<'a> {
    log: &'a Log,
    body: &'a Body,
    /// In the order of their offsets.
    steps: &'a [CallStep],
    slot: LocalId,
    /// What to call before the function grows a memory, and after.
    announce_growth: FunctionId,
    report_growth: FunctionId,
    growing_import: Option<FunctionId>,
}

impl FunctionRewriter<'_> {
    fn rewrite(&self, function: &mut LocalFunction) {
        let builder = function.builder_mut();
        for &block in &self.body.blocks_to_edit {
            self.rewrite_block(&mut builder.instr_seq(block));
        }
        if needs_slot_from_entry(self.steps) {
            // slot = top
            builder
                .func_body()
                .global_get_at(0, self.log.stack_top)
                .local_set_at(1, self.slot);
        }
    }

    fn rewrite_block(&self, code: &mut InstrSeqBuilder) {
        for (instruction, position) in std::mem::take(code.instrs_mut()) {
            let grows_memory = self.grows_memory(&instruction);
            if grows_memory {
                code.call(self.announce_growth);
            }
            match self.step_at(position) {
                Some(step) => self.write_call(code, step, instruction, position),
                None => append_at(code, instruction, position),
            }
            if grows_memory {
                code.call(self.report_growth);
            }
        }
        // Over a large module, the spare room of all blocks adds up.
        code.instrs_mut().shrink_to_fit();
    }

    fn step_at(&self, position: InstrLocId) -> Option<Step> {
        if position.is_default() {
            return None;
        }
        let offset = OriginalOffset(position.data());
        let found = self.steps.binary_search_by_key(&offset, |call| call.offset);
        Some(self.steps[found.ok()?].step)
    }

    fn grows_memory(&self, instruction: &Instr) -> bool {
        match instruction {
            Instr::MemoryGrow(_) => true,
            Instr::Call(call) => Some(call.func) == self.growing_import,
            _ => false,
        }
    }

    fn write_call(&self, code: &mut InstrSeqBuilder, step: Step, call: Instr, at: InstrLocId) {
        let Self { log, slot, .. } = *self;
        let work = Work::of(step);
        if work.saves_top {
            log.save_top(code, slot);
        }
        if work.lowers_top {
            log.restore_top(code, slot);
        }
        if let Some(site) = work.pushes {
            log.push_frame(code, slot, site);
        }
        if let Step::PushAndReset(_) = step {
            return self.write_call_and_reset(code, call, at);
        }
        append_at(code, call, at);
        if work.restores_top {
            log.restore_top(code, slot);
        }
    }

    /// The top can be put back only if the call returns here, so a tail call becomes a call and a
    /// return. Its chain of tail calls is short, so the engine's stack stays bounded. In a function
    /// with handlers it stays as it is, since they might catch what a plain call throws.
    fn write_call_and_reset(&self, code: &mut InstrSeqBuilder, call: Instr, at: InstrLocId) {
        if self.body.handlers.is_none()
            && let Some(plain_call) = as_plain_call(&call)
        {
            append_at(code, plain_call, at);
            self.log.restore_top(code, self.slot);
            code.return_();
        } else {
            append_at(code, call, at);
            self.log.restore_top(code, self.slot);
        }
    }
}

/// What a step does, in this order.
#[derive(Default)]
pub(super) struct Work {
    /// slot = top
    pub saves_top: bool,
    /// top = slot
    pub lowers_top: bool,
    pub pushes: Option<SiteId>,
    /// After the call, top = slot.
    pub restores_top: bool,
}

impl Work {
    pub fn of(step: Step) -> Self {
        Self {
            saves_top: matches!(step, Step::PushAndPop(_) | Step::Restore),
            lowers_top: step == Step::Share,
            pushes: match step {
                Step::Push(site) | Step::PushAndPop(site) | Step::PushAndReset(site) => Some(site),
                Step::Share | Step::Restore => None,
            },
            restores_top: !matches!(step, Step::Push(_) | Step::Share),
        }
    }
}

pub(super) fn needs_slot_from_entry(steps: &[CallStep]) -> bool {
    steps.iter().any(|call| !Work::of(call.step).saves_top)
}
