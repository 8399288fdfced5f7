//! Turns a function's body into a block, so that code can run after it however it returns.

use walrus::LocalFunction;
use walrus::ir::{Instr, InstrSeqId, InstrSeqType, TryTableCatch};

use super::edit::{append_at, as_plain_call};
use crate::instrument::plan::inner_blocks;

/// Empties the function, and returns a block of type `results` that does what it did. Each way of
/// returning becomes a branch to the end of that block.
pub fn detach_body(function: &mut LocalFunction, results: InstrSeqType) -> InstrSeqId {
    let entry = function.entry_block();
    let body = function.builder_mut().dangling_instr_seq(results).id();
    function.block_mut(body).instrs = std::mem::take(&mut function.block_mut(entry).instrs);

    let mut pending = vec![body];
    while let Some(block) = pending.pop() {
        let code = &mut function.builder_mut().instr_seq(block);
        for (mut instruction, position) in std::mem::take(code.instrs_mut()) {
            inner_blocks(&instruction, |inner| pending.push(inner));
            if let Some(call) = as_plain_call(&instruction) {
                append_at(code, call, position);
                code.br(body);
            } else if let Instr::Return(_) = instruction {
                code.br(body);
            } else {
                redirect_branches(&mut instruction, entry, body);
                append_at(code, instruction, position);
            }
        }
    }
    body
}

fn redirect_branches(instruction: &mut Instr, from: InstrSeqId, to: InstrSeqId) {
    for label in labels(instruction) {
        if *label == from {
            *label = to;
        }
    }
}

/// The blocks that an instruction can branch to.
fn labels(instruction: &mut Instr) -> Vec<&mut InstrSeqId> {
    match instruction {
        Instr::Br(branch) => vec![&mut branch.block],
        Instr::BrIf(branch) => vec![&mut branch.block],
        Instr::BrOnNull(branch) => vec![&mut branch.block],
        Instr::BrOnNonNull(branch) => vec![&mut branch.block],
        Instr::BrOnCast(branch) => vec![&mut branch.block],
        Instr::BrOnCastFail(branch) => vec![&mut branch.block],
        Instr::BrTable(table) => {
            let cases = table.blocks.iter_mut();
            cases.chain([&mut table.default]).collect()
        }
        Instr::TryTable(block) => block.catches.iter_mut().map(catch_label).collect(),
        _ => Vec::new(),
    }
}

fn catch_label(catch: &mut TryTableCatch) -> &mut InstrSeqId {
    match catch {
        TryTableCatch::Catch { label, .. }
        | TryTableCatch::CatchRef { label, .. }
        | TryTableCatch::CatchAll { label }
        | TryTableCatch::CatchAllRef { label } => label,
    }
}
