//! Finds the functions that free the blocks of a heap's `malloc`.

use std::collections::BTreeSet;

use super::bench::Bench;
use super::guess::{Guess, Guesser};
use super::heap::Heap;
use super::proofs::{self, Frees};
use super::setting::Setting;
use super::walk::Walk;
use crate::module::FunctionIndex;
use crate::toolchain::Place;

/// How many functions are looked at.
const MOST_STEPS: usize = 300;
/// Once one free is known, another may take this many times as long. A destructor that is given a
/// block's filling for a length would otherwise run until its fuel is spent.
const MOST_TIMES_SLOWER: u64 = 10;
const LEAST_FUEL: u64 = 8000;

/// Adds the innermost functions that free. `used` has some of the heap's blocks live.
pub fn find(setting: &Setting, used: &Bench, heap: &mut Heap) {
    let mut proved = Vec::new();
    let mut used = used.clone();
    let mut walk = walk_from_the_heap(setting, heap);
    while let Some(function) = walk.next() {
        if let Some((guess, proof)) = try_as_free(setting, &used, heap, function) {
            if proved.is_empty() {
                used.fuel_for_free = LEAST_FUEL.max(MOST_TIMES_SLOWER * proof.most_fuel);
            }
            walk.add_first(proof.runs.iter().copied());
            proved.push((guess, proof));
        } else if function != heap.core() && setting.has_few_callers(function) {
            walk.add_callers(function);
        }
    }
    heap.free_reads_contents = proved.iter().all(|(_, proof)| proof.reads_contents);
    proved.retain(|(_, proof)| heap.free_reads_contents || !proof.reads_contents);

    let functions: Vec<_> = proved.iter().map(|(guess, _)| guess.function).collect();
    for (guess, proof) in proved {
        let mut callees = proof.runs.iter().skip(1);
        if !callees.any(|callee| functions.contains(callee)) {
            heap.frees.push(guess);
        }
    }
}

pub fn try_as_free(
    setting: &Setting,
    used: &Bench,
    heap: &Heap,
    function: FunctionIndex,
) -> Option<(Guess, Frees)> {
    let guesses = Guesser::new(setting.facts, function)?.frees();
    guesses.into_iter().find_map(|guess| {
        let proof = proofs::frees(used.clone(), &heap.malloc, &guess).ok()?;
        Some((guess, proof))
    })
}

/// Starts from the functions that share something with `malloc`, the most telling thing first.
fn walk_from_the_heap<'a>(setting: &Setting<'a>, heap: &Heap) -> Walk<'a> {
    let facts = setting.facts;
    let footprint = &heap.footprint;
    let mut walk = Walk::new(facts, footprint.given_own_address(facts), MOST_STEPS);
    walk.add(facts.all_that(|function| {
        let mut places = function.stored_places();
        places.any(|place| footprint.state.contains(&place))
    }));
    walk.add(setting.clues.public.iter().copied());
    for &helper in &footprint.functions {
        if helper != heap.core() && setting.has_few_callers(helper) {
            walk.add_callers(helper);
        }
    }

    // A list of free blocks is read by `malloc`, but not written until something is freed.
    let own_code = footprint.functions.iter();
    let read: BTreeSet<_> = own_code
        .flat_map(|&function| &facts[function].accesses)
        .map(|access| access.place)
        .filter(|place| !matches!(place, Place::Global(_)))
        .collect();
    walk.add(facts.all_that(|function| {
        let mut accesses = function.accesses.iter();
        function.stores && accesses.any(|access| read.contains(&access.place))
    }));
    walk
}
