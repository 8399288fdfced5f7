//! The most that has been live at once below the functions that a pattern finds.

use regex::Regex;

use super::matching::SamplesBelow;
use crate::analysis::holding::{Holding, Most, signed};
use crate::profile::{ALLOC_OBJECTS, Blocks, Profile};

/// `samples` are those below the pattern, or a set that holds them. Gives nothing if the profile has
/// no such figures.
pub fn most_below(profile: &Profile, pattern: &Regex, samples: &SamplesBelow) -> Option<Most> {
    let bound = Holding::of(profile, |sample| samples.contains(sample))?.most();
    let watched = profile.holdings()?.watched.iter();
    let (mut sum, mut largest, mut allocations) = (Blocks::default(), 0, 0_u64);
    for instance in watched.filter(|it| it.pattern == pattern.as_str()) {
        let most = instance.most.unwrap_or_default();
        sum += most;
        largest = largest.max(most.bytes);
        allocations = allocations.saturating_add(instance.allocations);
    }
    // The run has judged each stack before the profile could, and may have missed a frame.
    if signed(allocations) != count_allocations(profile, samples)? {
        return Some(bound);
    }
    let bytes = signed(sum.bytes).min(bound.bytes);
    Some(Most {
        bytes,
        objects: signed(sum.objects),
        least_bytes: signed(largest).max(bound.least_bytes).min(bytes),
    })
}

fn count_allocations(profile: &Profile, samples: &SamplesBelow) -> Option<i64> {
    let count = profile.type_index(ALLOC_OBJECTS)?;
    let ids = profile.sample_ids().filter(|&id| samples.contains(id));
    Some(ids.map(|id| profile.values_of(id)[count]).sum())
}
