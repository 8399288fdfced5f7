//! What all the steps of one search work from.

use std::collections::BTreeSet;

use super::bench::Bench;
use crate::module::FunctionIndex;
use crate::toolchain::ModuleFacts;

/// A function with more callers than this is a common helper, or an allocator's front.
pub const FEW_CALLERS: usize = 16;

/// What is known of a module's allocator before any trial.
#[derive(Clone)]
pub struct Clues {
    /// The functions that have an allocator's name, or are exported under one.
    pub public: BTreeSet<FunctionIndex>,
    /// The function that is exported as `malloc`, if it has no name of its own to be believed.
    pub exported_malloc: Option<FunctionIndex>,
    /// Whether the allocator is known by name, so that a layer above it is the program's own.
    pub is_named: bool,
    /// Whether the module's language lets a program bring an allocator of any kind, beside C's.
    pub may_replace_malloc: bool,
}

pub struct Setting<'a> {
    pub facts: &'a ModuleFacts,
    pub clues: Clues,
    pub stack_pointer: Option<u32>,
    /// An instance that is set up, and on which no trial has allocated.
    pub fresh: Bench<'a>,
}

impl Setting<'_> {
    pub fn has_few_callers(&self, function: FunctionIndex) -> bool {
        self.facts.callers(function).len() <= FEW_CALLERS
    }
}
