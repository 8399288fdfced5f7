//! Gives every call stack a number, its context, so that an event costs no more than a lookup.
//!
//! # The idea
//!
//! Stacks share their outer frames, so they are kept as a tree. A context is a node: its parent is
//! the stack without the innermost frame, and its step is that frame's call site. Moving to a stack
//! that differs in one frame is then one lookup of (parent, site).
//!
//! Three rules keep the tree small:
//!
//! 1. **Folding.** A run of calls that repeats back to back is kept once. So recursion of any depth
//!    ends in a few contexts.
//! 2. **Cutting.** Once a stack is too deep or the tree too large, a new stack is
//!    [`ContextId::UNLISTED`]. The cursor then asks for its two ends alone, around a [`Step::Cut`].
//! 3. **Few calls below an interpreted frame.** An interpreter's own calls, such as its parser's, go
//!    deep and vary without end. Past the first few, one step stands for them all.
//!
//! # Invariants
//!
//! - A parent has a lower number than its children, and a context never changes or goes away.
//! - Folding keeps every site of a stack, and the order in which the sites last occur.
//! - A [`Step::Phase`] and then a [`Step::Thread`] come before all calls, if at all. So a context
//!   tells its phase and its thread.
//!
//! # Example
//!
//! The guest allocates on the stacks `a b c`, `a d` and `a b c b c`, outermost frame first:
//!
//! ```text
//! 0 root ── 1 a ─┬─ 2 b ── 3 c ── 5 b     (5, c) leads back to 3
//!                └─ 4 d
//! ```
//!
//! The third stack goes through 1, 2 and 3, and adds 5 for its second `b`. Its second `c` would
//! complete the repeat `b c b c`, so that edge points back to 3, and the stack counts as `a b c`.

use anyhow::{Context as _, Result, ensure};
use rustc_hash::FxHashMap;

use super::callers::{CallerFrame, CallerSites};
use super::interpreted::InterpretedId;
use crate::wire::event::{self, FIRST_INTERPRETED_SITE, RESTART_SITE};
use crate::wire::threads::ThreadNumber;
use crate::wire::{SiteId, TypeNumber};

/// The size of the cache of edges. It is a power of two, and fits the second-level cache.
const RECENT_EDGES: usize = 1 << 13;
/// A program may have thousands of instances that do little, and those get no cache.
const LOOKUPS_BEFORE_CACHE: usize = 1 << 15;
/// 2^64 divided by the golden ratio, which spreads neighbouring keys over the cache.
const HASH_MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;

/// How many of an interpreter's own calls are kept below an interpreted frame.
pub(super) const CALLS_BELOW_INTERPRETED: usize = 10;

/// The number of a call stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ContextId(pub(super) u32);

impl ContextId {
    /// The empty stack.
    pub const ROOT: Self = Self(0);
    /// Stands for any stack that the tree has no room for.
    pub(super) const UNLISTED: Self = Self(u32::MAX);

    /// Every context in order, to pair with a table that has an entry for each.
    pub fn all() -> impl Iterator<Item = Self> {
        (0..).map(Self)
    }

    pub fn from_index(index: usize) -> Self {
        Self(index as u32)
    }

    #[inline(always)]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// The position of a phase's name among those that the guest has given.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PhaseId(pub(super) u32);

/// What a context adds to its parent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Step {
    Call(SiteId),
    /// The JavaScript that has called the guest.
    Caller(CallerFrame),
    /// A frame of a program that the guest interprets.
    Interpreted(InterpretedId),
    /// What was allocated, as its runtime has said. It comes after all calls.
    Type(TypeNumber),
    /// A phase is kept as a frame outside all others.
    Phase(PhaseId),
    /// And a thread as a frame just inside that.
    Thread(ThreadNumber),
    /// Stands for the frames that were cut from the middle of a stack.
    Cut,
}

/// A [`Step`] in one word, since a large tree has a million of them in two tables.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct PackedStep(u32);

