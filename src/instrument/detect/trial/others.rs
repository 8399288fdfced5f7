//! Finds the rest of an allocator's functions, once its `malloc` and its `free` are known.
//!
//! A function needs a hook if it does something that no hook would log: it touches the heap itself,
//! keeps a block where it is, or gives out another address than it was given.

use std::collections::BTreeSet;

use super::allocating::{Allocating, try_as_malloc, try_as_relative};
use super::bench::Bench;
use super::exercise::learn_footprint;
use super::frees::try_as_free;
use super::guess::{Argument, Guess, Guesser};
use super::heap::Heap;
use super::proofs::{self, Source};
use super::setting::Setting;
use super::walk::Walk;
use crate::instrument::detect::footprint::Touches;
use crate::module::FunctionIndex;
use crate::toolchain::{ModuleFacts, Operation};

/// How many functions are looked at in one round.
const MOST_STEPS: usize = 200;
/// Each round can find functions that are built on those of the round before.
const MOST_ROUNDS: usize = 4;
/// An inner layer of `realloc` serves that, and perhaps `reallocarray`.
const MOST_CALLERS_OF_A_LAYER: usize = 2;

/// Whether a function's own code works on the heap's state.
#[derive(Clone, Copy, PartialEq)]
enum Contact {
    TouchesHeap,
    OnlyCalls,
}

/// The search for one heap's other functions.
pub struct Others<'s, 'a> {
    pub setting: &'s Setting<'a>,
    /// With some of the heap's blocks live.
    pub used: &'s Bench<'a>,
    pub heap: &'s mut Heap,
}

