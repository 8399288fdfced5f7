//! Follows the stack of the thread that writes one log.
//!
//! The log gives only the frames that changed, so the cursor remembers the others, each with its
//! context. An event then costs one lookup in the tree for each frame that is new.

use anyhow::{Result, ensure};

use super::callers::CallerSites;
use super::context_tree::{CALLS_BELOW_INTERPRETED, ContextId, ContextTree};
use super::interpreted::InterpretedId;
use super::runs::Runs;
use crate::wire::SiteId;
use crate::wire::decode::StackChange;
use crate::wire::event::{
    self, FIRST_INTERPRETED_SITE, INTERPRETER_SITE, RESTART_SITE, UNKNOWN_CALLER_SITE,
};

const INTERPRETER_FRAME: u32 = event::header(event::FRAME, INTERPRETER_SITE.0);

#[derive(Clone, Copy)]
struct Frame {
    site: SiteId,
    /// The stack from the outermost frame up to and including this one.
    context: ContextId,
}

/// The entry below the outermost frame. Its context has no calls, and it has no site.
const BASE: Frame = Frame {
    site: SiteId(u32::MAX),
    context: ContextId::ROOT,
};

#[derive(Clone)]
pub struct StackCursor {
    /// The base, then the stack of the last event at positions 1 to `depth`, then stale entries.
    frames: Vec<Frame>,
    depth: usize,
    /// How many events have had a stack that lost its middle.
    pub cut_stacks: u64,
    pub callers: CallerSites,
    pub runs: Runs,
}

impl Default for StackCursor {
    fn default() -> Self {
        Self {
            frames: vec![BASE],
            depth: 0,
            cut_stacks: 0,
            callers: CallerSites::default(),
            runs: Runs::default(),
        }
    }
}

impl StackCursor {
    /// Moves to the stack of the next event, and returns its context.
    #[inline(always)]
    pub fn advance(&mut self, change: StackChange, tree: &mut ContextTree) -> Result<ContextId> {
        // With more frames than its depth, a damaged event wraps around and fails the check too.
        let unchanged = change.depth.wrapping_sub(change.frames.len());
        ensure!(
            unchanged <= self.depth,
            "the event log skips part of a stack"
        );
        if change.depth >= self.frames.len() {
            self.frames.resize(change.depth + 1, BASE);
        }
        self.depth = change.depth;

        let mut context = self.frames[unchanged].context;
        for (position, &word) in (unchanged + 1..).zip(change.frames.iter().rev()) {
            context = if word == INTERPRETER_FRAME {
                self.runs.follow(position, context, tree)?
            } else {
                tree.follow(context, word, &self.callers)?
            };
            let site = SiteId(event::payload(word));
            self.frames[position] = Frame { site, context };
        }
        if context == ContextId::UNLISTED {
            context = self.context_of_both_ends(tree);
        }
        Ok(context)
    }

    /// The current stack as a log would give it whole, innermost first.
    pub fn frame_words(&self) -> Vec<u32> {
        let frames = self.frames[1..=self.depth].iter().rev();
        let word = |frame: &Frame| event::header(event::FRAME, frame.site.0);
        frames.map(word).collect()
    }

    /// Puts the current stack and those that follow onto a context that has no calls.
    pub fn rebase(&mut self, base: ContextId, tree: &mut ContextTree) -> Result<()> {
        let mut context = base;
        self.frames[0].context = context;
        for (position, frame) in (1..).zip(&mut self.frames[1..=self.depth]) {
            context = if frame.site == INTERPRETER_SITE {
                self.runs.follow(position, context, tree)?
            } else {
                tree.call(context, frame.site, &self.callers)?
            };
            frame.context = context;
        }
        Ok(())
    }

    /// A context for a stack that the tree has no room for: its two ends around a cut.
    #[inline(never)]
    fn context_of_both_ends(&mut self, tree: &mut ContextTree) -> ContextId {
        let mut kept = tree.frames_to_keep();
        let spelled_out;
        let mut stack = &self.frames[1..=self.depth];
        if !self.runs.is_empty() {
            spelled_out = self.with_interpreted_frames();
            stack = &spelled_out;
            kept.inner += CALLS_BELOW_INTERPRETED;
        }
        if let Some(restart) = stack.iter().rposition(|frame| frame.site == RESTART_SITE) {
            stack = &stack[restart + 1..];
        }
        if stack
            .last()
            .is_some_and(|it| it.site.type_number().is_some())
        {
            kept.inner += 1;
        }
        let base = self.frames[0].context;
        if stack.len() <= kept.outer + kept.inner {
            return self.add_calls(base, stack, tree);
        }
        self.cut_stacks += 1;
        let outer_end = self.add_calls(base, &stack[..kept.outer], tree);
        let cut = tree.cut(outer_end);
        self.add_calls(cut, &stack[stack.len() - kept.inner..], tree)
    }

    /// The stack with its runs spelled out, and with few calls below each, as the tree has them.
    fn with_interpreted_frames(&self) -> Vec<Frame> {
        let mut sites = Vec::new();
        let mut calls_below_run = None;
        for (position, frame) in (1..).zip(&self.frames[1..=self.depth]) {
            if frame.site == INTERPRETER_SITE {
                sites.extend(self.runs.sites(position));
                calls_below_run = Some(0);
            } else if frame.site >= FIRST_INTERPRETED_SITE {
                sites.push(frame.site);
                calls_below_run = None;
            } else {
                calls_below_run = calls_below_run.map(|calls| calls + 1);
                match calls_below_run.unwrap_or(0) {
                    ..=CALLS_BELOW_INTERPRETED => sites.push(frame.site),
                    calls if calls == CALLS_BELOW_INTERPRETED + 1 => {
                        sites.push(InterpretedId::DEEPER_CALLS.site())
                    }
                    _ => {}
                }
            }
        }
        sites
            .into_iter()
            .map(|site| Frame { site, ..BASE })
            .collect()
    }

    fn add_calls(
        &self,
        mut context: ContextId,
        frames: &[Frame],
        tree: &mut ContextTree,
    ) -> ContextId {
        for frame in frames {
            let site = self.callers.resolve(frame.site);
            context = tree.call_past_limits(context, site.unwrap_or(UNKNOWN_CALLER_SITE));
        }
        context
    }
}
