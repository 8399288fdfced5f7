//! Is the block that a thread's stack pointer lies in still that thread's stack?
//!
//! A thread that has ended leaves its stack pointer behind, and the block there may be another by
//! now. It is the stack only if the thread has run since the block was made.

use rustc_hash::FxHashMap;

use crate::wire::threads::ThreadNumber;

/// The least that POSIX threads may have in musl.
const SMALLEST_STACK: u64 = 2048;

/// A stretch of events from one thread. A later one has a higher number.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
struct Turn(u64);

#[derive(Clone, Default)]
pub struct ThreadStacks {
    current: Turn,
    last_turns: FxHashMap<ThreadNumber, Turn>,
    /// By address, when the latest block was made that is large enough for a stack.
    made_in: FxHashMap<u64, Turn>,
}

impl ThreadStacks {
    /// `address` and `size` are those of a live block.
    pub fn may_be_stack_of(&self, thread: ThreadNumber, address: u64, size: u64) -> bool {
        match (self.made_in.get(&address), self.last_turns.get(&thread)) {
            (Some(made_in), Some(last_turn)) => size >= SMALLEST_STACK && made_in <= last_turn,
            _ => false,
        }
    }

    pub(in crate::record) fn start_turn(&mut self, thread: ThreadNumber) {
        self.current.0 += 1;
        self.last_turns.insert(thread, self.current);
    }

    pub(super) fn note_block(&mut self, address: u64, size: u64) {
        if size >= SMALLEST_STACK && !self.last_turns.is_empty() {
            self.made_in.insert(address, self.current);
        }
    }
}
