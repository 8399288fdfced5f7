//! An instance on which guesses are called, and the rules that every allocator keeps.
//!
//! Each block is filled with a byte of its own as soon as it is handed out. A block that overlaps
//! another, or whose bytes change, then shows that the function is no allocator, or was called
//! wrongly. Read as a pointer, the filling lies outside the memory, so a destructor traps on it.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::budget::Budget;
use super::guess::{Argument, Guess};
use crate::interpreter::{Event, Instance, Limits, Trap};
use crate::module::FunctionIndex;

const FUEL_FOR_CONSTRUCTORS: u64 = 2_000_000;
const FUEL_FOR_WAKING: u64 = 100_000_000;
/// A call may have to set the allocator up, or to cut a page into blocks.
const FUEL_FOR_CALL: u64 = 400_000;
const FUEL_FOR_SBRK: u64 = 1000;

/// It suits a function that takes an alignment, and one that takes its logarithm.
const USUAL_ALIGNMENT: u32 = 4;
/// The count that `calloc` is given, if it divides the size.
const COUNT: u32 = 4;
/// Past the data and the stack of any such module.
const SPARE_BREAK: u32 = 128 << 20;
/// No linker puts anything here.
const OUT_ADDRESS: u32 = 16;
/// A smaller address is a pointer that dangles, or no pointer at all.
const LOWEST_BLOCK: u32 = 256;
const FILLINGS: std::ops::RangeInclusive<u8> = 0xc1..=0xef;

/// A function broke a rule of allocators, or could not be run.
pub struct Failed;

impl From<Trap> for Failed {
    fn from(_: Trap) -> Self {
        Self
    }
}

#[derive(Clone, Copy, PartialEq)]
pub struct Block {
    pub address: u32,
    pub size: u32,
    filling: u8,
}

/// How far a constructor is run.
#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    Whole,
    UntilHeapIsSetUp,
}

/// A clone goes on from the same state, and spends from the same budget.
#[derive(Clone)]
pub struct Bench<'a> {
    instance: Instance<'a>,
    budget: Rc<Budget>,
    /// By address.
    live: BTreeMap<u32, Block>,
    blocks_made: usize,
    /// What is passed for [`Argument::Alignment`].
    pub alignment: u32,
    /// What a call that frees may use.
    pub fuel_for_free: u64,
    /// What the latest call did.
    pub events: Vec<Event>,
    /// By the latest call.
    pub fuel_used: u64,
}

impl<'a> Bench<'a> {
    pub fn new(instance: Instance<'a>, budget: Rc<Budget>) -> Self {
        Self {
            instance,
            budget,
            live: BTreeMap::new(),
            blocks_made: 0,
            alignment: USUAL_ALIGNMENT,
            fuel_for_free: FUEL_FOR_CALL,
            events: Vec::new(),
            fuel_used: 0,
        }
    }

    /// Runs a function that takes nothing. What it did before a trap stays.
    pub fn construct(&mut self, function: FunctionIndex, extent: Extent) -> Result<(), Failed> {
        let limits = Limits {
            fuel: FUEL_FOR_CONSTRUCTORS,
            lowest_address: 0,
            ends_with_heap_setup: extent == Extent::UntilHeapIsSetUp,
            records_events: false,
        };
        self.run(function, &[], limits)?;
        Ok(())
    }

    /// Moves the break of a function that acts as `sbrk` into the spare memory, if it is null. An
    /// older Emscripten leaves it to the host to set.
    pub fn place_break(&mut self, sbrk: FunctionIndex) {
        let limits = Limits {
            fuel: FUEL_FOR_SBRK,
            lowest_address: 0,
            ends_with_heap_setup: false,
            records_events: false,
        };
        let mut moved = self.instance.clone();
        if moved.call(sbrk, &[SPARE_BREAK], limits).result == Ok(0)
            && moved.call(sbrk, &[0], limits).result == Ok(SPARE_BREAK)
        {
            self.instance = moved;
        }
    }

    /// If C's `malloc` is slow on its first call, has it set up each of `sizes`. A sanitizer's lays
    /// out a mebibyte of blocks for each, which no later trial then has to wait for.
    pub fn wake(&mut self, malloc: FunctionIndex, sizes: &[u32]) {
        let mut limits = Limits {
            fuel: FUEL_FOR_WAKING,
            lowest_address: OUT_ADDRESS.into(),
            ends_with_heap_setup: false,
            records_events: false,
        };
        let mut woken = self.instance.clone();
        for &size in sizes {
            let call = woken.call(malloc, &[size], limits);
            limits.fuel -= call.fuel_used;
            if call.result.is_err() || FUEL_FOR_WAKING - limits.fuel < FUEL_FOR_CALL {
                return;
            }
        }
        self.instance = woken;
    }

    pub fn globals(&self) -> Vec<u32> {
        self.instance.globals()
    }

