//! One function's callers, its callees and its lines.

use rustc_hash::FxHashMap;

use crate::profile::attribution::{Attribution, Place};
use crate::profile::{Line, add_values};

/// A stack counts once for each entry, however often recursion repeats it.
pub struct Neighbours<'a> {
    /// Of all that was allocated in the function or below it.
    pub total: Vec<i64>,
    /// The lines that call it. Each list is largest first.
    pub callers: Vec<(Place<'a>, Vec<i64>)>,
    /// With lines of zero.
    pub callees: Vec<(Place<'a>, Vec<i64>)>,
    pub lines: Vec<(Place<'a>, Vec<i64>)>,
}

impl<'a> Neighbours<'a> {
    pub fn new(attribution: &Attribution<'a>, name: &str, file: &str, sort: usize) -> Self {
        let profile = attribution.profile;
        let wanted = profile
            .functions
            .iter()
            .position(|function| function.name == name && function.file == file);
        let types = profile.sample_types.len();
        let (mut total, mut sums) = (vec![0; types], <[FxHashMap<Line, Vec<i64>>; 3]>::default());
        let (mut frames, mut found) = (Vec::new(), Vec::new());
        for (stack, _, values) in attribution.samples() {
            frames.clear();
            frames.extend(attribution.frames(stack));
            for position in (0..frames.len())
                .filter(|&position| Some(frames[position].function.index()) == wanted)
            {
                let callee = position.checked_sub(1).map(|inner| Line {
                    line: 0,
                    ..frames[inner]
                });
                let around = [
                    frames.get(position + 1).copied(),
                    callee,
                    Some(frames[position]),
                ];
                found.extend(
                    around
                        .into_iter()
                        .enumerate()
                        .filter_map(|(list, frame)| Some((list, frame?))),
                );
            }
            if !found.is_empty() {
                add_values(&mut total, values);
            }
            found.sort_unstable_by_key(|(list, frame)| (*list, frame.function, frame.line));
            found.dedup();
            for (list, frame) in found.drain(..) {
                add_values(
                    sums[list].entry(frame).or_insert_with(|| vec![0; types]),
                    values,
                );
            }
        }
        let [callers, callees, lines] = sums.map(|sums| {
            let mut rows: Vec<_> = sums
                .into_iter()
                .map(|(frame, sum)| (attribution.site_place(Some(frame)), sum))
                .collect();
            rows.sort_unstable_by_key(|(place, values)| {
                (std::cmp::Reverse(values[sort].abs()), *place)
            });
            rows
        });
        Self {
            total,
            callers,
            callees,
            lines,
        }
    }
}
