//! Runs one call, an instruction at a time.

mod blocks;
mod calls;
mod memory;
mod memset;

use std::rc::Rc;

use wasmparser::Operator;

use super::code::Code;
use super::instance::Instance;
use super::{Bits, Trap, access, numeric};
use crate::module::FunctionIndex;

/// A call that runs this long with no store is following a list that has no end.
const MOST_FUEL_BETWEEN_STORES: u64 = 20_000;

/// What a call did.
pub struct Call {
    /// The lowest 32 bits of its first result, or zero if it has none.
    pub result: Result<u32, Trap>,
    pub events: Vec<Event>,
    /// About one unit for each instruction.
    pub fuel_used: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Event {
    /// A function of the module was called. The outermost one is the first event.
    Enter(FunctionIndex),
    /// The function that was entered last has returned.
    Leave {
        result: u32,
    },
    Load {
        address: u32,
        length: u32,
    },
    Store {
        address: u32,
        length: u32,
    },
}

/// How far a call may go, and what is kept of it.
#[derive(Clone, Copy)]
pub struct Limits {
    pub fuel: u64,
    /// A load or a store below this address traps.
    pub lowest_address: u64,
    /// Whether to end as soon as a function that it called has looked at the memory's size and
    /// returned, which is when a heap has been set up.
    pub ends_with_heap_setup: bool,
    /// A long call has millions.
    pub records_events: bool,
}

impl Instance<'_> {
    /// Calls a function. After a trap the instance is as the function left it.
    pub fn call(&mut self, function: FunctionIndex, arguments: &[u32], limits: Limits) -> Call {
        let mut execution = Execution {
            instance: self,
            stack: arguments.iter().copied().map(Bits::from).collect(),
            frames: Vec::new(),
            events: Vec::new(),
            limits,
            fuel_at_store: limits.fuel,
            has_seen_memory_size: false,
        };
        let result = execution.run(function);
        Call {
            result,
            fuel_used: limits.fuel - execution.limits.fuel,
            events: execution.events,
        }
    }
}

struct Execution<'i, 'a> {
    instance: &'i mut Instance<'a>,
    /// The operands of all frames.
    stack: Vec<Bits>,
    frames: Vec<Frame<'a>>,
    events: Vec<Event>,
    /// With the fuel that is left.
    limits: Limits,
    /// The fuel that was left at the latest store.
    fuel_at_store: u64,
    /// Whether a function other than the outermost has asked for the memory's size or changed it.
    has_seen_memory_size: bool,
}

struct Frame<'a> {
    code: Rc<Code<'a>>,
    /// The position of the next instruction.
    next: usize,
    locals: Vec<Bits>,
    /// The function itself, and then each block that is open.
    labels: Vec<Label>,
}

/// Where a branch leads.
#[derive(Clone, Copy)]
struct Label {
    /// The position of the block's `end`, or of the `loop` itself.
    position: usize,
    is_loop: bool,
    /// The height of the operand stack below the block's own values.
    height: usize,
    /// How many values a branch takes along.
    values: usize,
}

