//! Holds back the changes of stack that come with stores.
//!
//! A guest stores on far more stacks than it allocates on. Giving each a context would fill the
//! tree, and cut the stacks of allocations. So the changes are added up until a context is needed.

use anyhow::{Result, ensure};

use crate::record::context_tree::{ContextId, ContextTree};
use crate::record::cursor::StackCursor;
use crate::wire::decode::StackChange;

#[derive(Clone, Default)]
pub struct DeferredStack {
    /// How many of the cursor's frames are still on the stack.
    kept: usize,
    /// The frames inside those, outermost first.
    frames: Vec<u32>,
}

impl DeferredStack {
    pub fn apply(&mut self, change: StackChange) -> Result<()> {
        // With more frames than its depth, a damaged event wraps around and fails the check too.
        let unchanged = change.depth.wrapping_sub(change.frames.len());
        ensure!(
            unchanged <= self.kept + self.frames.len(),
            "the event log skips part of a stack"
        );
        self.kept = self.kept.min(unchanged);
        self.frames.truncate(unchanged - self.kept);
        self.frames.extend(change.frames.iter().rev());
        Ok(())
    }

    /// Brings the cursor up to date, and returns the context of the present stack.
    #[inline(never)]
    pub fn settle(
        &mut self,
        cursor: &mut StackCursor,
        tree: &mut ContextTree,
    ) -> Result<ContextId> {
        self.frames.reverse();
        let change = StackChange {
            depth: self.kept + self.frames.len(),
            frames: &self.frames,
        };
        let context = cursor.advance(change, tree)?;
        self.kept = change.depth;
        self.frames.clear();
        Ok(context)
    }
}