impl PackedStep {
    /// Above every site, since a site must fit into the payload of a word.
    const FIRST_PHASE: u32 = 1 << 30;
    const FIRST_THREAD: u32 = 1 << 31;
    /// Higher numbers are taken together.
    const LAST_THREAD_NUMBER: u32 = 1 << 30;
    const CUT: Self = Self(u32::MAX);
    const DEEPER_CALLS: Self = Self(InterpretedId::DEEPER_CALLS.site().0);

    fn of_site(site: SiteId) -> Self {
        Self(site.0)
    }

    fn of_phase(phase: PhaseId) -> Self {
        Self(Self::FIRST_PHASE + phase.0)
    }

    fn of_thread(thread: ThreadNumber) -> Self {
        Self(Self::FIRST_THREAD + thread.0.min(Self::LAST_THREAD_NUMBER))
    }

    fn unpack(self) -> Step {
        match self.0 {
            _ if self == Self::CUT => Step::Cut,
            number @ Self::FIRST_THREAD.. => {
                Step::Thread(ThreadNumber(number - Self::FIRST_THREAD))
            }
            number @ Self::FIRST_PHASE.. => Step::Phase(PhaseId(number - Self::FIRST_PHASE)),
            number if let Some(number) = SiteId(number).type_number() => Step::Type(number),
            number if let Some(id) = InterpretedId::of_site(SiteId(number)) => {
                Step::Interpreted(id)
            }
            number => {
                let site = SiteId(number);
                CallerFrame::of_site(site).map_or(Step::Call(site), Step::Caller)
            }
        }
    }
}

/// A node of the tree. The root's parent and step mean nothing.
#[derive(Clone, Copy)]
pub struct Context {
    pub parent: ContextId,
    step: PackedStep,
    depth: u32,
}

impl Context {
    pub fn step(&self) -> Step {
        self.step.unpack()
    }

    pub fn type_number(&self) -> Option<TypeNumber> {
        match self.step() {
            Step::Type(number) => Some(number),
            _ => None,
        }
    }
}

/// How far the tree may grow before stacks are cut.
#[derive(Clone, Copy)]
pub struct Limits {
    pub depth: u32,
    pub edges: usize,
    /// The sum of all contexts' depths, which is what the size of a pprof file follows.
    pub frames: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            depth: 2048,
            edges: 1 << 20,
            frames: 64 << 20,
        }
    }
}

/// How many frames a stack that is cut keeps at each end.
pub struct KeptFrames {
    pub outer: usize,
    pub inner: usize,
}

#[derive(Clone, Copy)]
struct RecentEdge {
    /// The parent and the frame's word. A frame's word is never zero, so zero marks a free entry.
    key: u64,
    child: ContextId,
}

const UNUSED_EDGE: RecentEdge = RecentEdge {
    key: 0,
    child: ContextId::ROOT,
};

#[derive(Clone)]
pub struct ContextTree {
    contexts: Vec<Context>,
    edges: FxHashMap<(ContextId, PackedStep), ContextId>,
    /// The edges that were followed lately, by their hash. It is faster than `edges`.
    recent: Option<Box<[RecentEdge; RECENT_EDGES]>>,
    lookups_without_cache: usize,
    site_count: usize,
    has_interpreted_frames: bool,
    limits: Limits,
    /// The sum of all contexts' depths.
    frames: usize,
    /// Room for [`Self::fold_target`], kept to spare an allocation.
    ancestors: Vec<ContextId>,
}

impl ContextTree {
    pub fn new(site_count: usize, limits: Limits) -> Self {
        let root = Context {
            parent: ContextId::ROOT,
            step: PackedStep::CUT,
            depth: 0,
        };
        Self {
            contexts: vec![root],
            edges: FxHashMap::default(),
            recent: None,
            lookups_without_cache: 0,
            site_count,
            has_interpreted_frames: false,
            limits,
            frames: 0,
            ancestors: Vec::new(),
        }
    }

    pub fn contexts(&self) -> &[Context] {
        &self.contexts
    }