impl<'a> Execution<'_, 'a> {
    fn run(&mut self, function: FunctionIndex) -> Result<u32, Trap> {
        self.enter(function)?;
        while let Some(frame) = self.frames.last() {
            if self.limits.ends_with_heap_setup
                && self.has_seen_memory_size
                && self.frames.len() == 1
            {
                return Ok(0);
            }
            self.run_until_call_or_return(&Rc::clone(&frame.code))?;
        }
        Ok(self.stack.first().map_or(0, |&bits| bits as u32))
    }

    /// `code` is that of the innermost frame.
    fn run_until_call_or_return(&mut self, code: &Code) -> Result<(), Trap> {
        let depth = self.frames.len();
        while self.frames.len() == depth && std::ptr::addr_eq(&*self.frame().code, code) {
            let position = self.frame().next;
            self.burn(1)?;
            if self.fuel_at_store - self.limits.fuel > MOST_FUEL_BETWEEN_STORES {
                return Err(Trap);
            }
            self.frame().next += 1;
            self.step(code.instructions.get(position).ok_or(Trap)?, position)?;
        }
        Ok(())
    }

    fn step(&mut self, instruction: &Operator, position: usize) -> Result<(), Trap> {
        use Operator::*;
        match *instruction {
            LocalGet { local_index } => {
                let value = *self.local(local_index)?;
                self.stack.push(value);
            }
            LocalSet { local_index } => *self.local(local_index)? = self.pop()?,
            LocalTee { local_index } => {
                *self.local(local_index)? = *self.stack.last().ok_or(Trap)?
            }
            GlobalGet { global_index } => {
                let value = *self.global(global_index)?;
                self.stack.push(value);
            }
            GlobalSet { global_index } => *self.global(global_index)? = self.pop()?,

            Block { blockty } | Try { blockty } => self.open_block(blockty, position)?,
            TryTable { ref try_table } => self.open_block(try_table.ty, position)?,
            Loop { blockty } => self.open_loop(blockty, position)?,
            If { blockty } => self.open_if(blockty, position)?,
            // These are reached only by running off the end of what comes before them.
            Else | Catch { .. } | CatchAll => self.branch(0)?,
            End | Delegate { .. } => self.close_block(),
            Br { relative_depth } => self.branch(relative_depth)?,
            BrIf { relative_depth } => {
                if self.pop()? != 0 {
                    self.branch(relative_depth)?;
                }
            }
            BrTable { ref targets } => {
                let choice = (self.pop()? as u32).min(targets.len());
                self.burn(u64::from(choice) / 16)?;
                let listed = targets.targets().nth(choice as usize);
                self.branch(listed.unwrap_or(Ok(targets.default())).or(Err(Trap))?)?;
            }
            Return => self.branch_out()?,
            Unreachable | Throw { .. } | ThrowRef | Rethrow { .. } => return Err(Trap),

            Call { function_index } => self.enter(FunctionIndex(function_index))?,
            ReturnCall { function_index } => self.tail_call(FunctionIndex(function_index))?,
            CallIndirect { type_index, .. } => {
                let callee = self.pop_callee(type_index)?;
                self.enter(callee)?;
            }
            ReturnCallIndirect { type_index, .. } => {
                let callee = self.pop_callee(type_index)?;
                self.tail_call(callee)?;
            }

            MemorySize { .. } => self.grow_memory(0),
            MemoryGrow { .. } => {
                let more_pages = self.pop()? as u64;
                self.grow_memory(more_pages);
            }
            MemoryFill { .. } | MemoryCopy { .. } | MemoryInit { .. } => {
                self.write_range(instruction)?
            }
            _ => match access::describe(instruction) {
                Some(access) => self.access(&access)?,
                None => numeric::apply(instruction, &mut self.stack)?,
            },
        }
        Ok(())
    }

    fn burn(&mut self, fuel: u64) -> Result<(), Trap> {
        self.limits.fuel = self.limits.fuel.checked_sub(fuel).ok_or(Trap)?;
        Ok(())
    }

    fn record(&mut self, event: Event) {
        if self.limits.records_events {
            self.events.push(event);
        }
    }

    fn pop(&mut self) -> Result<Bits, Trap> {
        self.stack.pop().ok_or(Trap)
    }

    fn frame(&mut self) -> &mut Frame<'a> {
        self.frames.last_mut().expect("a step runs only in a frame")
    }

    fn local(&mut self, index: u32) -> Result<&mut Bits, Trap> {
        self.frame().locals.get_mut(index as usize).ok_or(Trap)
    }

    fn global(&mut self, index: u32) -> Result<&mut Bits, Trap> {
        self.instance.globals.get_mut(index as usize).ok_or(Trap)
    }

    /// The height of the operand stack without its top `values`.
    fn height_below(&self, values: usize) -> Result<usize, Trap> {
        self.stack.len().checked_sub(values).ok_or(Trap)
    }
}
