//! Finds allocators by trying functions out, whatever they are called and however they work.
//!
//! # The idea
//!
//! A name is no proof, and nor is a shape. But an allocator shows itself when it is called: its
//! blocks lie apart and keep their bytes, and an address comes back once it is freed. So the module
//! is set up in an [interpreter](crate::interpreter), and functions are called there:
//!
//! 1. Every heap starts with code that grows memory or asks for its size. From there the search goes
//!    up through the callers, until one [allocates](proofs::allocates). That is the innermost
//!    `malloc`.
//! 2. [`frees`] looks for its `free` among the functions that share something with it.
//! 3. [`exercise`] watches both at work, and so learns which places are theirs.
//! 4. [`others`] tries each other function that touches those places. If it passes, it is a `realloc`
//!    or the like, and gets a hook. If not, it is the program's own, with a part of the allocator
//!    inlined.
//!
//! # Example
//!
//! ```text
//! main ─┬─ push ──────┬─ malloc ── sbrk      push has realloc inlined
//!       │             └─ free
//!       └─ calloc ────── malloc
//! ```
//!
//! `sbrk` gives blocks, but only moves the end of the heap, so the search goes on to `malloc`.
//! `free` stores to the same statics, and makes addresses come back. `calloc` only passes on what
//! `malloc` gives, and needs no hook. `push` stores to those statics too, but traps when it is given
//! a block for its list. So a run that reaches that part of `push` is marked as incomplete.

mod allocating;
mod bench;
mod budget;
mod exercise;
mod frees;
mod guess;
mod heap;
mod heaps;
mod others;
mod proofs;
mod setting;
mod start;
mod walk;

use std::rc::Rc;

use crate::interpreter::Program;
use crate::module::{FunctionIndex, Layout};
use crate::toolchain::{ModuleFacts, Operation};
use bench::Bench;
use budget::Budget;
use guess::Guesser;
pub use heap::Heap;
pub use setting::Clues;
use setting::Setting;

pub struct Trial<'a> {
    layout: &'a Layout<'a>,
    program: &'a Program<'a>,
    facts: &'a ModuleFacts,
    budget: Rc<Budget>,
}

impl<'a> Trial<'a> {
    pub fn new(layout: &'a Layout<'a>, program: &'a Program<'a>, facts: &'a ModuleFacts) -> Self {
        Self {
            layout,
            program,
            facts,
            budget: Rc::new(Budget::new()),
        }
    }

    /// The module's heaps. Where one takes its memory from another, it comes after that one.
    pub fn find_heaps(&self, clues: &Clues) -> Vec<Heap> {
        let Some(started) = self.started() else {
            return Vec::new();
        };
        for stage in start::STAGES {
            let Some(mut fresh) = start::advance(self.layout, &started, stage) else {
                continue;
            };
            if let Some(malloc) = clues.exported_malloc {
                fresh.wake(malloc, &exercise::all_sizes());
            }
            let heaps = heaps::find(&Setting {
                facts: self.facts,
                clues: clues.clone(),
                stack_pointer: self.program.stack_pointer(),
                fresh,
            });
            if !heaps.is_empty() {
                return heaps;
            }
        }
        Vec::new()
    }

    /// Whether a function gives blocks when it is called as `operation` says.
    pub fn allocates(&self, function: FunctionIndex, operation: Operation) -> bool {
        let (Some(bench), Some(guesser)) = (self.started(), Guesser::new(self.facts, function))
        else {
            return false;
        };
        guesser.plain_allocations().into_iter().any(|guess| {
            guess.operation() == operation && proofs::allocates(bench.clone(), &guess).is_ok()
        })
    }

    fn started(&self) -> Option<Bench<'a>> {
        start::started(
            self.layout,
            self.program,
            self.facts,
            Rc::clone(&self.budget),
        )
    }
}
