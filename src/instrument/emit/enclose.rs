//! Turns a function's body into a block, so that code can run after it however it returns.
//!
//! A `return` becomes a branch to the end of that block, and a tail call becomes a plain call and
//! such a branch. But a tail call leaves the function's handlers behind before the callee runs, and
//! a plain call does not. So one that a handler guards first branches out of the function's own
//! code, with its operands, and makes the call there:
//!
//! ```text
//!                                    body: {
//!                                        exit: {
//! try { return_call f(x) }                   try { br exit(x) }
//! the rest                                   the rest; br body
//!                                        }
//!                                        call f
//!                                    }
//! ```

use walrus::ir::{Block, Instr, InstrLocId, InstrSeqId, InstrSeqType, TryTableCatch};
use walrus::{FunctionId, HeapType, LocalFunction, Module, RefType, ValType};

use super::edit::{append_at, as_plain_call, defined_function};
use crate::instrument::plan::inner_blocks;

/// A tail call that was in a handler's range, and that is yet to be written outside it.
struct MovedCall {
    /// An empty block, which a branch in the call's place leaves with the call's operands.
    exit: InstrSeqId,
    /// The plain form of the call.
    call: Instr,
    position: InstrLocId,
}

/// A block whose returns are yet to be replaced.
struct PendingBlock {
    id: InstrSeqId,
    /// Whether it lies in the range of one of the function's handlers.
    is_guarded: bool,
}

/// Empties the function, and returns a block of type `results` that does what it did.
pub fn detach_body(module: &mut Module, id: FunctionId, results: InstrSeqType) -> InstrSeqId {
    let function = defined_function(&mut module.funcs, id);
    let entry = function.entry_block();
    let body = function.builder_mut().dangling_instr_seq(results).id();
    move_instructions(function, entry, body);

    for moved in replace_returns(function, body) {
        let operands = operand_types(module, &moved.call);
        let exit_type = InstrSeqType::new(&mut module.types, &[], &operands);
        let function = defined_function(&mut module.funcs, id);
        function.block_mut(moved.exit).ty = exit_type;
        write_moved_call(function, body, moved);
    }
    body
}

/// Turns each way of returning in `body` into a branch, and gives the calls that are left to write.
fn replace_returns(function: &mut LocalFunction, body: InstrSeqId) -> Vec<MovedCall> {
    let entry = function.entry_block();
    let mut moved_calls = Vec::new();
    let mut pending = vec![PendingBlock {
        id: body,
        is_guarded: false,
    }];
    while let Some(PendingBlock { id, is_guarded }) = pending.pop() {
        let code = &mut function.builder_mut().instr_seq(id);
        for (mut instruction, position) in std::mem::take(code.instrs_mut()) {
            inner_blocks(&instruction, |id| {
                let is_guarded = is_guarded || guarded_block(&instruction) == Some(id);
                pending.push(PendingBlock { id, is_guarded });
            });
            match as_plain_call(&instruction) {
                Some(call) if is_guarded => {
                    let exit = code.dangling_instr_seq(None).id();
                    code.br(exit);
                    moved_calls.push(MovedCall {
                        exit,
                        call,
                        position,
                    });
                }
                Some(call) => {
                    append_at(code, call, position);
                    code.br(body);
                }
                None if matches!(instruction, Instr::Return(_)) => {
                    code.br(body);
                }
                None => {
                    redirect_branches(&mut instruction, entry, body);
                    append_at(code, instruction, position);
                }
            }
        }
    }
    moved_calls
}

/// The block whose exceptions an instruction catches or delegates. The `catch` blocks of a legacy
/// `try` are outside its range.
fn guarded_block(instruction: &Instr) -> Option<InstrSeqId> {
    match instruction {
        Instr::TryTable(block) if !block.catches.is_empty() => Some(block.seq),
        Instr::Try(block) if !block.catches.is_empty() => Some(block.seq),
        _ => None,
    }
}

/// What a plain call takes from the operand stack: its arguments, and then its callee if it is
/// indirect.
fn operand_types(module: &Module, call: &Instr) -> Vec<ValType> {
    let (ty, callee) = match call {
        Instr::Call(call) => (module.funcs.get(call.func).ty(), None),
        Instr::CallIndirect(call) if module.tables.get(call.table).table64 => {
            (call.ty, Some(ValType::I64))
        }
        Instr::CallIndirect(call) => (call.ty, Some(ValType::I32)),
        Instr::CallRef(call) => {
            let reference = RefType {
                nullable: true,
                heap_type: HeapType::Concrete(call.ty),
            };
            (call.ty, Some(ValType::Ref(reference)))
        }
        _ => unreachable!("only a call is moved"),
    };
    let mut operands = module.types.params(ty).to_vec();
    operands.extend(callee);
    operands
}

/// Puts all that `body` holds into the call's exit block, and the call after that block.
fn write_moved_call(function: &mut LocalFunction, body: InstrSeqId, moved: MovedCall) {
    // body: { exit: { what body held; br body }; call }
    move_instructions(function, body, moved.exit);
    function.builder_mut().instr_seq(moved.exit).br(body);
    let code = &mut function.builder_mut().instr_seq(body);
    code.instr(Block { seq: moved.exit });
    append_at(code, moved.call, moved.position);
}

fn move_instructions(function: &mut LocalFunction, from: InstrSeqId, to: InstrSeqId) {
    function.block_mut(to).instrs = std::mem::take(&mut function.block_mut(from).instrs);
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
