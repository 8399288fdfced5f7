//! What can be told of a function from one pass over its code.
//!
//! Values are followed in the order of the text, with no regard for branches. That is enough for an
//! allocator, which does its arithmetic on a parameter first.

use std::collections::BTreeSet;

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use wasmparser::{MemArg, Operator, ValType};

use crate::module::Layout;

/// How far below a block its size is kept, in each of the allocators that we know.
const HEADER: i32 = -4;

#[derive(Clone, Copy, PartialEq)]
pub enum Value {
    Unknown,
    Constant(i32),
    /// A parameter plus a constant.
    Parameter(usize, i32),
}

#[derive(Default)]
pub struct Facts {
    /// Absent unless all are `i32`, with at most one result.
    pub signature: Option<(usize, usize)>,
    pub instructions: usize,
    pub calls: Vec<(u32, Vec<Value>)>,
    pub calls_indirectly: bool,
    pub constants: BTreeSet<i32>,
    /// The fixed addresses that it stores to.
    pub statics: BTreeSet<u32>,
    /// The parameter whose block header it reads.
    pub block: Option<usize>,
    /// The parameters that it adds a small constant to and then rounds down, as is done with a size.
    pub rounded: Option<usize>,
    pub rotates: bool,
    pub counts_zeros: bool,
    pub multiplies: bool,
    pub grows_memory: bool,
    pub sets_globals: bool,
}

impl Facts {
    pub fn calls(&self, function: u32) -> bool {
        self.calls.iter().any(|call| call.0 == function)
    }

    pub fn has_any(&self, constants: &[i32]) -> bool {
        constants.iter().any(|constant| self.constants.contains(constant))
    }
}

/// By function index.
pub fn gather(layout: &Layout) -> Vec<Facts> {
    (0..layout.function_count())
        .into_par_iter()
        .map(|function| of_function(layout, function).unwrap_or_default())
        .collect()
}

fn of_function(layout: &Layout, function: u32) -> Option<Facts> {
    let ty = layout.signature(function)?;
    let is_plain = ty.params().iter().chain(ty.results()).all(|&ty| ty == ValType::I32) && ty.results().len() <= 1;
    let mut walk = Walk {
        facts: Facts { signature: is_plain.then_some((ty.params().len(), ty.results().len())), ..Facts::default() },
        locals: (0..ty.params().len()).map(|position| (position as u32, Value::Parameter(position, 0))).collect(),
        stack: Vec::new(),
    };
    for instruction in layout.instructions(layout.body(function)?.start)? {
        walk.step(&instruction.ok()?, layout);
    }
    Some(walk.facts)
}

struct Walk {
    facts: Facts,
    locals: FxHashMap<u32, Value>,
    /// The top of the operand stack. What lies below it is unknown.
    stack: Vec<Value>,
}

impl Walk {
    fn pop(&mut self) -> Value {
        self.stack.pop().unwrap_or(Value::Unknown)
    }

    fn add(&mut self, sign: i32) -> Value {
        match (self.pop(), self.pop()) {
            (Value::Constant(b), Value::Constant(a)) => Value::Constant(a.wrapping_add(b.wrapping_mul(sign))),
            (Value::Constant(b), Value::Parameter(position, a)) => {
                Value::Parameter(position, a.wrapping_add(b.wrapping_mul(sign)))
            }
            (Value::Parameter(position, b), Value::Constant(a)) if sign > 0 => {
                Value::Parameter(position, a.wrapping_add(b))
            }
            _ => Value::Unknown,
        }
    }

    fn load(&mut self, memarg: &MemArg) -> Value {
        if let Value::Parameter(position, offset) = self.pop()
            && offset.wrapping_add(memarg.offset as i32) == HEADER
        {
            self.facts.block.get_or_insert(position);
        }
        Value::Unknown
    }

    fn step(&mut self, instruction: &Operator, layout: &Layout) {
        use Operator::*;
        self.facts.instructions += 1;
        self.facts.rotates |= matches!(instruction, I32Rotl);
        self.facts.multiplies |= matches!(instruction, I32Mul | I64Mul);
        let result = match *instruction {
            I32Const { value } => {
                self.facts.constants.insert(value);
                Value::Constant(value)
            }
            LocalGet { local_index } => self.locals.get(&local_index).copied().unwrap_or(Value::Unknown),
            LocalSet { local_index } | LocalTee { local_index } => {
                let value = self.pop();
                self.locals.insert(local_index, value);
                if matches!(instruction, LocalSet { .. }) {
                    return;
                }
                value
            }
            I32Add => self.add(1),
            I32Sub => self.add(-1),
            I32Load { memarg } | I32Load8U { memarg } => self.load(&memarg),
            I32Store { memarg } => {
                if let (_, Value::Constant(address)) = (self.pop(), self.pop()) {
                    self.facts.statics.insert((address as u32).wrapping_add(memarg.offset as u32));
                }
                return;
            }
            I32And => {
                if let (Value::Constant(-8 | -16), Value::Parameter(position, 11 | 19)) = (self.pop(), self.pop()) {
                    self.facts.rounded.get_or_insert(position);
                }
                Value::Unknown
            }
            I32Or | I32Xor | I32Shl | I32ShrU | I32Mul | I32Rotl | I32Eq | I32Ne | I32LtU | I32GtU | I32LeU
            | I32GeU => (self.pop(), self.pop(), Value::Unknown).2,
            Select => (self.pop(), self.pop(), self.pop(), Value::Unknown).3,
            Call { function_index } | ReturnCall { function_index } => {
                let (parameters, results) =
                    layout.signature(function_index).map_or((0, 0), |ty| (ty.params().len(), ty.results().len()));
                let mut arguments: Vec<_> = (0..parameters).map(|_| self.pop()).collect();
                arguments.reverse();
                self.facts.calls.push((function_index, arguments));
                return self.stack.extend(std::iter::repeat_n(Value::Unknown, results));
            }
            _ => {
                self.facts.counts_zeros |= matches!(instruction, I32Clz | I32Ctz);
                self.facts.grows_memory |= matches!(instruction, MemoryGrow { .. });
                self.facts.sets_globals |= matches!(instruction, GlobalSet { .. });
                self.facts.calls_indirectly |= matches!(instruction, CallIndirect { .. });
                return self.stack.clear();
            }
        };
        self.stack.push(result);
    }
}
