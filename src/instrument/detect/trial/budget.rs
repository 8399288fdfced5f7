//! The instructions that the trials of one module may run.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;

use crate::module::FunctionIndex;

/// A usual module needs about a million, and one with a sanitizer 40 million.
const FUEL: u64 = 80_000_000;
/// What each call costs beside its instructions, for copying what it changes.
const FUEL_FOR_CALLING: u64 = 200;
/// What a function gets once it has used up a call's fuel. It is probably no allocator's, but the
/// right guess may be still to come, and that needs little.
const FUEL_AFTER_RUNNING_OUT: u64 = 25_000;

pub struct Budget {
    left: Cell<u64>,
    ran_out: RefCell<BTreeSet<FunctionIndex>>,
}

impl Budget {
    pub fn new() -> Self {
        Self {
            left: Cell::new(FUEL),
            ran_out: RefCell::default(),
        }
    }

    /// The fuel for one call, or nothing if the budget is spent.
    pub fn grant(&self, function: FunctionIndex, wanted: u64) -> Option<u64> {
        let left = self.left.get().checked_sub(FUEL_FOR_CALLING)?;
        self.left.set(left);
        if self.ran_out.borrow().contains(&function) {
            return Some(FUEL_AFTER_RUNNING_OUT.min(left));
        }
        Some(wanted.min(left))
    }

    pub fn spend(&self, fuel: u64) {
        self.left.set(self.left.get() - fuel);
    }

    pub fn note_running_out(&self, function: FunctionIndex) {
        self.ran_out.borrow_mut().insert(function);
    }
}
