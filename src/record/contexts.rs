//! Call stacks, interned as a tree of (parent, call site) pairs.
//!
//! Two rules keep the tree small. A run of calls that repeats back to back is kept once, so `a b c b c`
//! becomes `a b c`: the stack keeps every site that it had, and the order in which they last occur. And
//! once a stack is too deep or the tree too large, new stacks keep their two ends around a marked cut.

use anyhow::{Result, ensure};
use rustc_hash::FxHashMap;

use super::event::{RESTART_SITE, TAG_BITS};

pub type ContextId = u32;

/// The empty stack.
pub const ROOT: ContextId = 0;
/// Set in the context of a block that was allocated during warm-up.
pub const WARMUP: ContextId = 1 << 26;
/// Stands for a stack that the tree has no room for.
const UNLISTED: ContextId = u32::MAX;

/// The site of the frame that marks a cut.
pub const CUT_SITE: u32 = u32::MAX;

/// A phase is a frame outside all others. Its site is this plus its number.
const FIRST_PHASE_SITE: u32 = 1 << 30;

const RECENT_STEPS: usize = 1 << 13;

#[derive(Clone, Copy)]
pub struct Context {
    pub parent: ContextId,
    pub site: u32,
    depth: u32,
}

impl Context {
    /// The number of the phase that this stands for, if it is no call.
    pub fn phase(&self) -> Option<u32> {
        self.site
            .checked_sub(FIRST_PHASE_SITE)
            .filter(|_| self.site != CUT_SITE)
    }
}

#[derive(Clone, Copy)]
pub struct Limits {
    pub depth: u32,
    pub contexts: usize,
    /// The sum of all contexts' depths, which is what the size of a pprof file follows.
    pub frames: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            depth: 2048,
            contexts: 1 << 20,
            frames: 64 << 20,
        }
    }
}

#[derive(Clone)]
pub struct Contexts {
    tree: Vec<Context>,
    children: FxHashMap<(ContextId, u32), ContextId>,
    /// The steps that were taken lately, by their hash. This is faster than `children`.
    recent: Box<[(u64, ContextId); RECENT_STEPS]>,
    sites: usize,
    /// The guest's stack at its last allocation, after an entry for the root or the phase: each frame's site and context.
    stack: Vec<(u32, ContextId)>,
    depth: usize,
    limits: Limits,
    frames: usize,
    scratch: Vec<ContextId>,
    pub cut_stacks: u64,
}

impl Contexts {
    pub fn new(sites: usize, limits: Limits) -> Self {
        let reserved = Context {
            parent: ROOT,
            site: CUT_SITE,
            depth: 0,
        };
        Self {
            tree: vec![reserved],
            children: FxHashMap::default(),
            recent: Box::new([(0, ROOT); RECENT_STEPS]),
            sites,
            stack: vec![(CUT_SITE, ROOT)],
            depth: 0,
            limits,
            frames: 0,
            scratch: Vec::new(),
            cut_stacks: 0,
        }
    }

    pub fn tree(&self) -> &[Context] {
        &self.tree
    }

    /// Moves to a stack of `depth` frames, of which the innermost are given as the log has them.
    #[inline(always)]
    pub fn enter(&mut self, depth: usize, changed: &[u32]) -> Result<ContextId> {
        let kept = depth.wrapping_sub(changed.len());
        ensure!(kept <= self.depth, "the event log skips part of a stack");
        if depth >= self.stack.len() {
            self.stack.resize(depth + 1, (CUT_SITE, ROOT));
        }
        self.depth = depth;
        let mut context = self.stack[kept].1;
        for (position, &word) in (kept + 1..).zip(changed.iter().rev()) {
            // A frame's word is never zero, so no step matches an unused entry.
            let step = u64::from(context) << 32 | u64::from(word);
            let slot = (step.wrapping_mul(0x9e37_79b9_7f4a_7c15)
                >> (u64::BITS - RECENT_STEPS.ilog2())) as usize;
            if self.recent[slot].0 != step {
                self.recent[slot] = (step, self.look_up(context, word >> TAG_BITS)?);
            }
            context = self.recent[slot].1;
            self.stack[position] = (word >> TAG_BITS, context);
        }
        Ok(if context == UNLISTED {
            self.cut()
        } else {
            context
        })
    }