    /// Fails if the function refuses the size.
    pub fn allocate(&mut self, guess: &Guess, size: u32) -> Result<Block, Failed> {
        let next_page = self.instance.pages();
        let address = self.address_from(guess, size)?;
        // The results of `memory.grow` lie as far apart as was asked too, but they count pages.
        if address == next_page {
            return Err(Failed);
        }
        self.claim(address, size)
    }

    /// Whether a request for nothing gives a pointer that dangles, which is no block. An allocator
    /// gives a block or null, or is never asked.
    pub fn dangles_for_nothing(&self, guess: &Guess) -> bool {
        let address = self.clone().address_from(guess, 0);
        address.is_ok_and(|address| (1..LOWEST_BLOCK).contains(&address))
    }

    pub fn free(&mut self, guess: &Guess, block: Block) -> Result<(), Failed> {
        self.check(block)?;
        self.live.remove(&block.address);
        self.call_with_fuel(guess, 0, Some(block), self.fuel_for_free.min(FUEL_FOR_CALL))?;
        Ok(())
    }

    /// Fails unless the block's contents survive.
    pub fn reallocate(&mut self, guess: &Guess, old: Block, size: u32) -> Result<Block, Failed> {
        self.live.remove(&old.address);
        let address = self.call(guess, size, Some(old))?;
        self.check(Block {
            address,
            size: size.min(old.size),
            filling: old.filling,
        })?;
        self.claim(address, size)
    }

    /// Fails if the bytes of any live block have changed.
    pub fn check_all(&self) -> Result<(), Failed> {
        self.live.values().try_for_each(|&block| self.check(block))
    }

    fn check(&self, block: Block) -> Result<(), Failed> {
        let bytes = self.instance.read(block.address, block.size)?;
        if bytes != vec![block.filling; bytes.len()] {
            return Err(Failed);
        }
        Ok(())
    }

    /// Calls a function that allocates, and takes nothing that it gives for a block.
    pub fn address_from(&mut self, guess: &Guess, size: u32) -> Result<u32, Failed> {
        if guess.position(Argument::Out).is_none() {
            return self.call(guess, size, None);
        }
        self.instance.write(OUT_ADDRESS, &[0; 4])?;
        let error_number = self.call(guess, size, None)?;
        let stored = self.instance.read(OUT_ADDRESS, 4)?;
        match stored.try_into() {
            Ok(bytes) if error_number == 0 => Ok(u32::from_le_bytes(bytes)),
            _ => Err(Failed),
        }
    }

    /// Takes a range as a new block, and fills it.
    fn claim(&mut self, address: u32, size: u32) -> Result<Block, Failed> {
        let end = address.checked_add(size).ok_or(Failed)?;
        let before_end = self.live.range(..end).next_back();
        let overlaps = before_end.is_some_and(|(_, other)| other.address + other.size > address);
        if address < LOWEST_BLOCK || overlaps {
            return Err(Failed);
        }
        let filling = FILLINGS.start() + (self.blocks_made % FILLINGS.len()) as u8;
        self.instance
            .write(address, &vec![filling; size as usize])?;
        let block = Block {
            address,
            size,
            filling,
        };
        self.live.insert(address, block);
        self.blocks_made += 1;
        Ok(block)
    }

    fn call(&mut self, guess: &Guess, size: u32, block: Option<Block>) -> Result<u32, Failed> {
        self.call_with_fuel(guess, size, block, FUEL_FOR_CALL)
    }

    fn call_with_fuel(
        &mut self,
        guess: &Guess,
        size: u32,
        block: Option<Block>,
        fuel: u64,
    ) -> Result<u32, Failed> {
        let is_counted = guess.position(Argument::Count).is_some() && size.is_multiple_of(COUNT);
        let count = if is_counted { COUNT } else { 1 };
        let value_of = |argument: &Argument| match *argument {
            Argument::Size => size / count,
            Argument::Count => count,
            Argument::Block => block.map_or(0, |block| block.address),
            Argument::BlockSize => block.map_or(0, |block| block.size),
            Argument::Out => OUT_ADDRESS,
            Argument::Alignment => self.alignment,
            Argument::Own(address) => address,
        };
        let arguments: Vec<_> = guess.arguments.iter().map(value_of).collect();
        let limits = Limits {
            fuel,
            // A function that goes lower has taken an alignment for a block, or is not set up.
            lowest_address: OUT_ADDRESS.into(),
            ends_with_heap_setup: false,
            records_events: true,
        };
        self.run(guess.function, &arguments, limits)
    }

    fn run(
        &mut self,
        function: FunctionIndex,
        arguments: &[u32],
        limits: Limits,
    ) -> Result<u32, Failed> {
        let fuel = self.budget.grant(function, limits.fuel).ok_or(Failed)?;
        let call = self
            .instance
            .call(function, arguments, Limits { fuel, ..limits });
        self.budget.spend(call.fuel_used);
        if call.fuel_used == FUEL_FOR_CALL {
            self.budget.note_running_out(function);
        }
        self.events = call.events;
        self.fuel_used = call.fuel_used;
        Ok(call.result?)
    }
}
