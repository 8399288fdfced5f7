//! One function's callers, its callees and its lines.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use crate::profile::attribution::{Attribution, Place, Rules};
use crate::profile::{FunctionId, Line, Profile};

/// A place, and how much of one metric went through it.
#[derive(Clone, Copy)]
pub struct Share<'a> {
    pub place: Place<'a>,
    pub amount: i64,
}

/// Each list is largest first. A stack counts once for an entry, however often recursion repeats
/// it.
pub struct Neighbours<'a> {
    /// All that was allocated in the function or below it.
    pub total: i64,
    /// The lines that call the function.
    pub callers: Vec<Share<'a>>,
    /// The functions that it calls. Their lines are zero.
    pub callees: Vec<Share<'a>>,
    /// Its own lines.
    pub lines: Vec<Share<'a>>,
}

impl<'a> Neighbours<'a> {
    /// The line of `function` plays no part. `metric` is the position of a sample type.
    pub fn new(profile: &'a Profile, rules: &Rules, function: Place, metric: usize) -> Self {
        let attribution = Attribution::new(profile, rules);
        let wanted = find_function(profile, function);
        let mut total = 0;
        let mut callers = Tally::default();
        let mut callees = Tally::default();
        let mut lines = Tally::default();
        let mut frames = Vec::new();
        for (stack, _, values) in attribution.samples() {
            frames.clear();
            frames.extend(attribution.frames(stack));
            // The frames are innermost first, so a caller follows its callee.
            for (depth, &frame) in frames.iter().enumerate() {
                if Some(frame.function) != wanted {
                    continue;
                }
                lines.on_stack.push(frame);
                if let Some(&caller) = frames.get(depth + 1) {
                    callers.on_stack.push(caller);
                }
                if let Some(callee) = frames[..depth].last() {
                    callees.on_stack.push(Line::anywhere_in(callee.function));
                }
            }
            if lines.on_stack.is_empty() {
                continue;
            }
            total += values[metric];
            for tally in [&mut callers, &mut callees, &mut lines] {
                tally.finish_stack(values[metric]);
            }
        }
        Self {
            total,
            callers: callers.ranked(&attribution),
            callees: callees.ranked(&attribution),
            lines: lines.ranked(&attribution),
        }
    }
}

/// The first function with the name and the file, which is the one that an attribution gives.
fn find_function(profile: &Profile, wanted: Place) -> Option<FunctionId> {
    let mut functions = profile.functions.iter();
    let index = functions
        .position(|function| function.name == wanted.function && function.file == wanted.file)?;
    Some(FunctionId::from_index(index))
}

/// Sums by frame, to which each stack adds at most once.
#[derive(Default)]
struct Tally {
    sums: FxHashMap<Line, i64>,
    /// The frames that were found on the current stack.
    on_stack: Vec<Line>,
}

impl Tally {
    fn finish_stack(&mut self, amount: i64) {
        self.on_stack.sort_unstable();
        self.on_stack.dedup();
        for frame in self.on_stack.drain(..) {
            *self.sums.entry(frame).or_default() += amount;
        }
    }

    fn ranked<'a>(self, attribution: &Attribution<'a>) -> Vec<Share<'a>> {
        let mut shares: Vec<_> = self
            .sums
            .into_iter()
            .map(|(frame, amount)| Share {
                place: attribution.place(frame),
                amount,
            })
            .collect();
        shares.sort_unstable_by_key(|share| (Reverse(share.amount.abs()), share.place));
        shares
    }
}
