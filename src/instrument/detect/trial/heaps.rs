//! Finds each function that is the innermost `malloc` of a heap.
//!
//! A module can have several heaps: Rust's beside C's, or one that cuts up the blocks of another.

use std::collections::BTreeSet;

use super::allocating::{Allocating, try_as_malloc};
use super::exercise::learn_footprint;
use super::frees;
use super::guess::Guesser;
use super::heap::Heap;
use super::others::Others;
use super::proofs::{self, Source};
use super::setting::{FEW_CALLERS, Setting};
use super::walk::Walk;
use crate::module::FunctionIndex;
use crate::toolchain::{Facts, Place};

/// How many functions are looked at from each kind of start.
const MOST_STEPS: usize = 400;
const SMALL_SIZE: u32 = 24;
/// An allocator that serves a block of this size by itself is no pool for small things.
const LARGE_SIZE: u32 = 20_000;

/// Where one heap takes its memory from another, it comes after that one.
pub fn find(setting: &Setting) -> Vec<Heap> {
    let Setting { facts, clues, .. } = setting;
    let mut search = Search {
        setting,
        heaps: Vec::new(),
    };
    let mut from_growth = Walk::new(facts, facts.all_that(Facts::sizes_memory), MOST_STEPS);
    while search.heaps.is_empty()
        && let Some(function) = from_growth.next()
    {
        search.visit(function, &mut from_growth);
    }
    // These come early, since wrong guesses between them and the lowest heap can use up the fuel.
    search.walk_from(clues.public.iter().copied());
    while let Some(function) = from_growth.next() {
        search.visit(function, &mut from_growth);
    }
    search.walk_from(search.users_of_a_backing_heap());
    if search.heaps.is_empty() || (clues.may_replace_malloc && !clues.is_named) {
        search.find_static_heaps();
    }
    search.heaps
}

struct Search<'s, 'a> {
    setting: &'s Setting<'a>,
    heaps: Vec<Heap>,
}

