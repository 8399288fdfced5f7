//! What the constants in a module's code tell of where things lie in its memory.

use std::collections::{BTreeMap, BTreeSet};

use walrus::ir::{BinaryOp, Instr, Value};
use walrus::{FunctionId, GlobalId, LocalFunction, Module, ModuleTypes};

use super::body::inner_blocks;

/// The size of a frame on a stack in memory is a multiple of this.
const FRAME_ALIGNMENT: u64 = 4;

/// The constants of one function, and the little else that is needed to make sense of them.
#[derive(Default)]
pub struct Constants {
    /// Every integer constant, and the offset of every load and store. Any may be an address.
    pub all: BTreeSet<u64>,
    /// The constant addresses that it loads from.
    pub loaded: BTreeSet<u64>,
    /// The constants that it subtracts from something.
    pub subtracted: BTreeSet<u64>,
    /// The globals from which it subtracts what may be the size of a frame.
    pub lowered_globals: BTreeSet<GlobalId>,
    /// Whether it has a `memory.size` or a `memory.grow`.
    pub sizes_memory: bool,
    /// Whether it stores a single byte, or fills or copies memory.
    pub stores_bytes: bool,
    /// Whether it takes something and returns nothing, as a free function does.
    pub has_type_of_free: bool,
    pub callees: BTreeSet<FunctionId>,
}

/// The constants of each function that a module defines.
pub fn scan(module: &Module) -> BTreeMap<FunctionId, Constants> {
    let functions = module.funcs.iter_local();
    functions
        .map(|(id, function)| (id, Constants::of(function, &module.types)))
        .collect()
}

impl Constants {
    fn of(function: &LocalFunction, types: &ModuleTypes) -> Self {
        let mut constants = Self {
            has_type_of_free: !function.args.is_empty() && types.results(function.ty()).is_empty(),
            ..Self::default()
        };
        let mut pending = vec![function.entry_block()];
        while let Some(block) = pending.pop() {
            let mut earlier = [None, None];
            for (instruction, _) in &function.block(block).instrs {
                inner_blocks(instruction, |inner| pending.push(inner));
                constants.note(earlier, instruction);
                earlier = [earlier[1], Some(instruction)];
            }
        }
        constants
    }

    fn note(&mut self, [before_last, last]: [Option<&Instr>; 2], instruction: &Instr) {
        let operand = last.and_then(constant_of);
        match instruction {
            Instr::Const(_) => self.all.extend(constant_of(instruction)),
            Instr::Load(load) => {
                self.all.insert(load.arg.offset);
                let address = operand.map(|base| base.saturating_add(load.arg.offset));
                self.loaded.extend(address);
            }
            Instr::Store(store) => {
                self.all.insert(store.arg.offset);
                self.stores_bytes |= store.kind.width() == 1;
            }
            Instr::MemoryFill(_) | Instr::MemoryCopy(_) => self.stores_bytes = true,
            Instr::Binop(binary) if matches!(binary.op, BinaryOp::I32Sub | BinaryOp::I64Sub) => {
                self.subtracted.extend(operand);
                if let Some(Instr::GlobalGet(get)) = before_last
                    && operand.is_some_and(|size| size.is_multiple_of(FRAME_ALIGNMENT))
                {
                    self.lowered_globals.insert(get.global);
                }
            }
            Instr::MemorySize(_) | Instr::MemoryGrow(_) => self.sizes_memory = true,
            Instr::Call(call) => {
                self.callees.insert(call.func);
            }
            Instr::ReturnCall(call) => {
                self.callees.insert(call.func);
            }
            _ => {}
        }
    }
}

fn constant_of(instruction: &Instr) -> Option<u64> {
    match instruction {
        Instr::Const(constant) => unsigned(constant.value),
        _ => None,
    }
}

/// An integer as an address. Gives nothing for a value of any other type.
pub fn unsigned(value: Value) -> Option<u64> {
    match value {
        Value::I32(number) => Some(number.cast_unsigned().into()),
        Value::I64(number) => Some(number.cast_unsigned()),
        _ => None,
    }
}
