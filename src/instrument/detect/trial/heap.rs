//! What the trials have shown of one allocator.

use std::collections::{BTreeMap, BTreeSet};

use super::guess::Guess;
use crate::instrument::detect::footprint::HeapFootprint;
use crate::module::FunctionIndex;
use crate::toolchain::Operation;

/// The functions that share one heap, all proved.
pub struct Heap {
    /// The function that the others were proved against.
    pub(super) malloc: Guess,
    pub(super) frees: Vec<Guess>,
    /// The other functions that allocate or reallocate, and need a hook of their own.
    pub(super) others: Vec<Guess>,
    /// Whether its own free looks at what a block holds, so that this marks no destructor.
    pub(super) free_reads_contents: bool,
    /// Functions that need no hook, since all that they do goes through those that have one.
    pub forwarders: BTreeSet<FunctionIndex>,
    /// Functions that reallocate by calling the others, and touch nothing themselves.
    pub plain_reallocs: BTreeSet<FunctionIndex>,
    pub footprint: HeapFootprint,
    /// Whether two parameters of some function served equally well as the size.
    pub size_is_unsure: bool,
    /// The core function of the heap from which this one takes large chunks, to cut them up.
    pub cuts_up: Option<FunctionIndex>,
}

impl Heap {
    pub(super) fn around(malloc: Guess) -> Self {
        Self {
            malloc,
            frees: Vec::new(),
            others: Vec::new(),
            free_reads_contents: false,
            forwarders: BTreeSet::new(),
            plain_reallocs: BTreeSet::new(),
            footprint: HeapFootprint::default(),
            size_is_unsure: false,
            cuts_up: None,
        }
    }

    /// The innermost function that allocates.
    pub fn core(&self) -> FunctionIndex {
        self.malloc.function
    }

    pub fn hooks(&self) -> BTreeMap<FunctionIndex, Operation> {
        self.guesses()
            .map(|guess| (guess.function, guess.operation()))
            .collect()
    }

    /// Whether a function is a part of the allocator, or only forwards to it.
    pub fn has(&self, function: FunctionIndex) -> bool {
        self.footprint.functions.contains(&function)
            || self.forwarders.contains(&function)
            || self.has_hook(function)
    }

    pub fn frees_blocks(&self) -> bool {
        !self.frees.is_empty()
    }

    pub(super) fn has_hook(&self, function: FunctionIndex) -> bool {
        self.guesses().any(|guess| guess.function == function)
    }

    /// The hooks that give blocks.
    pub(super) fn givers(&self) -> Vec<FunctionIndex> {
        let guesses = [&self.malloc].into_iter().chain(&self.others);
        guesses.map(|guess| guess.function).collect()
    }

    /// How each hook is called.
    pub(super) fn guesses(&self) -> impl Iterator<Item = &Guess> {
        [&self.malloc]
            .into_iter()
            .chain(&self.frees)
            .chain(&self.others)
    }
}