impl<'a> Search<'_, 'a> {
    /// Adds the heaps whose `malloc` is among `start` or their callers.
    fn walk_from(&mut self, start: impl IntoIterator<Item = FunctionIndex>) {
        let mut walk = Walk::new(self.setting.facts, start, MOST_STEPS);
        while let Some(function) = walk.next() {
            self.visit(function, &mut walk);
        }
    }

    /// Tries a function, and has the walk go on to its callers if an allocator may be among them.
    fn visit(&mut self, function: FunctionIndex, walk: &mut Walk) {
        if !self.is_known(function) {
            self.try_function(function);
        }
        // Above an allocator, or a common helper, lies the program.
        let is_front = self.heaps.iter().any(|heap| heap.has_hook(function));
        let is_common = !self.heaps.is_empty() && !self.setting.has_few_callers(function);
        if !is_front && !is_common {
            walk.add_callers(function);
        }
    }

    /// An allocator with few callers may be there only to serve another.
    fn users_of_a_backing_heap(&self) -> BTreeSet<FunctionIndex> {
        let [only] = &self.heaps[..] else {
            return BTreeSet::new();
        };
        let fronts = only.givers().into_iter().chain(only.forwarders.clone());
        let users: BTreeSet<_> = fronts
            .flat_map(|front| self.setting.facts.callers(front))
            .copied()
            .collect();
        if users.len() > FEW_CALLERS {
            return BTreeSet::new();
        }
        users
    }

    /// A heap in a static array never asks for memory. It needs a free, since any counter gives
    /// addresses that lie apart.
    fn find_static_heaps(&mut self) {
        let stack_pointer = self.setting.stack_pointer.map(Place::Global);
        let keeps_state = |function: &Facts| {
            let mut places = function.updated_places().into_iter();
            function.signature.is_some() && places.any(|place| Some(place) != stack_pointer)
        };
        let earlier: Vec<_> = self.heaps.iter().map(Heap::core).collect();
        self.walk_from(self.setting.facts.all_that(keeps_state));
        self.heaps
            .retain(|heap| heap.frees_blocks() || earlier.contains(&heap.core()));
    }

    fn is_known(&self, function: FunctionIndex) -> bool {
        self.heaps.iter().any(|heap| heap.has(function))
    }

    /// If a function allocates, adds it to its heap, which may be a new one.
    fn try_function(&mut self, function: FunctionIndex) {
        let Some(malloc) = self.innermost_malloc(function) else {
            return;
        };
        let core = malloc.guess.function;
        if self.is_known(core) || self.is_adopted(core) {
            return;
        }
        let lower = self.heap_beneath(&malloc);
        if lower.is_some_and(|lower| !self.takes_over_from(lower, &malloc)) {
            return;
        }
        let mut heap = self.heap_around(&malloc);
        if let Some(lower) = lower {
            if !heap.frees_blocks() {
                return;
            }
            heap.cuts_up = cuts_up(lower, &malloc, SMALL_SIZE).then(|| lower.core());
        }
        // One that never frees and runs inside another is only where that one gets its memory.
        self.heaps
            .retain(|other| other.frees_blocks() || !heap.has(other.core()));
        self.heaps.push(heap);
    }

    /// A function that allocates, or else the one that it gets all its blocks from.
    fn innermost_malloc(&self, function: FunctionIndex) -> Option<Allocating<'a>> {
        let mut malloc = self.prove_malloc(function)?;
        for callee in proofs::functions_run(&malloc.bench).into_iter().skip(1) {
            let fresh = self.setting.fresh.clone();
            if proofs::source(fresh, &malloc.guess, &[callee]) == Source::Lower
                && let Some(lower) = self.prove_malloc(callee)
                && proofs::share_a_heap(&self.setting.fresh, &malloc.guess, &lower.guess)
            {
                malloc = lower;
            }
        }
        Some(malloc)
    }

    fn prove_malloc(&self, function: FunctionIndex) -> Option<Allocating<'a>> {
        let Setting { facts, clues, .. } = self.setting;
        let fresh = &self.setting.fresh;
        let found = try_as_malloc(fresh, &Guesser::new(facts, function)?)?;
        // It may be a bump allocator, but in C it is `sbrk`, from which the real one gets memory.
        let may_bump = clues.may_replace_malloc || clues.public.contains(&function);
        (may_bump || !proofs::only_moves_an_end(fresh.clone(), &found.guess)).then_some(found)
    }

    fn is_adopted(&mut self, function: FunctionIndex) -> bool {
        let setting = self.setting;
        self.heaps.iter_mut().rev().any(|heap| {
            let Ok(proof) = proofs::allocates(setting.fresh.clone(), &heap.malloc) else {
                return false;
            };
            let used = &proof.bench;
            Others {
                setting,
                used,
                heap,
            }
            .adopt(function)
        })
    }

    /// The known heap from which a function gets its memory.
    fn heap_beneath(&self, malloc: &Allocating) -> Option<&Heap> {
        let mut bench = self.setting.fresh.clone();
        bench.allocate(&malloc.guess, SMALL_SIZE).ok()?;
        let mut reached = BTreeSet::from_iter(proofs::functions_run(&bench));
        // It may have its memory already. But a language's panic can reach any allocator.
        if !self.setting.clues.may_replace_malloc {
            reached.extend(self.setting.facts.reach([malloc.guess.function], |_| true));
        }
        let mut heaps = self.heaps.iter();
        heaps.rfind(|heap| reached.contains(&heap.core()))
    }

    /// Whether an allocator that takes its memory from `lower` is the program's general one, as
    /// mimalloc is. A pool or an arena is not, and shows as the chunks that it takes.
    fn takes_over_from(&self, lower: &Heap, upper: &Allocating) -> bool {
        let Setting { facts, clues, .. } = self.setting;
        let function = upper.guess.function;
        let callers = facts.callers(function);
        let is_public = |function| clues.public.contains(function);
        if is_public(&function) || callers.iter().any(is_public) {
            return true;
        }
        if clues.is_named {
            return false;
        }
        let own_code = facts.reach([function], |_| true);
        let users_of_lower = facts.callers(lower.core()).iter();
        let other_users = users_of_lower.filter(|user| !own_code.contains(user));
        !lower.frees_blocks()
            || (other_users.count() <= callers.len() && cuts_up(lower, upper, LARGE_SIZE))
    }

    fn heap_around(&self, malloc: &Allocating<'a>) -> Heap {
        let setting = self.setting;
        let used = &malloc.bench;
        let mut heap = Heap::around(malloc.guess.clone());
        heap.size_is_unsure = malloc.size_is_unsure;
        heap.footprint = learn_footprint(setting, &heap);
        frees::find(setting, used, &mut heap);
        Others {
            setting,
            used,
            heap: &mut heap,
        }
        .find();
        heap
    }
}

/// Whether `upper` can give a block of `size` without asking `lower` for one.
fn cuts_up(lower: &Heap, upper: &Allocating, size: u32) -> bool {
    let mut bench = upper.bench.clone();
    (0..3).any(|_| {
        bench.allocate(&upper.guess, size).is_ok()
            && !proofs::functions_run(&bench).contains(&lower.core())
    })
}