    /// The steps that lead to a context, innermost first.
    pub fn steps_of(&self, context: ContextId) -> impl Iterator<Item = Step> {
        outwards(&self.contexts, context).map(|id| self.contexts[id.index()].step())
    }

    /// [`Self::call`] for a frame as the log has it, through the cache. No two threads have a
    /// parent in common, so it does not matter there that each numbers its callers from zero.
    #[inline(always)]
    pub fn follow(
        &mut self,
        parent: ContextId,
        frame: u32,
        callers: &CallerSites,
    ) -> Result<ContextId> {
        let key = u64::from(parent.0) << 32 | u64::from(frame);
        let hash = key.wrapping_mul(HASH_MULTIPLIER);
        let slot = (hash >> (u64::BITS - RECENT_EDGES.ilog2())) as usize;
        match &self.recent {
            Some(recent) if recent[slot].key == key => Ok(recent[slot].child),
            _ => self.follow_and_remember(parent, frame, callers, slot, key),
        }
    }

    #[inline(never)]
    fn follow_and_remember(
        &mut self,
        parent: ContextId,
        frame: u32,
        callers: &CallerSites,
        slot: usize,
        key: u64,
    ) -> Result<ContextId> {
        // Two hot edges with one hash would keep driving each other out, so each slot has a spare.
        let spare = slot ^ 1;
        if let Some(recent) = &self.recent
            && recent[spare].key == key
        {
            return Ok(recent[spare].child);
        }
        let child = self.call(parent, SiteId(event::payload(frame)), callers)?;
        match &mut self.recent {
            Some(recent) => {
                if recent[slot].key != UNUSED_EDGE.key {
                    recent[spare] = recent[slot];
                }
                recent[slot] = RecentEdge { key, child };
            }
            None if self.lookups_without_cache < LOOKUPS_BEFORE_CACHE => {
                self.lookups_without_cache += 1
            }
            None => self.add_cache(),
        }
        Ok(child)
    }

    /// It is apart so that no lookup pays for a frame of the array's size.
    #[cold]
    #[inline(never)]
    fn add_cache(&mut self) {
        self.recent = Some(Box::new([UNUSED_EDGE; RECENT_EDGES]));
    }

    /// The context of a call at `site` from `parent`. It may be folded, or unlisted.
    #[inline(never)]
    pub fn call(
        &mut self,
        parent: ContextId,
        site: SiteId,
        callers: &CallerSites,
    ) -> Result<ContextId> {
        const UNKNOWN_SITE: &str = "the event log names an unknown call site";
        let site = callers.resolve(site).context(UNKNOWN_SITE)?;
        let caller = CallerFrame::of_site(site);
        let is_known = site.index() < self.site_count || site >= FIRST_INTERPRETED_SITE;
        ensure!(is_known, UNKNOWN_SITE);
        if parent == ContextId::UNLISTED || caller == Some(CallerFrame::Nothing) {
            return Ok(parent);
        }
        if site == RESTART_SITE {
            return Ok(self.base_of(parent));
        }
        let mut step = PackedStep::of_site(site);
        if site < FIRST_INTERPRETED_SITE {
            if self.contexts[parent.index()].step == PackedStep::DEEPER_CALLS {
                return Ok(parent);
            }
            if self.has_interpreted_frames && self.is_deep_in_interpreter(parent) {
                step = PackedStep::DEEPER_CALLS;
            }
        }
        self.has_interpreted_frames |= InterpretedId::of_site(site).is_some();
        if let Some(&child) = self.edges.get(&(parent, step)) {
            return Ok(child);
        }
        if self.is_full() {
            return Ok(ContextId::UNLISTED);
        }
        if let Some(folded) = self.fold_target(parent, step) {
            self.edges.insert((parent, step), folded);
            return Ok(folded);
        }
        if self.contexts[parent.index()].depth >= self.limits.depth {
            return Ok(ContextId::UNLISTED);
        }
        Ok(self.add(parent, step))
    }

