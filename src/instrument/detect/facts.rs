//! Gathers the [`Facts`] of each function, in one pass over its code.
//!
//! The pass runs the code on [`Value`]s, each of which is a constant, a parameter plus a constant,
//! or unknown. It goes in the order of the text, with no regard for branches. That is enough for an
//! allocator, which does its arithmetic on a parameter first. For example:
//!
//! ```text
//! local.get 0     parameter 0
//! i32.const 4     parameter 0, constant 4
//! i32.sub         parameter 0 plus -4
//! i32.load        unknown, and parameter 0 is noted as a block whose header is read
//! ```
//!
//! An instruction that is not modelled makes the whole operand stack unknown.

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use wasmparser::{FuncType, Operator, ValType};

use crate::module::{FunctionIndex, Layout};
use crate::toolchain::{Call, Facts, Limit, ModuleFacts, Returns, Signature, Value};

/// Where a block's size is kept, relative to the block, in each of the known allocators.
const HEADER: i32 = -4;
/// Linkers put nothing below this. Such an address is a field of a pointer that was null on another
/// branch.
const LOWEST_STATIC: u32 = 1024;
/// The longest body of a function whose calls are seen through.
const LONGEST_ACCESSOR_BYTES: u32 = 24;

/// The facts of every function.
///
/// Some compilers do not inline even `chunk.size()`, so the shortest functions are gone through
/// first, and calls to them are then seen through.
pub fn gather(layout: &Layout) -> ModuleFacts {
    let functions = (0..layout.function_count())
        .into_par_iter()
        .map(FunctionIndex);
    let accessors: Vec<_> = functions
        .clone()
        .map(|function| accessor_of(layout, function).unwrap_or_default())
        .collect();
    let facts = functions
        .map(|function| match Pass::run(layout, function, &accessors) {
            Some(pass) => pass.facts,
            None => Facts::default(),
        })
        .collect();
    ModuleFacts::new(facts)
}

/// What a function does with its parameters. It is right only for code with no branch.
#[derive(Clone, Copy, Default)]
struct Accessor {
    /// The first address that it loads from.
    reads: Value,
    returns: Value,
}

fn accessor_of(layout: &Layout, function: FunctionIndex) -> Option<Accessor> {
    if layout.body(function)?.byte_count() > LONGEST_ACCESSOR_BYTES {
        return None;
    }
    Some(Pass::run(layout, function, &[])?.as_accessor)
}

/// The state of the pass over one function.
struct Pass<'a> {
    layout: &'a Layout<'a>,
    /// What each short function does, by function index. Empty while those are being found.
    accessors: &'a [Accessor],
    facts: Facts,
    /// What a caller could see through, if the function is short.
    as_accessor: Accessor,
    locals: FxHashMap<u32, Value>,
    /// The top of the operand stack. What lies below it is unknown.
    stack: Vec<Value>,
}

impl<'a> Pass<'a> {
    /// None for an import, and for code that cannot be read.
    fn run(layout: &'a Layout, function: FunctionIndex, accessors: &'a [Accessor]) -> Option<Self> {
        let ty = layout.signature(function)?;
        let parameters = (0..ty.params().len())
            .map(|position| (position as u32, Value::Parameter { position, added: 0 }));
        let mut pass = Self {
            layout,
            accessors,
            facts: Facts {
                signature: plain_signature(ty),
                ..Facts::default()
            },
            as_accessor: Accessor::default(),
            locals: parameters.collect(),
            stack: Vec::new(),
        };
        for instruction in layout.instructions(layout.body(function)?.start)? {
            pass.step(&instruction.ok()?);
        }
        Some(pass)
    }

    fn step(&mut self, instruction: &Operator) {
        use Operator::*;
        self.note_kind(instruction);
        match *instruction {
            I32Const { value } => {
                self.facts.constants.insert(value);
                self.stack.push(Value::Constant(value));
            }
            LocalGet { local_index } => {
                let value = self.locals.get(&local_index).copied();
                self.stack.push(value.unwrap_or_default());
            }
            LocalSet { local_index } => {
                let value = self.pop();
                self.locals.insert(local_index, value);
            }
            LocalTee { local_index } => {
                let value = self.pop();
                self.locals.insert(local_index, value);
                self.stack.push(value);
            }
            I32Add => self.add(),
            I32Sub => self.subtract(),
            I32And => self.mask(),
            I32LtU | I32GtU | I32LeU | I32GeU => self.compare(),
            I32Or | I32Xor | I32Shl | I32ShrU | I32Mul | I32Rotl | I32Eq | I32Ne => {
                self.replace_with_unknown(2);
            }
            Select => self.replace_with_unknown(3),
            I32Load { memarg } | I32Load8U { memarg } => {
                let address = self.pop().plus(memarg.offset as i32);
                self.note_read(address);
                self.stack.push(Value::Unknown);
            }
            I32Store { memarg } => self.store(memarg.offset as u32),
            Call { function_index } | ReturnCall { function_index } => {
                self.call(FunctionIndex(function_index));
            }
            End => {
                self.as_accessor.returns = self.pop();
                self.stack.clear();
            }
            _ => self.stack.clear(),
        }
    }

