//! The order in which functions are tried: upwards through their callers, nearest first.

use std::collections::{BTreeSet, VecDeque};

use crate::module::FunctionIndex;
use crate::toolchain::ModuleFacts;

/// Gives each function once, and ends after a set number.
pub struct Walk<'a> {
    facts: &'a ModuleFacts,
    pending: VecDeque<FunctionIndex>,
    seen: BTreeSet<FunctionIndex>,
    steps_left: usize,
}

impl<'a> Walk<'a> {
    pub fn new(
        facts: &'a ModuleFacts,
        start: impl IntoIterator<Item = FunctionIndex>,
        most_steps: usize,
    ) -> Self {
        let mut walk = Self {
            facts,
            pending: VecDeque::new(),
            seen: BTreeSet::new(),
            steps_left: most_steps,
        };
        walk.add(start);
        walk
    }

    pub fn add_callers(&mut self, function: FunctionIndex) {
        self.add(self.facts.callers(function).iter().copied());
    }

    /// The shortest come first, since a long function is more likely to be the program's.
    pub fn add(&mut self, functions: impl IntoIterator<Item = FunctionIndex>) {
        let mut new: Vec<_> = functions
            .into_iter()
            .filter(|&function| self.seen.insert(function))
            .collect();
        new.sort_by_key(|&function| self.facts[function].instructions);
        self.pending.extend(new);
    }

    /// Puts functions ahead of all others, unless they have been given already.
    pub fn add_first(&mut self, functions: impl IntoIterator<Item = FunctionIndex>) {
        for function in functions {
            let is_waiting = self.pending.contains(&function);
            if self.seen.insert(function) || is_waiting {
                self.pending.retain(|&other| other != function);
                self.pending.push_front(function);
            }
        }
    }

    pub fn next(&mut self) -> Option<FunctionIndex> {
        self.steps_left = self.steps_left.checked_sub(1)?;
        self.pending.pop_front()
    }
}
