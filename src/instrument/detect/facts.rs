//! Gathers the [`Facts`] of each function, in one pass over its code.
//!
//! The pass runs the code on [`Value`]s, each of which is a constant, something plus a constant,
//! or unknown. It goes in the order of the text, with no regard for branches. That is enough for an
//! allocator, which does its arithmetic on a parameter first. For example:
//!
//! ```text
//! local.get 0     parameter 0
//! i32.const 4     parameter 0, constant 4
//! i32.sub         parameter 0 plus -4
//! i32.load        unknown
//! i32.const 1040  unknown, constant 1040
//! i32.add         something plus 1040
//! i32.load        unknown, and a table at 1040 is noted as being read
//! ```
//!
//! An instruction that is not modelled gives unknown results.

use rayon::prelude::*;
use wasmparser::{BlockType, FuncType, Operator, ValType};

use crate::interpreter::fixed_arity;
use crate::module::{FunctionIndex, Layout, MOST_LOCALS, OriginalOffset};
use crate::toolchain::{Access, Call, Facts, Limit, ModuleFacts, Place, Returns, Signature, Value};

/// Linkers put nothing below this, so a smaller constant that is added to something is no table.
const LOWEST_STATIC: u32 = 1024;

/// The facts of every function. `globals` has the value of each global that never changes.
pub fn gather(layout: &Layout, globals: &[Option<i32>]) -> ModuleFacts {
    let facts = (0..layout.function_count())
        .into_par_iter()
        .map(|function| Pass::run(layout, globals, FunctionIndex(function)).unwrap_or_default())
        .collect();
    ModuleFacts::new(facts)
}

/// The state of the pass over one function.
struct Pass<'a> {
    layout: &'a Layout<'a>,
    globals: &'a [Option<i32>],
    facts: Facts,
    /// Of the instruction at hand.
    offset: OriginalOffset,
    /// By index. Those past the end have not been set.
    locals: Vec<Value>,
    /// The top of the innermost block's operand stack. What lies below it is unknown.
    stack: Vec<Value>,
    /// For each open block, the operand stack as it will be after the block's end.
    outer_stacks: Vec<Vec<Value>>,
}

impl<'a> Pass<'a> {
    /// None for an import, and for code that cannot be read.
    fn run(
        layout: &'a Layout,
        globals: &'a [Option<i32>],
        function: FunctionIndex,
    ) -> Option<Facts> {
        let ty = layout.signature(function)?;
        let body = layout.body(function)?;
        let parameters =
            (0..ty.params().len()).map(|position| Value::Parameter { position, added: 0 });
        let mut pass = Self {
            layout,
            globals,
            facts: Facts {
                signature: plain_signature(ty),
                ..Facts::default()
            },
            offset: body.start,
            locals: parameters.collect(),
            stack: Vec::new(),
            outer_stacks: Vec::new(),
        };
        let mut instructions = layout.instructions(body.start)?;
        while !instructions.eof() {
            pass.offset = OriginalOffset(instructions.original_position() as u32);
            // Moving an instruction out of its result costs as much as decoding it.
            let Ok(instruction) = &instructions.read() else {
                return None;
            };
            pass.note_kind(instruction);
            pass.step(instruction)?;
        }
        pass.facts.constants.sort_unstable();
        pass.facts.constants.dedup();
        Some(pass.facts)
    }

    /// None for a call to a function that does not exist.
    fn step(&mut self, instruction: &Operator) -> Option<()> {
        use Operator::*;
        match *instruction {
            I32Const { value } => {
                self.facts.constants.push(value);
                self.stack.push(Value::Constant(value));
            }
            LocalGet { local_index } => {
                let value = self.locals.get(local_index as usize).copied();
                self.stack.push(value.unwrap_or_default());
            }
            LocalSet { local_index } => _ = self.set_local(local_index),
            LocalTee { local_index } => {
                let value = self.set_local(local_index);
                self.stack.push(value);
            }
            GlobalGet { global_index } => self.get_global(global_index),
            GlobalSet { global_index } => {
                self.pop();
                self.note_store(Some(Place::Global(global_index)));
            }
            I32Add => self.add(),
            I32Sub => self.subtract(),
            I32LtU | I32GtU | I32LeU | I32GeU => self.compare(),
            Block { blockty } | Loop { blockty } | Try { blockty } => self.open_block(blockty),
            TryTable { ref try_table } => self.open_block(try_table.ty),
            If { blockty } => {
                self.pop();
                self.open_block(blockty);
            }
            BrIf { .. } => _ = self.pop(),
            End | Delegate { .. } => self.close_block(),
            I32Load { memarg }
            | I32Load8U { memarg }
            | I32Load16U { memarg }
            | I64Load { memarg } => {
                let place = place_at(self.pop().plus(memarg.offset as i32));
                self.note_load(place);
                self.stack.push(Value::Unknown);
            }
            I32Store { memarg }
            | I32Store8 { memarg }
            | I32Store16 { memarg }
            | I64Store { memarg } => {
                let (address, _) = self.pop_two();
                self.facts.stores = true;
                self.note_store(place_at(address.plus(memarg.offset as i32)));
            }
            Call { function_index } | ReturnCall { function_index } => {
                self.call(FunctionIndex(function_index))?;
            }
            _ => match fixed_arity(instruction) {
                Some((operands, results)) => self.replace_with_unknown(operands, results),
                None => self.stack.clear(),
            },
        }
        Some(())
    }

