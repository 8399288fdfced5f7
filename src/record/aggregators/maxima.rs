//! What is the most that each stack, each line and each watched function has held at once?
//!
//! A line's stacks are at their highest at different times, so its maximum is not their sum. Each
//! group of stacks therefore has a gauge of its own, which all their blocks move.

use rustc_hash::FxHashMap;

use crate::record::Amount;
use crate::record::membership::{LineKey, Membership, PatternSet};

/// The position of a line's gauge.
#[derive(Clone, Copy, Default, PartialEq)]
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
    /// Whether two of its blocks were ever live together.
    pub has_overlapped: bool,
}

#[derive(Clone, Default)]
pub struct Maxima {
    /// By [`LineId`].
    pub lines: Vec<Gauge>,
    line_ids: FxHashMap<LineKey, LineId>,
    /// By pattern, up to the last that has found a stack.
    pub watched: Vec<WatchedFunction>,
}

impl Maxima {
    /// The entry of a stack that has yet to allocate.
    pub fn add_stack(&mut self, Membership { line, patterns }: Membership) -> StackMaximum {
        let line = *self.line_ids.entry(line).or_insert_with(|| {
            self.lines.push(Gauge::default());
            LineId(self.lines.len() as u32 - 1)
        });
        if let Some(last) = patterns.iter().last() {
            let length = self.watched.len().max(last + 1);
            self.watched.resize(length, WatchedFunction::default());
        }
        StackMaximum {
            is_classified: true,
            line,
            patterns,
            ..StackMaximum::default()
        }
    }

    /// `live` is what the stack holds with this block.
    #[inline(always)]
    pub fn allocate(&mut self, stack: &mut StackMaximum, size: u64, live: Amount) {
        if live.bytes > stack.most.bytes {
            stack.most = live;
        }
        stack.has_overlapped |= live.objects > 1;
        self.lines[stack.line.0 as usize].allocate(size);
        for pattern in stack.patterns.iter() {
            self.watched[pattern].gauge.allocate(size);
            self.watched[pattern].allocations += 1;
        }
    }

    #[inline(always)]
    pub fn free(&mut self, stack: &StackMaximum, size: u64) {
        self.lines[stack.line.0 as usize].free(size);
        for pattern in stack.patterns.iter() {
            self.watched[pattern].gauge.free(size);
        }
    }
}