    /// Notes the facts that an instruction gives whatever its operands are.
    fn note_kind(&mut self, instruction: &Operator) {
        use Operator::*;
        self.facts.instructions += 1;
        match instruction {
            I32Rotl => self.facts.rotates = true,
            I32Mul | I64Mul => self.facts.multiplies = true,
            I32Clz | I32Ctz => self.facts.counts_zeros = true,
            MemoryGrow { .. } => self.facts.grows_memory = true,
            GlobalSet { .. } => self.facts.sets_globals = true,
            CallIndirect { .. } => self.facts.calls_indirectly = true,
            _ => {}
        }
    }

    fn pop(&mut self) -> Value {
        self.stack.pop().unwrap_or_default()
    }

    /// The two operands of an instruction, in the order in which they were pushed.
    fn pop_two(&mut self) -> (Value, Value) {
        let right = self.pop();
        let left = self.pop();
        (left, right)
    }

    fn replace_with_unknown(&mut self, operands: usize) {
        self.stack
            .truncate(self.stack.len().saturating_sub(operands));
        self.stack.push(Value::Unknown);
    }

    fn add(&mut self) {
        let sum = match self.pop_two() {
            (other, Value::Constant(constant)) | (Value::Constant(constant), other) => {
                other.plus(constant)
            }
            _ => Value::Unknown,
        };
        self.stack.push(sum);
    }

    fn subtract(&mut self) {
        let difference = match self.pop_two() {
            (left, Value::Constant(right)) => left.plus(right.wrapping_neg()),
            _ => Value::Unknown,
        };
        self.stack.push(difference);
    }

    /// A size gets room for its header, and is rounded up to 8 or 16, as in `(size + 11) & -8`.
    fn mask(&mut self) {
        if let (Value::Parameter { position, added }, Value::Constant(-8 | -16)) = self.pop_two()
            && matches!(added, 11 | 19)
        {
            self.facts.size_parameter.get_or_insert(position);
        }
        self.stack.push(Value::Unknown);
    }

    fn compare(&mut self) {
        if let (Value::Parameter { added, .. }, Value::Constant(constant)) = self.pop_two() {
            self.facts.limits.push(Limit { constant, added });
        }
        self.stack.push(Value::Unknown);
    }

    fn note_read(&mut self, address: Value) {
        match address {
            Value::Parameter {
                position,
                added: HEADER,
            } => {
                self.facts.block_parameter.get_or_insert(position);
            }
            Value::Constant(address) => {
                self.facts.loaded_statics.insert(address as u32);
            }
            _ => {}
        }
        if self.as_accessor.reads == Value::Unknown {
            self.as_accessor.reads = address;
        }
    }

    fn store(&mut self, offset: u32) {
        if let (Value::Constant(base), _) = self.pop_two() {
            let address = (base as u32).wrapping_add(offset);
            if address >= LOWEST_STATIC {
                self.facts.stored_statics.insert(address);
            }
        }
    }

    fn call(&mut self, callee: FunctionIndex) {
        let ty = self.layout.signature(callee);
        let parameter_count = ty.map_or(0, |ty| ty.params().len());
        let result_count = ty.map_or(0, |ty| ty.results().len());
        let mut arguments: Vec<_> = (0..parameter_count).map(|_| self.pop()).collect();
        arguments.reverse();

        let accessor = self.accessors.get(callee.index()).copied();
        let Accessor { reads, returns } = accessor.unwrap_or_default();
        self.note_read(as_seen_by_caller(reads, &arguments));
        let result = as_seen_by_caller(returns, &arguments);
        self.stack.extend(std::iter::repeat_n(result, result_count));
        self.facts.calls.push(Call { callee, arguments });
    }
}

/// Puts a call's arguments in place of the callee's parameters.
fn as_seen_by_caller(value: Value, arguments: &[Value]) -> Value {
    match value {
        Value::Parameter { position, added } => arguments[position].plus(added),
        _ => value,
    }
}

/// None unless every parameter is an `i32`, and there is at most one result, an `i32` too.
fn plain_signature(ty: &FuncType) -> Option<Signature> {
    let returns = match ty.results() {
        [] => Returns::Nothing,
        [ValType::I32] => Returns::Value,
        _ => return None,
    };
    let is_plain = ty.params().iter().all(|&ty| ty == ValType::I32);
    is_plain.then_some(Signature {
        parameters: ty.params().len(),
        returns,
    })
}
