//! Which stacks count together, for the figures that cannot be added up afterwards.

use super::callers::Callers;
use super::context_tree::Step;
use super::interpreted::InterpretedFrames;

/// Stands for the line of source that a stack is charged to.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct LineKey(pub u64);

/// A set of the patterns that a budget has for functions, with one bit for each.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct PatternSet(u64);

impl PatternSet {
    pub const MOST_PATTERNS: usize = u64::BITS as usize;

    pub fn insert(&mut self, pattern: usize) {
        self.0 |= 1 << pattern;
    }

    pub fn extend(&mut self, other: Self) {
        self.0 |= other.0;
    }

    #[inline(always)]
    pub fn iter(self) -> impl Iterator<Item = usize> {
        let mut rest = self.0;
        std::iter::from_fn(move || {
            let lowest = (rest != 0).then(|| rest.trailing_zeros() as usize)?;
            rest &= rest - 1;
            Some(lowest)
        })
    }
}

#[derive(Clone, Copy)]
pub struct Membership {
    pub line: LineKey,
    /// Those that find a function of the stack.
    pub patterns: PatternSet,
}

/// Is asked once about each stack, when that first allocates. A wrong answer makes a figure less
/// tight, and never wrong, since a profile says which stacks were counted together.
pub trait StackClassifier: Send + Sync {
    /// `steps` are innermost first.
    fn classify(&self, steps: &mut dyn Iterator<Item = Step>, frames: DefinedFrames) -> Membership;
}

/// The frames that a log has defined, as opposed to those of the module's own sites.
#[derive(Clone, Copy)]
pub struct DefinedFrames<'a> {
    pub callers: &'a Callers,
    pub interpreted: &'a InterpretedFrames,
}
