//! Carries out the plan's steps in the guest's functions.

use rayon::prelude::*;
use walrus::ir::Instr;
use walrus::{FunctionId, InstrSeqBuilder, LocalFunction, LocalId, Module, ValType};

use super::edit::as_plain_call;
use super::log_writer::Log;
use super::watch::Watch;
use crate::instrument::plan::{Body, CallGraph, CallStep, Plan, Step};
use crate::module::OriginalOffset;

/// Also reports every `memory.grow`.
pub fn add(module: &mut Module, graph: &CallGraph, plan: &Plan, log: &Log, watch: &Watch) {
    // Walrus numbers the locals of each function afresh, so one id serves them all.
    let slot = module.locals.add(ValType::I32);
    module
        .funcs
        .par_iter_local_mut()
        .for_each(|(id, function)| {
            let (Some(body), Some(steps)) =
                (graph.bodies.get(id.into()), plan.steps.get(id.into()))
            else {
                return;
            };
            if body.grows_memory || !steps.is_empty() {
                let is_outside = plan.regions.program.contains(id.into());
                let report_memory = if is_outside {
                    watch.report_memory_outside
                } else {
                    watch.report_memory
                };
                Rewriter {
                    steps,
                    log,
                    slot,
                    report_memory,
                    host_grower: graph.growing_import,
                    has_handlers: body.handlers.is_some(),
                }
                .rewrite(function, body);
            }
        });
}

struct Rewriter<'a> {
    steps: &'a [CallStep],
    log: &'a Log,
    slot: LocalId,
    report_memory: FunctionId,
    host_grower: Option<FunctionId>,
    has_handlers: bool,
}

impl Rewriter<'_> {
    fn rewrite(&self, function: &mut LocalFunction, body: &Body) {
        for &block in &body.blocks_to_edit {
            self.rewrite_block(&mut function.builder_mut().instr_seq(block));
        }
        if self.steps.iter().any(|call| {
            matches!(
                call.step,
                Step::Push(_) | Step::PushAndReset(_) | Step::Share
            )
        }) {
            function
                .builder_mut()
                .func_body()
                .global_get_at(0, self.log.stack_top)
                .local_set_at(1, self.slot);
        }
    }

    fn rewrite_block(&self, code: &mut InstrSeqBuilder) {
        let (top, slot) = (self.log.stack_top, self.slot);
        for (instruction, position) in std::mem::take(code.instrs_mut()) {
            let step = (!position.is_default())
                .then(|| {
                    self.steps
                        .binary_search_by_key(&OriginalOffset(position.data()), |call| call.offset)
                        .ok()
                })
                .flatten()
                .map(|found| self.steps[found].step);
            match step {
                Some(Step::Push(site) | Step::PushAndReset(site)) => {
                    self.log.push_frame(code, slot, site)
                }
                Some(Step::PushAndPop(site)) => {
                    self.log
                        .push_frame(code.global_get(top).local_set(slot), slot, site)
                }
                Some(Step::Share) => _ = code.local_get(slot).global_set(top),
                Some(Step::Restore) => _ = code.global_get(top).local_set(slot),
                None => {}
            }
            let grows_memory = matches!(instruction, Instr::MemoryGrow(_))
                || matches!(&instruction, Instr::Call(call) if Some(call.func) == self.host_grower);
            // The top can be put back only if the call returns here. Its chain of tail calls is short, so the engine's
            // stack stays bounded. Inside a handler, the change would catch what the tail call does not.
            let plain = as_plain_call(&instruction)
                .filter(|_| matches!(step, Some(Step::PushAndReset(_))) && !self.has_handlers);
            let returns = plain.is_some();
            code.instrs_mut()
                .push((plain.unwrap_or(instruction), position));
            if let Some(Step::PushAndPop(_) | Step::PushAndReset(_) | Step::Restore) = step {
                code.local_get(slot).global_set(top);
            }
            if returns {
                code.return_();
            }
            if grows_memory {
                code.call(self.report_memory);
            }
        }
        code.instrs_mut().shrink_to_fit();
    }
}