    /// The context of a thread in a phase, before any call.
    pub fn base(&mut self, phase: Option<PhaseId>, thread: Option<ThreadNumber>) -> ContextId {
        let steps = [
            phase.map(PackedStep::of_phase),
            thread.map(PackedStep::of_thread),
        ];
        let steps = steps.into_iter().flatten();
        steps.fold(ContextId::ROOT, |parent, step| self.child(parent, step))
    }

    /// The context of a cut inside `parent`.
    pub fn cut(&mut self, parent: ContextId) -> ContextId {
        self.child(parent, PackedStep::CUT)
    }

    /// The context of a call at a valid site, whatever the limits say.
    pub fn call_past_limits(&mut self, parent: ContextId, site: SiteId) -> ContextId {
        self.child(parent, PackedStep::of_site(site))
    }

    fn child(&mut self, parent: ContextId, step: PackedStep) -> ContextId {
        match self.edges.get(&(parent, step)) {
            Some(&child) => child,
            None => self.add(parent, step),
        }
    }

    /// Cut stacks take room too, so the fuller the tree is, the less of them is kept.
    pub fn frames_to_keep(&self) -> KeptFrames {
        let excess = self.edges.len().saturating_sub(self.limits.edges);
        if excess < self.limits.edges / 4 {
            KeptFrames {
                outer: 4,
                inner: 12,
            }
        } else if excess < self.limits.edges / 2 {
            KeptFrames { outer: 1, inner: 4 }
        } else {
            KeptFrames { outer: 1, inner: 1 }
        }
    }

    /// Whether a context ends with as many calls as are kept below an interpreted frame.
    fn is_deep_in_interpreter(&self, context: ContextId) -> bool {
        let steps = self.steps_of(context).take(CALLS_BELOW_INTERPRETED + 1);
        let first_other = steps
            .enumerate()
            .find(|(_, it)| !matches!(it, Step::Call(_)));
        matches!(
            first_other,
            Some((CALLS_BELOW_INTERPRETED, Step::Interpreted(_)))
        )
    }

    fn is_full(&self) -> bool {
        self.edges.len() >= self.limits.edges || self.frames >= self.limits.frames
    }

    fn add(&mut self, parent: ContextId, step: PackedStep) -> ContextId {
        let child = ContextId::from_index(self.contexts.len());
        let depth = self.contexts[parent.index()].depth + 1;
        self.contexts.push(Context {
            parent,
            step,
            depth,
        });
        self.edges.insert((parent, step), child);
        self.frames += depth as usize;
        child
    }

    /// What is left of a context without any of its calls.
    fn base_of(&self, context: ContextId) -> ContextId {
        let is_base = |id: &ContextId| {
            matches!(
                self.contexts[id.index()].step(),
                Step::Phase(_) | Step::Thread(_)
            )
        };
        outwards(&self.contexts, context)
            .find(is_base)
            .unwrap_or(ContextId::ROOT)
    }

    /// If taking `step` from `parent` completes a repeat, the context at the end of its first half.
    fn fold_target(&mut self, parent: ContextId, step: PackedStep) -> Option<ContextId> {
        self.ancestors.clear();
        self.ancestors.extend(outwards(&self.contexts, parent));
        // Distance 0 is the parent. The new step lies just inside it.
        let step_at = |distance: usize| self.contexts[self.ancestors[distance].index()].step;
        let repeats_with = |period: usize| {
            step_at(period - 1) == step
                && (0..period - 1).all(|distance| step_at(distance) == step_at(distance + period))
        };
        let longest_period = self.ancestors.len().div_ceil(2);
        let period = (1..=longest_period).find(|&period| repeats_with(period))?;
        Some(self.ancestors[period - 1])
    }
}

/// A context and its ancestors, without the root.
fn outwards(contexts: &[Context], innermost: ContextId) -> impl Iterator<Item = ContextId> {
    std::iter::successors(Some(innermost), |id| Some(contexts[id.index()].parent))
        .take_while(|&id| id != ContextId::ROOT)
}
