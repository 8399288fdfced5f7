//! The forms in which a running guest's profile is served.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use rustc_hash::FxHashMap;

use crate::profile::{INSTANCE_LABEL, Location, MODULE_LABEL, Profile, Sample, add_values};

/// A heap profile of Go's has this many sample types, and ours begin with the same.
const GO_TYPE_COUNT: usize = 4;
/// Go's first type counts allocations.
const COUNT_POSITION: usize = 0;

/// Dates a profile as Go does. A collector files it under that time.
pub fn stamped(mut profile: Profile) -> Profile {
    profile.time_nanos += std::mem::take(&mut profile.duration_nanos);
    profile
}

/// A profile for a collector that subtracts one scrape from the next. Grafana Alloy has room for
/// only Go's four types, and tells stacks apart by their addresses alone.
pub fn like_gos(profile: Profile) -> Profile {
    let mut profile = with_gos_types(profile);
    // JavaScript's frames have no address, and those of two modules can have the same.
    let addresses = location_keys(&profile);
    for (location, key) in profile.locations.iter_mut().zip(addresses) {
        location.address = key >> 2;
    }
    profile
}

/// What has changed between two stamped profiles of one run. A share of the peak does not subtract,
/// so it has Go's types. Gives nothing if the figures have started again meanwhile.
pub fn change(earlier: Profile, later: Profile) -> Option<Profile> {
    let (earlier, mut later) = (with_gos_types(earlier), with_gos_types(later));
    if earlier.sample_types != later.sample_types && !earlier.samples.is_empty() {
        return None;
    }
    // An instance gets its labels only once there is a second, and its samples then come first.
    let has_instances = !earlier.label_values(INSTANCE_LABEL).is_empty();
    let type_count = later.sample_types.len();
    let mut to_subtract = FxHashMap::default();
    let earlier_keys = sample_keys(&earlier, has_instances);
    for (key, (_, values)) in earlier_keys.into_iter().zip(earlier.samples_and_values()) {
        add_values(
            to_subtract.entry(key).or_insert(vec![0; type_count]),
            values,
        );
    }

    let mut changes = Vec::<(Sample, Vec<i64>)>::new();
    let mut positions = FxHashMap::default();
    let later_keys = sample_keys(&later, has_instances);
    for (key, (sample, values)) in later_keys.into_iter().zip(later.samples_and_values()) {
        let position = *positions.entry((key, sample.labels)).or_insert_with(|| {
            let before = to_subtract.remove(&key).unwrap_or(vec![0; type_count]);
            changes.push((sample, before.iter().map(|value| -value).collect()));
            changes.len() - 1
        });
        add_values(&mut changes[position].1, values);
    }
    let has_fallen = changes.iter().any(|(_, values)| values[COUNT_POSITION] < 0);
    if has_fallen
        || to_subtract
            .values()
            .any(|values| values[COUNT_POSITION] > 0)
    {
        return None;
    }

    changes.retain(|(_, values)| values.iter().any(|&value| value != 0));
    later.samples = changes.iter().map(|(sample, _)| *sample).collect();
    later.values = changes.into_iter().flat_map(|(_, values)| values).collect();
    later.duration_nanos = later.time_nanos - earlier.time_nanos;
    Some(later)
}

/// The record of the run goes too, since it speaks of figures that are then missing.
fn with_gos_types(mut profile: Profile) -> Profile {
    let count = profile.sample_types.len().min(GO_TYPE_COUNT);
    let rows = profile.samples_and_values();
    profile.values = rows
        .flat_map(|(_, values)| &values[..count])
        .copied()
        .collect();
    profile.sample_types.truncate(count);
    profile.run = None;
    profile
}

/// It is the same in every profile of this process.
fn key_of(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
}

/// By location. Unlike an id, a key does not change as the profile grows.
fn location_keys(profile: &Profile) -> Vec<u64> {
    let key = |location: &Location| {
        let places: Vec<_> = location.lines.iter().map(|&it| profile.place(it)).collect();
        key_of((location.address, places))
    };
    profile.locations.iter().map(key).collect()
}

/// By sample.
fn sample_keys(profile: &Profile, tells_instances_apart: bool) -> Vec<u64> {
    let locations = location_keys(profile);
    let mut stacks = vec![0];
    for stack in profile.nonempty_stacks() {
        stacks.push(key_of((
            stacks[stack.parent.index()],
            locations[stack.location.index()],
        )));
    }
    let key = |sample: &Sample| {
        let mut labels: Vec<_> = profile.labels(sample.labels).iter().collect();
        if !tells_instances_apart {
            labels.retain(|(key, _)| key != MODULE_LABEL && key != INSTANCE_LABEL);
        }
        key_of((stacks[sample.stack.index()], labels))
    };
    profile.samples.iter().map(key).collect()
}
