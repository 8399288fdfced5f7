//! The moments of a run that have a stack of their own: failed allocations, and the deepest and the
//! leftover use of the stack in memory.

use std::collections::BTreeMap;

use crate::profile::attribution::{Attribution, Place};
use crate::profile::{GuestStack, SampleId};

pub struct FailedAllocations<'a> {
    pub count: u64,
    pub last_bytes: u64,
    /// The site of the last, and then the user's frames outside it.
    pub last_path: Vec<Place<'a>>,
}

impl<'a> FailedAllocations<'a> {
    /// Gives nothing if none has failed.
    pub fn new(attribution: &Attribution<'a>) -> Option<Self> {
        let refusals = &attribution.profile.run.as_ref()?.refusals;
        let last = refusals.last()?;
        Some(Self {
            count: refusals
                .iter()
                .fold(0, |sum, it| sum.saturating_add(it.count)),
            last_bytes: last.bytes,
            last_path: own_path(attribution, SampleId(last.sample)),
        })
    }
}

/// What the calls of one export, from one line, have left on the stack.
pub struct Left<'a> {
    /// Absent for calls that ended in a trap or an exception.
    pub export: Option<&'a str>,
    /// The line of the user's JavaScript that made the calls.
    pub caller: Option<Place<'a>>,
    pub calls: u64,
    pub bytes: u64,
}

pub struct StackUse<'a> {
    pub stack: &'a GuestStack,
    /// Innermost first, with library frames too, since they take room like any other.
    pub deepest_path: Vec<Place<'a>>,
    /// Most bytes first.
    pub left: Vec<Left<'a>>,
}

/// What wasm-ld and Emscripten give a stack unless they are told otherwise.
pub const USUAL_STACK_BYTES: u64 = 64 << 10;

impl<'a> StackUse<'a> {
    /// A bound on the size takes in zeroed data, which is just what an overflow writes over first.
    pub fn may_have_overflowed(&self) -> bool {
        self.stack.size_is_bound && self.stack.deepest > USUAL_STACK_BYTES
    }

    /// Gives nothing unless the stack was watched.
    pub fn new(attribution: &Attribution<'a>) -> Option<Self> {
        let profile = attribution.profile;
        let stack = profile.run.as_ref()?.stack.as_ref()?;
        let path = |sample| {
            let frames = attribution.frames(profile.sample(SampleId(sample)).stack);
            frames.map(|frame| attribution.place(frame))
        };

        let mut by_origin = BTreeMap::new();
        for leftover in &stack.leftovers {
            let export = leftover.sample.and_then(|it| path(it).next());
            let export = export.map(|place| place.function);
            let charge = leftover.sample.map(|it| attribution.charge(SampleId(it)));
            let caller = charge.and_then(|it| it.caller);
            let caller = caller.map(|line| attribution.place(line));
            let left = by_origin.entry((export, caller)).or_insert(Left {
                export,
                caller,
                calls: 0,
                bytes: 0,
            });
            left.calls = left.calls.saturating_add(leftover.calls);
            left.bytes = left.bytes.saturating_add(leftover.bytes);
        }
        let mut left: Vec<_> = by_origin.into_values().collect();
        left.sort_by_key(|it| std::cmp::Reverse(it.bytes));
        Some(Self {
            stack,
            deepest_path: stack.deepest_sample.into_iter().flat_map(path).collect(),
            left,
        })
    }
}

fn own_path<'a>(attribution: &Attribution<'a>, sample: SampleId) -> Vec<Place<'a>> {
    let frames = attribution.own_frames(attribution.profile.sample(sample).stack);
    frames.into_iter().map(|it| attribution.place(it)).collect()
}