    /// Notes the facts that an instruction gives by its kind.
    fn note_kind(&mut self, instruction: &Operator) {
        use Operator::*;
        self.facts.instructions += 1;
        match instruction {
            I32Rotl => self.facts.rotates = true,
            I32Clz | I32Ctz => self.facts.counts_zeros = true,
            // napi-rs asks for the size in this way, which also shows it other threads' growth.
            MemoryGrow { .. } if self.stack.last() == Some(&Value::Constant(0)) => {
                self.facts.reads_memory_size = true;
            }
            MemoryGrow { .. } => self.facts.grows_memory = true,
            MemorySize { .. } => self.facts.reads_memory_size = true,
            MemoryInit { .. } => self.facts.copies_segment = true,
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

    fn replace_with_unknown(&mut self, operands: usize, results: usize) {
        let kept = self.stack.len().saturating_sub(operands);
        self.stack.truncate(kept);
        self.stack.resize(kept + results, Value::Unknown);
    }

    fn open_block(&mut self, ty: BlockType) {
        let outer = std::mem::take(&mut self.stack);
        self.outer_stacks.push(match ty {
            BlockType::Empty => outer,
            BlockType::Type(_) => [outer, vec![Value::Unknown]].concat(),
            BlockType::FuncType(_) => Vec::new(),
        });
    }

    fn close_block(&mut self) {
        self.stack = self.outer_stacks.pop().unwrap_or_default();
    }

    /// A local that is set to null is a pointer that another branch sets to something else.
    fn set_local(&mut self, local: u32) -> Value {
        let value = self.pop();
        let kept = match value {
            Value::Constant(0) => Value::Unknown,
            _ => value,
        };
        let local = (local as usize).min(MOST_LOCALS);
        if local >= self.locals.len() {
            self.locals.resize(local + 1, Value::Unknown);
        }
        self.locals[local] = kept;
        value
    }

    fn get_global(&mut self, global: u32) {
        if let Some(&Some(value)) = self.globals.get(global as usize) {
            self.stack.push(Value::Constant(value));
        } else {
            self.note_load(Some(Place::Global(global)));
            self.stack.push(Value::Unknown);
        }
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

    fn compare(&mut self) {
        if let (Value::Parameter { added, .. }, Value::Constant(constant)) = self.pop_two() {
            self.facts.limits.push(Limit { constant, added });
        }
        self.stack.push(Value::Unknown);
    }

    fn note_load(&mut self, place: Option<Place>) {
        self.facts.accesses.extend(place.map(|place| Access {
            place,
            is_store: false,
            offset: self.offset,
        }));
    }

    fn note_store(&mut self, place: Option<Place>) {
        self.facts.accesses.extend(place.map(|place| Access {
            place,
            is_store: true,
            offset: self.offset,
        }));
    }

    fn call(&mut self, callee: FunctionIndex) -> Option<()> {
        let ty = self.layout.signature(callee)?;
        if callee.0 >= self.layout.function_count() {
            return None;
        }
        let mut arguments: Vec<_> = ty.params().iter().map(|_| self.pop()).collect();
        arguments.reverse();
        let results = ty.results().iter().map(|_| Value::Unknown);
        self.stack.extend(results);
        self.facts.calls.push(Call {
            callee,
            arguments,
            offset: self.offset,
        });
        Some(())
    }
}

fn place_at(address: Value) -> Option<Place> {
    match address {
        Value::Constant(address) => Some(Place::Static(address as u32)),
        Value::Sum { added } | Value::Parameter { added, .. } if added >= LOWEST_STATIC as i32 => {
            Some(Place::Table(added as u32))
        }
        _ => None,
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
