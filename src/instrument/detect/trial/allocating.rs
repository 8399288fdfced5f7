//! Chooses among the ways in which a function may be called to allocate.

use std::cmp::Reverse;

use super::bench::Bench;
use super::guess::{Argument, Guess, Guesser};
use super::proofs;

/// The best guess for a function that allocates.
pub struct Allocating<'a> {
    pub guess: Guess,
    /// Whether another parameter served as the size just as well.
    pub size_is_unsure: bool,
    /// With some of its blocks live.
    pub bench: Bench<'a>,
}

/// A guess that has passed its trial.
struct Passed<'a> {
    allocating: Allocating<'a>,
    size_position: usize,
    /// Lower is better. A pool serves the larger of size and alignment, so there the room that
    /// blocks take is the same either way, and only the module's calls can decide.
    rank: (u32, Reverse<(usize, usize)>),
}

/// Tries a function as `malloc` or `memalign`, with the size in each position.
pub fn try_as_malloc<'a>(bench: &Bench<'a>, guesser: &Guesser) -> Option<Allocating<'a>> {
    let mut passed = Vec::new();
    for guess in guesser.plain_allocations() {
        let size_position = guess.position(Argument::Size)?;
        if let Ok(proof) = proofs::allocates(bench.clone(), &guess) {
            passed.push(Passed {
                allocating: Allocating::sure(guess, proof.bench),
                size_position,
                rank: (proof.room, Reverse(guesser.evidence_of_size(size_position))),
            });
        }
    }
    passed.sort_by_key(|guess| guess.rank);
    let mut best_first = passed.into_iter();
    let best = best_first.next()?;
    let size_is_unsure = best_first
        .any(|other| other.rank == best.rank && other.size_position != best.size_position);
    Some(Allocating {
        size_is_unsure,
        ..best.allocating
    })
}

/// Tries a function as `calloc` or `posix_memalign`.
pub fn try_as_relative<'a>(bench: &Bench<'a>, guesser: &Guesser) -> Option<Allocating<'a>> {
    guesser.other_allocations().into_iter().find_map(|guess| {
        let proof = proofs::allocates(bench.clone(), &guess).ok()?;
        Some(Allocating::sure(guess, proof.bench))
    })
}

impl<'a> Allocating<'a> {
    fn sure(guess: Guess, bench: Bench<'a>) -> Self {
        Self {
            guess,
            size_is_unsure: false,
            bench,
        }
    }
}
