//! Which stacks replace a buffer with a larger one, so that reserving it would spare the smaller?
//!
//! A `realloc` says which block it replaces, and so does a runtime that grows a buffer itself.
//! Other code allocates, copies and frees. That is taken for growth where nearly all of a stack's
//! replacements look like it:
//!
//! - The first free after the allocation is of a block from the same line.
//! - The new block is larger by at least [`LEAST_GROWTH_DIVISOR`].
//! - On average, a buffer goes through that at least twice.

use rustc_hash::FxHashMap;

use crate::record::block_table::Block;
use crate::record::{Amount, ContextId};
use crate::wire::decode::GrownBuffer;

/// Containers grow by a quarter or more. An allocator's rounding can take a little of that away.
const LEAST_GROWTH_DIVISOR: u64 = 5;
/// A stack may have one replacement that is no growth for this many that are.
const STEPS_PER_MISFIT: u64 = 8;
/// A stack is no longer looked at once it has this many misfits more than it may.
const MISFITS_TO_RULE_OUT: u64 = 16;

#[derive(Clone, Copy, Default, Debug, PartialEq)]
pub struct Regrown {
    /// The blocks that larger ones took the place of.
    pub replaced: Amount,
    pub largest_bytes: u64,
}

impl Regrown {
    fn add_step(&mut self, old_size: u64, new_size: u64) {
        self.replaced.add(old_size);
        self.largest_bytes = self.largest_bytes.max(new_size);
    }
}

/// What a stack's allocations show that a free from the same line has followed.
#[derive(Clone, Copy, Default)]
struct Copies {
    steps: Regrown,
    /// The steps whose old block had not grown before.
    first_steps: u64,
    misfits: u64,
}

impl Copies {
    fn excess_misfits(&self) -> u64 {
        let allowed = self.steps.replaced.objects / STEPS_PER_MISFIT;
        self.misfits.saturating_sub(allowed)
    }

    fn is_growth(&self) -> bool {
        self.excess_misfits() == 0 && self.steps.replaced.objects >= 2 * self.first_steps
    }
}

#[derive(PartialEq)]
pub enum Replacement {
    Growth,
    Misfit,
    /// The stack has had so many misfits that it need not be looked at again.
    RulesOutGrowth,
}

#[derive(Clone, Default)]
pub struct Regrowth {
    certain: FxHashMap<ContextId, Regrown>,
    copies: FxHashMap<ContextId, Copies>,
    /// The size of each buffer that a runtime has grown, by its address.
    grown_buffers: FxHashMap<u32, u64>,
}

impl Regrowth {
    /// `new` has come from a `realloc` of `old`.
    pub fn reallocate(&mut self, old: Block, new: Block) {
        if new.size > old.size && !old.is_from_warmup() {
            let regrown = self.certain.entry(new.context()).or_default();
            regrown.add_step(old.size, new.size);
        }
    }

    /// The old buffer may lie on a stack, or be only the end of a block. So it counts only if it is
    /// just what an earlier step gave.
    pub fn grow_buffer(&mut self, buffer: GrownBuffer, new: Block) {
        if self.grown_buffers.remove(&buffer.old_address) == Some(buffer.old_size) {
            self.reallocate(Block::new(new.context(), buffer.old_size), new);
        }
        self.grown_buffers.insert(buffer.new_address, new.size);
    }

    /// `old` is the first block to be freed after `new` was made, and is from the same line.
    #[inline(never)]
    pub fn replace(&mut self, old: Block, new: Block) -> Replacement {
        let copies = self.copies.entry(new.context()).or_default();
        let growth = new.size.saturating_sub(old.size);
        if growth > 0 && growth >= old.size / LEAST_GROWTH_DIVISOR {
            copies.steps.add_step(old.size, new.size);
            copies.first_steps += u64::from(!old.is_grown());
            return Replacement::Growth;
        }
        copies.misfits += 1;
        if copies.excess_misfits() >= MISFITS_TO_RULE_OUT {
            Replacement::RulesOutGrowth
        } else {
            Replacement::Misfit
        }
    }

    /// In the order of the contexts.
    pub fn found(&self) -> Vec<(ContextId, Regrown)> {
        let mut found: Vec<_> = self.certain.iter().map(|(&at, &it)| (at, it)).collect();
        for (&context, copies) in &self.copies {
            if copies.is_growth() {
                found.push((context, copies.steps));
            }
        }
        found.sort_by_key(|(context, _)| *context);
        found
    }
}