    /// Puts the current stack and those that follow into a phase.
    pub fn enter_phase(&mut self, phase: u32) -> Result<()> {
        self.stack[0].1 = self.child(ROOT, FIRST_PHASE_SITE + phase);
        for position in 1..=self.depth {
            self.stack[position].1 =
                self.look_up(self.stack[position - 1].1, self.stack[position].0)?;
        }
        Ok(())
    }

    fn child(&mut self, parent: ContextId, site: u32) -> ContextId {
        match self.children.get(&(parent, site)) {
            Some(&child) => child,
            None => self.add(parent, site),
        }
    }

    #[inline(never)]
    fn look_up(&mut self, parent: ContextId, site: u32) -> Result<ContextId> {
        if site == RESTART_SITE {
            // A step is remembered by its parent, and an unlisted one does not tell the phase.
            return Ok(if parent == UNLISTED {
                UNLISTED
            } else {
                self.stack[0].1
            });
        }
        ensure!(
            (site as usize) < self.sites,
            "the event log names an unknown call site"
        );
        if parent == UNLISTED {
            return Ok(UNLISTED);
        }
        Ok(match self.children.get(&(parent, site)) {
            Some(&child) => child,
            None if self.is_full() => UNLISTED,
            None => match self.first_of_repeat(parent, site) {
                Some(folded) => *self.children.entry((parent, site)).or_insert(folded),
                None if self.tree[parent as usize].depth >= self.limits.depth => UNLISTED,
                None => self.add(parent, site),
            },
        })
    }

    fn is_full(&self) -> bool {
        self.children.len() >= self.limits.contexts || self.frames >= self.limits.frames
    }

    fn add(&mut self, parent: ContextId, site: u32) -> ContextId {
        let child = self.tree.len() as ContextId;
        let depth = self.tree[parent as usize].depth + 1;
        self.tree.push(Context {
            parent,
            site,
            depth,
        });
        self.children.insert((parent, site), child);
        self.frames += depth as usize;
        child
    }

    /// If calling `site` from `parent` completes a repeat, the context at the end of its first half.
    fn first_of_repeat(&mut self, parent: ContextId, site: u32) -> Option<ContextId> {
        let tree = &self.tree;
        let outwards = &mut self.scratch;
        outwards.clear();
        outwards.extend(
            std::iter::successors(Some(parent), |&context| Some(tree[context as usize].parent))
                .take_while(|&context| context != ROOT),
        );
        let site_at = |distance: usize| tree[outwards[distance] as usize].site;
        (1..=outwards.len().div_ceil(2))
            .find(|&period| {
                site_at(period - 1) == site
                    && (0..period - 1).all(|i| site_at(i) == site_at(i + period))
            })
            .map(|period| outwards[period - 1])
    }

    /// The context for the two ends of the current stack. The fuller the tree, the shorter they are.
    #[inline(never)]
    fn cut(&mut self) -> ContextId {
        let (outer, inner) = match self.children.len().saturating_sub(self.limits.contexts) {
            excess if excess < self.limits.contexts / 4 => (4, 12),
            excess if excess < self.limits.contexts / 2 => (1, 4),
            _ => (1, 1),
        };
        let depth = self.depth;
        let first = self.stack[1..=depth]
            .iter()
            .rposition(|frame| frame.0 == RESTART_SITE)
            .map_or(0, |last| last + 1);
        let dropped = (first + outer).min(depth)..depth.saturating_sub(inner);
        self.cut_stacks += u64::from(!dropped.is_empty());
        let (mut context, mut position) = (self.stack[0].1, first);
        while position < depth {
            let (site, next) = match dropped.contains(&position) {
                true => (CUT_SITE, dropped.end),
                false => (self.stack[position + 1].0, position + 1),
            };
            context = self.child(context, site);
            position = next;
        }
        context
    }
}
