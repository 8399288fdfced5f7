//! What was live at each mark, by the report's samples.

use crate::profile::attribution::Attribution;
use crate::profile::{Mark, TitledMark};

/// What was live at later marks is left to `summary --at`.
const MARKS_WITH_STACKS: usize = 50;

/// The bytes that one sample had live at a mark.
pub struct LiveSample {
    /// A position in the report's columns of samples.
    pub position: u32,
    pub bytes: u64,
}

/// A mark, and the samples that had blocks live at it.
pub struct MarkedSamples<'a> {
    pub title: String,
    pub mark: &'a Mark,
    /// Absent where frees are not seen, for a mark without a name, and for later marks.
    pub live: Option<Vec<LiveSample>>,
}

/// Every mark, in order of time.
pub fn of_samples<'a>(attribution: &Attribution<'a>) -> Vec<MarkedSamples<'a>> {
    let profile = attribution.profile;
    let positions = positions_after_filters(attribution);
    let has_live_figures = profile.has_live_figures();
    let mut marks = Vec::new();
    for TitledMark { title, mark } in profile.marks() {
        let has_stacks =
            has_live_figures && marks.len() < MARKS_WITH_STACKS && !mark.name.is_empty();
        let live = has_stacks.then(|| live_samples(mark, &positions));
        marks.push(MarkedSamples { title, mark, live });
    }
    marks
}

/// For each sample of the profile, its position among those that pass the filters.
fn positions_after_filters(attribution: &Attribution) -> Vec<Option<u32>> {
    let mut positions = Vec::new();
    let mut passed = 0;
    for sample in attribution.profile.sample_ids() {
        if attribution.passes_filters(sample) {
            positions.push(Some(passed));
            passed += 1;
        } else {
            positions.push(None);
        }
    }
    positions
}

fn live_samples(mark: &Mark, positions: &[Option<u32>]) -> Vec<LiveSample> {
    mark.live_by_sample()
        .filter_map(|(sample, live)| {
            Some(LiveSample {
                position: positions[sample.index()]?,
                bytes: live.bytes,
            })
        })
        .collect()
}
