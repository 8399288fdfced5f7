//! What one pass over a function's instructions tells the plan.

use walrus::ir::{BinaryOp, Instr, InstrLocId, InstrSeqId, LegacyCatch};
use walrus::{FunctionId, LocalFunction, TypeId};

use super::node::NodeId;
use super::outline::{Handlers, LandmarkKind, Outline};
use super::signatures::Signatures;
use crate::module::OriginalOffset;

/// A call instruction of any kind.
#[derive(Clone, Copy)]
pub struct Call {
    /// The callee, or its signature if the call is indirect.
    pub target: NodeId,
    pub offset: OriginalOffset,
    pub is_tail: bool,
    pub in_loop: bool,
}

/// A summary of a function's code.
#[derive(Default)]
pub struct Body {
    /// In the order of their offsets.
    pub calls: Vec<Call>,
    /// The blocks that hold a call or a `memory.grow`, so that a pass can skip all others.
    pub blocks_to_edit: Vec<InstrSeqId>,
    /// Whether the function is copied, so that walrus has none of its code.
    pub is_copied: bool,
    /// The kind of exception handler that the function has, if it has any.
    pub handlers: Option<Handlers>,
    /// Whether it has a `memory.grow`, or calls the import that does the work of one.
    pub grows_memory: bool,
    pub(super) reads_memory_size: bool,
    /// The functions that it names in a `ref.func`.
    pub(super) references: Vec<FunctionId>,
}

/// A block that the scan has yet to read.
struct PendingBlock {
    id: InstrSeqId,
    in_loop: bool,
}

impl Body {
    /// Lists a function's blocks and calls. On the way it drops the original offset of each
    /// instruction that cannot trap, since on a large module those offsets take gigabytes.
    pub(super) fn scan(function: &mut LocalFunction, signatures: &Signatures) -> Self {
        function.instruction_mapping = Vec::new();
        let mut body = Self::default();
        let mut pending = vec![PendingBlock {
            id: function.entry_block(),
            in_loop: false,
        }];
        while let Some(PendingBlock { id, in_loop }) = pending.pop() {
            let block = function.block_mut(id);
            block.end = InstrLocId::default();
            let mut needs_edit = false;
            for (instruction, position) in &mut block.instrs {
                inner_blocks(instruction, |id| {
                    let in_loop = in_loop || matches!(instruction, Instr::Loop(_));
                    pending.push(PendingBlock { id, in_loop });
                });
                if let Some(target) = call_target(instruction, signatures) {
                    body.calls.push(Call {
                        target,
                        offset: OriginalOffset(position.data()),
                        is_tail: is_tail_call(instruction),
                        in_loop,
                    });
                    needs_edit = true;
                } else if never_traps(instruction) {
                    *position = InstrLocId::default();
                } else {
                    body.note(instruction);
                    needs_edit |= matches!(instruction, Instr::MemoryGrow(_));
                }
            }
            if needs_edit {
                body.blocks_to_edit.push(id);
            }
        }
        body.calls.sort_unstable_by_key(|call| call.offset);
        body
    }

    pub(super) fn of_outline(outline: &Outline, types: &[TypeId], signatures: &Signatures) -> Self {
        let mut body = Self {
            is_copied: true,
            handlers: outline.handlers,
            reads_memory_size: outline.reads_memory_size,
            ..Self::default()
        };
        for landmark in &outline.landmarks {
            let target = match landmark.kind {
                LandmarkKind::Call(callee) => callee.into(),
                LandmarkKind::IndirectCall { type_index, .. } => {
                    signatures.node(types[type_index as usize])
                }
                LandmarkKind::MemoryGrow => {
                    body.grows_memory = true;
                    continue;
                }
                LandmarkKind::BlockOfType(_) | LandmarkKind::GlobalSet(_) => continue,
            };
            body.calls.push(Call {
                target,
                offset: landmark.offset,
                is_tail: false,
                in_loop: landmark.in_loop,
            });
        }
        body
    }

    /// Takes in an instruction that is no call.
    fn note(&mut self, instruction: &Instr) {
        match instruction {
            Instr::MemoryGrow(_) => self.grows_memory = true,
            Instr::MemorySize(_) => self.reads_memory_size = true,
            Instr::RefFunc(reference) => self.references.push(reference.func),
            Instr::TryTable(_) => self.handlers = Some(Handlers::TryTable),
            Instr::Try(_) => self.handlers = Some(Handlers::Legacy),
            _ => {}
        }
    }

    pub(super) fn has_call_to(&self, target: NodeId) -> bool {
        self.calls.iter().any(|call| call.target == target)
    }

    pub(super) fn tail_calls(&self) -> impl Iterator<Item = &Call> {
        self.calls.iter().filter(|call| call.is_tail)
    }
}

/// Visits the blocks directly inside an instruction.
pub fn inner_blocks(instruction: &Instr, mut visit: impl FnMut(InstrSeqId)) {
    match instruction {
        Instr::Block(block) => visit(block.seq),
        Instr::Loop(block) => visit(block.seq),
        Instr::TryTable(block) => visit(block.seq),
        Instr::IfElse(branches) => {
            visit(branches.consequent);
            visit(branches.alternative);
        }
        Instr::Try(block) => {
            visit(block.seq);
            for catch in &block.catches {
                match catch {
                    LegacyCatch::Catch { handler, .. } | LegacyCatch::CatchAll { handler } => {
                        visit(*handler);
                    }
                    LegacyCatch::Delegate { .. } => {}
                }
            }
        }
        _ => {}
    }
}

/// Gives nothing for an instruction that is no call.
fn call_target(instruction: &Instr, signatures: &Signatures) -> Option<NodeId> {
    Some(match instruction {
        Instr::Call(call) => call.func.into(),
        Instr::ReturnCall(call) => call.func.into(),
        Instr::CallIndirect(call) => signatures.node(call.ty),
        Instr::ReturnCallIndirect(call) => signatures.node(call.ty),
        Instr::CallRef(call) => signatures.node(call.ty),
        Instr::ReturnCallRef(call) => signatures.node(call.ty),
        _ => return None,
    })
}

fn is_tail_call(instruction: &Instr) -> bool {
    matches!(
        instruction,
        Instr::ReturnCall(_) | Instr::ReturnCallIndirect(_) | Instr::ReturnCallRef(_)
    )
}

/// Whether an instruction is one of the common ones that cannot be the place of a frame in a trap's
/// stack.
fn never_traps(instruction: &Instr) -> bool {
    use BinaryOp::{I32DivS, I32DivU, I32RemS, I32RemU, I64DivS, I64DivU, I64RemS, I64RemU};
    match instruction {
        Instr::Binop(binary) => !matches!(
            binary.op,
            I32DivS | I32DivU | I32RemS | I32RemU | I64DivS | I64DivU | I64RemS | I64RemU
        ),
        Instr::LocalGet(_) | Instr::LocalSet(_) | Instr::LocalTee(_) => true,
        Instr::GlobalGet(_) | Instr::GlobalSet(_) => true,
        Instr::Block(_) | Instr::Loop(_) | Instr::IfElse(_) | Instr::Br(_) | Instr::BrIf(_) => true,
        Instr::Const(_) | Instr::Drop(_) | Instr::Select(_) => true,
        _ => false,
    }
}
