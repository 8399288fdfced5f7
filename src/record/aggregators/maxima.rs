//! What is the most that each stack, each line and each watched function has held at once?
//!
//! A line's stacks are at their highest at different times, so its maximum is not their sum. Each
//! group of stacks therefore has a gauge of its own, which all their blocks move. While a line has
//! only one stack, that stack's figures stand in for the gauge, which spares each event a step.

use rustc_hash::FxHashMap;

use crate::record::membership::{LineKey, Membership, PatternSet};
use crate::record::{Amount, ContextId};

/// The position of a line's gauge.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct LineId(pub u32);

/// The live figures lie apart, or the compiler reads both at once just after it has written each,
/// which stalls the processor.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Gauge {
    live_objects: u64,
    /// What was live at the first moment when the live bytes were highest.
    pub most: Amount,
    live_bytes: u64,
}

impl Gauge {
    #[inline(always)]
    fn allocate(&mut self, size: u64) {
        self.live_objects += 1;
        self.live_bytes = self.live_bytes.wrapping_add(size);
        if self.live_bytes > self.most.bytes {
            self.most = Amount {
                objects: self.live_objects,
                bytes: self.live_bytes,
            };
        }
    }

    #[inline(always)]
    fn free(&mut self, size: u64) {
        self.live_objects -= 1;
        self.live_bytes = self.live_bytes.wrapping_sub(size);
    }
}

#[derive(Clone, Copy, Default)]
pub struct WatchedFunction {
    pub gauge: Gauge,
    pub allocations: u64,
}

#[derive(Clone, Copy, Default)]
pub struct StackMaximum {
    pub most: Amount,
    /// The line and the patterns mean nothing until this is set.
    pub is_classified: bool,
    pub line: LineId,
    patterns: PatternSet,
    /// Whether it has its line to itself and matches no pattern, and so moves no gauge.
    is_alone: bool,
    /// Whether two of its blocks were ever live together.
    pub has_overlapped: bool,
}

#[derive(Clone, Default)]
pub struct Maxima {
    /// By [`LineId`].
    lines: Vec<Gauge>,
    /// By [`LineId`], the stack that has the line to itself.
    only_stacks: Vec<Option<ContextId>>,
    line_ids: FxHashMap<LineKey, LineId>,
    /// By pattern, up to the last that has found a stack.
    pub watched: Vec<WatchedFunction>,
}

impl Maxima {
    /// Returns the entry of a stack that has yet to allocate, and the stack that is no longer alone
    /// on its line. That one must be passed to [`Self::start_gauge`].
    pub fn add_stack(
        &mut self,
        context: ContextId,
        Membership { line, patterns }: Membership,
    ) -> (StackMaximum, Option<ContextId>) {
        let new_line = LineId(self.lines.len() as u32);
        let line = *self.line_ids.entry(line).or_insert(new_line);
        let is_alone = line == new_line && patterns == PatternSet::default();
        let mut joined = None;
        if line == new_line {
            self.lines.push(Gauge::default());
            self.only_stacks.push(is_alone.then_some(context));
        } else {
            joined = self.only_stacks[line.0 as usize].take();
        }
        if let Some(last) = patterns.iter().last() {
            let length = self.watched.len().max(last + 1);
            self.watched.resize(length, WatchedFunction::default());
        }
        let stack = StackMaximum {
            is_classified: true,
            line,
            patterns,
            is_alone,
            ..StackMaximum::default()
        };
        (stack, joined)
    }

    /// Has a line's gauge go on from the figures of the stack that has been alone on it.
    pub fn start_gauge(&mut self, stack: &mut StackMaximum, live: Amount) {
        stack.is_alone = false;
        self.lines[stack.line.0 as usize] = Gauge {
            live_objects: live.objects,
            most: stack.most,
            live_bytes: live.bytes,
        };
    }

    /// The most that each line has held, by [`LineId`].
    pub fn of_lines(&self, of_stack: impl Fn(ContextId) -> Amount) -> Vec<Amount> {
        let lines = self.lines.iter().zip(&self.only_stacks);
        lines
            .map(|(gauge, only_stack)| only_stack.map_or(gauge.most, &of_stack))
            .collect()
    }

    /// `live` is what the stack holds with this block.
    #[inline(always)]
    pub fn allocate(&mut self, stack: &mut StackMaximum, size: u64, live: Amount) {
        if live.bytes > stack.most.bytes {
            stack.most = live;
        }
        stack.has_overlapped |= live.objects > 1;
        if stack.is_alone {
            return;
        }
        self.lines[stack.line.0 as usize].allocate(size);
        for pattern in stack.patterns.iter() {
            self.watched[pattern].gauge.allocate(size);
            self.watched[pattern].allocations += 1;
        }
    }

    #[inline(always)]
    pub fn free(&mut self, stack: &StackMaximum, size: u64) {
        if stack.is_alone {
            return;
        }
        self.lines[stack.line.0 as usize].free(size);
        for pattern in stack.patterns.iter() {
            self.watched[pattern].gauge.free(size);
        }
    }
}