impl<'a> Others<'_, 'a> {
    /// Leaves the heap with the footprint of all its functions.
    pub fn find(&mut self) {
        let mut tried = BTreeSet::new();
        for _ in 0..MOST_ROUNDS {
            self.heap.footprint = learn_footprint(self.setting, self.heap);
            let hooks_before = self.heap.hooks();
            self.try_round(&mut tried);
            if self.heap.hooks() == hooks_before {
                return;
            }
        }
        self.heap.footprint = learn_footprint(self.setting, self.heap);
    }

    /// Takes in a function that was found elsewhere, if the heap's free takes its blocks back.
    pub fn adopt(&mut self, function: FunctionIndex) -> bool {
        let hooks_before = self.heap.hooks();
        if self.heap.frees_blocks() {
            self.try_function(function, Contact::OnlyCalls);
        }
        if self.heap.hooks() != hooks_before {
            self.find();
        }
        self.heap.has(function)
    }

    /// Tries the functions that touch the heap, and those that call nothing but the allocator.
    fn try_round(&mut self, tried: &mut BTreeSet<FunctionIndex>) {
        let facts = self.setting.facts;
        let hooks: BTreeSet<_> = self.heap.hooks().into_keys().collect();
        let surroundings = Surroundings {
            facts,
            touching: self.heap.footprint.touches(facts, &hooks),
            own_code: facts.reach(hooks.iter().copied(), |_| true),
        };
        // A method of the allocator knows no address but the one that it is given.
        let mut methods = self.heap.footprint.given_own_address(facts);
        methods.retain(|&method| facts[method].stores);

        let mut walk = Walk::new(facts, methods.iter().copied(), MOST_STEPS);
        walk.add(surroundings.touching.keys().copied());
        for giver in self.heap.givers() {
            walk.add(surroundings.thin_callers(self.heap, giver));
        }
        let mut leading_to_heap: BTreeSet<_> = surroundings.touching.keys().copied().collect();
        while let Some(function) = walk.next() {
            // What runs inside a hook may be a slow path, whose callers must not pass for hooked.
            if !self.heap.has(function) && tried.insert(function) {
                if methods.contains(&function) || surroundings.touching.contains_key(&function) {
                    self.try_function(function, Contact::TouchesHeap);
                } else {
                    self.try_function(function, Contact::OnlyCalls);
                }
            }
            if self.heap.has_hook(function) {
                continue;
            }
            walk.add(surroundings.thin_callers(self.heap, function));
            // An inner layer may want arguments that only its caller can make.
            let callers = facts.callers(function);
            if leading_to_heap.contains(&function) && callers.len() <= MOST_CALLERS_OF_A_LAYER {
                leading_to_heap.extend(callers);
                walk.add_callers(function);
            }
        }
    }

    /// Gives a function its place in the heap, if it passes a trial.
    fn try_function(&mut self, function: FunctionIndex, contact: Contact) {
        let Some(guesser) = Guesser::new(self.setting.facts, function) else {
            return;
        };
        if contact == Contact::TouchesHeap
            && let Some((guess, proof)) = try_as_free(self.setting, self.used, self.heap, function)
        {
            if self.heap.free_reads_contents || !proof.reads_contents {
                self.heap.frees.push(guess);
            }
        } else if let Some((guess, runs)) = self.try_as_realloc(&guesser) {
            self.add_realloc(guess, &runs, contact);
        } else if let Some(allocating) = self.try_as_allocation(&guesser) {
            self.add_allocation(allocating, contact);
        }
    }

    /// Also gives the functions that it ran.
    fn try_as_realloc(&self, guesser: &Guesser) -> Option<(Guess, Vec<FunctionIndex>)> {
        guesser.reallocations().into_iter().find_map(|guess| {
            let runs = proofs::reallocates(self.used.clone(), &self.heap.malloc, &guess).ok()?;
            Some((guess, runs))
        })
    }

    fn add_realloc(&mut self, guess: Guess, runs: &[FunctionIndex], contact: Contact) {
        if contact == Contact::OnlyCalls {
            if self.has_realloc_among(runs) && !self.moves_aligned_blocks_itself(&guess) {
                self.heap.forwarders.insert(guess.function);
                return;
            }
            self.heap.plain_reallocs.insert(guess.function);
        }
        self.heap.others.push(guess);
    }

    fn has_realloc_among(&self, functions: &[FunctionIndex]) -> bool {
        self.heap.others.iter().any(|other| {
            other.position(Argument::Block).is_some() && functions.contains(&other.function)
        })
    }

    /// C's `realloc` keeps no large alignment, so a function in front of it may then allocate, copy
    /// and free.
    fn moves_aligned_blocks_itself(&self, guess: &Guess) -> bool {
        let mut bench = self.used.clone();
        bench.alignment = proofs::LARGE_ALIGNMENTS[0];
        guess.position(Argument::Alignment).is_some()
            && proofs::reallocates(bench, &self.heap.malloc, guess)
                .is_ok_and(|runs| !self.has_realloc_among(&runs))
    }

    /// The function's blocks must be ones that the heap's own free takes back.
    fn try_as_allocation(&self, guesser: &Guesser) -> Option<Allocating<'a>> {
        let allocating =
            try_as_malloc(self.used, guesser).or_else(|| try_as_relative(self.used, guesser))?;
        if let Some(free) = self.heap.frees.first() {
            proofs::frees(allocating.bench.clone(), &allocating.guess, free).ok()?;
        }
        Some(allocating)
    }

    fn add_allocation(&mut self, allocating: Allocating<'a>, contact: Contact) {
        let Allocating { guess, bench, .. } = allocating;
        let source_among =
            |lower: &[FunctionIndex]| proofs::source(self.setting.fresh.clone(), &guess, lower);
        let source = source_among(&self.heap.givers());
        if contact == Contact::OnlyCalls && source == Source::Lower {
            self.heap.forwarders.insert(guess.function);
            return;
        }
        // With no free to test it by, it may be a pool or an arena of the program's.
        let may_be_programs =
            contact == Contact::OnlyCalls && source == Source::Itself && !self.heap.frees_blocks();
        // A hook would log a dangling pointer as a block.
        if may_be_programs || bench.dangles_for_nothing(&guess) {
            return;
        }
        self.heap.size_is_unsure |= allocating.size_is_unsure;
        let is_plain = matches!(guess.operation(), Operation::Allocate { count: None, .. });
        if is_plain && source_among(&[self.heap.core()]) == Source::LowerOrFastPath {
            // What was taken for `malloc` is its slow path, which an inlined copy would call too.
            self.heap.malloc = guess;
        } else {
            self.heap.others.push(guess);
        }
    }
}

/// The code around a heap's hooks.
struct Surroundings<'a> {
    facts: &'a ModuleFacts,
    touching: Touches,
    /// All that the hooks can call.
    own_code: BTreeSet<FunctionIndex>,
}

impl Surroundings<'_> {
    /// The callers of `function` that call none of the program's code, apart from small helpers.
    fn thin_callers(&self, heap: &Heap, function: FunctionIndex) -> Vec<FunctionIndex> {
        let is_helper = |callee| {
            self.own_code.contains(&callee)
                || heap.has(callee)
                || self.touching.contains_key(&callee)
                || self.facts[callee]
                    .callees()
                    .all(|it| self.facts[it].calls.is_empty())
        };
        let is_thin = |&caller: &FunctionIndex| {
            let facts = &self.facts[caller];
            facts.signature.is_some() && !facts.calls_indirectly && facts.callees().all(is_helper)
        };
        let callers = self.facts.callers(function).iter().copied();
        callers.filter(is_thin).collect()
    }
}
