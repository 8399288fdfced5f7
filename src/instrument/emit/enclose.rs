//! Turns a function's body into a block, so that code can run after it however it returns.

use walrus::LocalFunction;
use walrus::ir::{Br, Instr, InstrLocId, InstrSeqId, InstrSeqType, TryTableCatch};

use super::edit::as_plain_call;
use crate::instrument::plan::inner_blocks;

/// Empties the function, and returns a block of type `results` that does what it did.
pub fn detach_body(function: &mut LocalFunction, results: InstrSeqType) -> InstrSeqId {
    let entry = function.entry_block();
    let body = function.builder_mut().dangling_instr_seq(results).id();
    function.block_mut(body).instrs = std::mem::take(&mut function.block_mut(entry).instrs);

    let mut pending = vec![body];
    while let Some(block) = pending.pop() {
        let mut rewritten = Vec::new();
        for (mut instruction, position) in std::mem::take(&mut function.block_mut(block).instrs) {
            inner_blocks(&instruction, |inner| pending.push(inner));
            for label in labels(&mut instruction)
                .into_iter()
                .filter(|label| **label == entry)
            {
                *label = body;
            }
            let last_call = as_plain_call(&instruction);
            if last_call.is_none() && !matches!(instruction, Instr::Return(_)) {
                rewritten.push((instruction, position));
                continue;
            }
            rewritten.extend(last_call.map(|call| (call, position)));
            rewritten.push((Br { block: body }.into(), InstrLocId::default()));
        }
        function.block_mut(block).instrs = rewritten;
    }
    body
}

fn labels(instruction: &mut Instr) -> Vec<&mut InstrSeqId> {
    match instruction {
        Instr::Br(branch) => vec![&mut branch.block],
        Instr::BrIf(branch) => vec![&mut branch.block],
        Instr::BrOnNull(branch) => vec![&mut branch.block],
        Instr::BrOnNonNull(branch) => vec![&mut branch.block],
        Instr::BrOnCast(branch) => vec![&mut branch.block],
        Instr::BrOnCastFail(branch) => vec![&mut branch.block],
        Instr::BrTable(table) => table
            .blocks
            .iter_mut()
            .chain([&mut table.default])
            .collect(),
        Instr::TryTable(block) => block
            .catches
            .iter_mut()
            .map(|catch| match catch {
                TryTableCatch::Catch { label, .. }
                | TryTableCatch::CatchRef { label, .. }
                | TryTableCatch::CatchAll { label }
                | TryTableCatch::CatchAllRef { label } => label,
            })
            .collect(),
        _ => Vec::new(),
    }
}
