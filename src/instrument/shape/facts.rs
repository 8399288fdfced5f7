//! What can be told of a function from one pass over its code.
//!
//! Values are followed in the order of the text, with no regard for branches. That is enough for an
//! allocator, which does its arithmetic on a parameter first.

use std::collections::BTreeSet;

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use wasmparser::{Operator, ValType};

use crate::module::Layout;

/// How far below a block its size is kept, in each of the allocators that we know.
const HEADER: i32 = -4;

/// Linkers put nothing below this. Such an address is a field of a pointer that was null on another branch.
const LOWEST_STATIC: u32 = 1024;
const LONGEST_ACCESSOR_BYTES: usize = 24;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Value {
    #[default]
    Unknown,
    Constant(i32),
    /// A parameter plus a constant.
    Parameter(usize, i32),
}

impl Value {
    fn plus(self, amount: i32) -> Self {
        match self {
            Self::Unknown => self,
            Self::Constant(value) => Self::Constant(value.wrapping_add(amount)),
            Self::Parameter(position, value) => {
                Self::Parameter(position, value.wrapping_add(amount))
            }
        }
    }

    /// A callee's value as its caller sees it.
    fn given(self, arguments: &[Self]) -> Self {
        if let Self::Parameter(position, amount) = self {
            arguments[position].plus(amount)
        } else {
            self
        }
    }
}

#[derive(Default)]
pub struct Facts {
    /// Absent unless all are `i32`, with at most one result.
    pub signature: Option<(usize, usize)>,
    pub instructions: usize,
    pub calls: Vec<(u32, Vec<Value>)>,
    pub calls_indirectly: bool,
    pub constants: BTreeSet<i32>,
    /// Each constant that a parameter is compared with, and what was added to the parameter first.
    limits: Vec<(i32, i32)>,
    /// The fixed addresses that it stores to.
    pub statics: BTreeSet<u32>,
    /// The fixed addresses that it loads from.
    loaded: BTreeSet<u32>,
    /// The parameter whose block header it reads.
    pub block: Option<usize>,
    /// The parameters that it adds a small constant to and then rounds down, as is done with a size.
    pub rounded: Option<usize>,
    /// These two are right only for code with no branch.
    returns: Value,
    first_read: Value,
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

    /// What is added to a parameter before it is held against one of these limits. A wrapper that the
    /// allocator was inlined into may add its header.
    pub fn added_before(&self, limits: &[i32]) -> Option<i32> {
        self.limits
            .iter()
            .find(|(limit, _)| limits.contains(limit))
            .map(|(_, added)| *added)
    }

    /// The statics that it both reads and writes, as it would a pointer to free space and not `errno`.
    pub fn updated(&self) -> impl Iterator<Item = &u32> {
        self.statics.intersection(&self.loaded)
    }

    pub fn has_any(&self, constants: &[i32]) -> bool {
        constants
            .iter()
            .any(|constant| self.constants.contains(constant))
    }
}

/// By function index. Older Rust does not inline even `chunk.size()`, so accessors are gone through first.
pub fn gather(layout: &Layout) -> Vec<Facts> {
    let all = || (0..layout.function_count()).into_par_iter();
    let is_short = |function| {
        layout
            .body(function)
            .is_some_and(|body| body.len() <= LONGEST_ACCESSOR_BYTES)
    };
    let accessors: Vec<_> = all()
        .map(|function| {
            is_short(function)
                .then(|| of_function(layout, function, &[]))
                .flatten()
        })
        .collect();
    all()
        .map(|function| of_function(layout, function, &accessors).unwrap_or_default())
        .collect()
}

fn of_function(layout: &Layout, function: u32, accessors: &[Option<Facts>]) -> Option<Facts> {
    let ty = layout.signature(function)?;
    let is_plain = ty
        .params()
        .iter()
        .chain(ty.results())
        .all(|&ty| ty == ValType::I32)
        && ty.results().len() <= 1;
    let mut walk = Walk {
        facts: Facts {
            signature: is_plain.then_some((ty.params().len(), ty.results().len())),
            ..Facts::default()
        },
        locals: (0..ty.params().len())
            .map(|position| (position as u32, Value::Parameter(position, 0)))
            .collect(),
        stack: Vec::new(),
    };
    for instruction in layout.instructions(layout.body(function)?.start)? {
        walk.step(&instruction.ok()?, layout, accessors);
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
            (Value::Constant(right), left) => left.plus(right.wrapping_mul(sign)),
            (right, Value::Constant(left)) if sign > 0 => right.plus(left),
            _ => Value::Unknown,
        }
    }

    fn read(&mut self, address: Value) -> Value {
        if let Value::Parameter(position, HEADER) = address {
            self.facts.block.get_or_insert(position);
        }
        if let Value::Constant(address) = address {
            self.facts.loaded.insert(address as u32);
        }
        if self.facts.first_read == Value::Unknown {
            self.facts.first_read = address;
        }
        Value::Unknown
    }

    fn step(&mut self, instruction: &Operator, layout: &Layout, accessors: &[Option<Facts>]) {
        use Operator::*;
        self.facts.instructions += 1;
        self.facts.rotates |= matches!(instruction, I32Rotl);
        self.facts.multiplies |= matches!(instruction, I32Mul | I64Mul);
        let result = match *instruction {
            I32Const { value } => {
                self.facts.constants.insert(value);
                Value::Constant(value)
            }
            LocalGet { local_index } => self
                .locals
                .get(&local_index)
                .copied()
                .unwrap_or(Value::Unknown),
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
            I32Load { memarg } | I32Load8U { memarg } => {
                let address = self.pop().plus(memarg.offset as i32);
                self.read(address)
            }
            End => {
                return self.facts.returns =
                    std::mem::take(&mut self.stack).pop().unwrap_or_default();
            }
            I32Store { memarg } => {
                if let (_, Value::Constant(address)) = (self.pop(), self.pop()) {
                    self.facts.statics.extend(
                        Some((address as u32).wrapping_add(memarg.offset as u32))
                            .filter(|&at| at >= LOWEST_STATIC),
                    );
                }
                return;
            }
            I32And => {
                if let (Value::Constant(-8 | -16), Value::Parameter(position, 11 | 19)) =
                    (self.pop(), self.pop())
                {
                    self.facts.rounded.get_or_insert(position);
                }
                Value::Unknown
            }
            I32LtU | I32GtU | I32LeU | I32GeU => {
                if let (Value::Constant(limit), Value::Parameter(_, added)) =
                    (self.pop(), self.pop())
                {
                    self.facts.limits.push((limit, added));
                }
                Value::Unknown
            }
            I32Or | I32Xor | I32Shl | I32ShrU | I32Mul | I32Rotl | I32Eq | I32Ne => {
                (self.pop(), self.pop(), Value::Unknown).2
            }
            Select => (self.pop(), self.pop(), self.pop(), Value::Unknown).3,
            Call { function_index } | ReturnCall { function_index } => {
                let (parameters, results) = layout
                    .signature(function_index)
                    .map_or((0, 0), |ty| (ty.params().len(), ty.results().len()));
                let mut arguments: Vec<_> = (0..parameters).map(|_| self.pop()).collect();
                arguments.reverse();
                let accessor = accessors
                    .get(function_index as usize)
                    .and_then(Option::as_ref);
                let [read, result] = accessor
                    .map(|known| [known.first_read, known.returns])
                    .unwrap_or_default()
                    .map(|value| value.given(&arguments));
                self.read(read);
                self.facts.calls.push((function_index, arguments));
                return self.stack.extend(std::iter::repeat_n(result, results));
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
