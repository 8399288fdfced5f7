//! The words that users have for sample types. A metric is known by its position in a list of them.

use anyhow::{Result, anyhow, bail};

use super::holding::Derived;
use super::settings::ViewSettings;
use crate::profile::{
    ALLOC_OBJECTS, ALLOC_SPACE, INUSE_SPACE, PEAK_SPACE, Profile, SampleType, TEMP_OBJECTS,
};

/// The short word for a sample type, or its own name if it has none.
pub fn word(sample_type: &str) -> &str {
    match sample_type {
        ALLOC_SPACE => "bytes",
        ALLOC_OBJECTS => "count",
        INUSE_SPACE => "live",
        PEAK_SPACE => "peak",
        TEMP_OBJECTS => "temp",
        other => other,
    }
}

/// The position of the sample type that a word or a type's name stands for.
pub fn position(types: &[SampleType], wanted: &str) -> Option<usize> {
    types
        .iter()
        .position(|each| each.name == wanted || word(&each.name) == wanted)
}

/// The positions of those of `wanted` that exist, in the order of `wanted`.
pub fn positions(types: &[SampleType], wanted: &[&str]) -> Vec<usize> {
    let found = wanted.iter().filter_map(|name| position(types, name));
    found.collect()
}

/// The position of the metric that the user asked for. The error lists the choices.
pub fn find(types: &[SampleType], wanted: &str) -> Result<usize> {
    let Some(found) = position(types, wanted) else {
        let choices: Vec<_> = types.iter().map(|each| word(&each.name)).collect();
        bail!(
            "the profile has no figures for \"{wanted}\"; choose one of {}",
            choices.join(", ")
        );
    };
    Ok(found)
}

/// The position of the sample type to rank by, or nothing if the settings name none. `profiles` are
/// those that have the `types`, and must all have a figure that is no sample type.
pub fn find_sort(
    types: &[SampleType],
    profiles: &[&Profile],
    settings: &ViewSettings,
) -> Result<Option<usize>> {
    let Some(wanted) = &settings.sort else {
        return Ok(None);
    };
    let has_holdings = profiles.iter().all(|profile| profile.holdings().is_some());
    match (settings.derived_sort(), has_holdings) {
        (Some(_), true) => Ok(None),
        (None, true) => find(types, wanted)
            .map(Some)
            .map_err(|error| anyhow!("{error}, {}", Derived::ALL.map(Derived::word).join(", "))),
        (_, false) => find(types, wanted).map(Some),
    }
}

/// The positions of two sample types that describe the same blocks, such as `inuse_space` and
/// `inuse_objects`.
#[derive(Clone, Copy)]
pub struct BytesAndCount {
    pub bytes: usize,
    pub count: usize,
}

/// The pair that the sample type at `position` is one of, if both exist.
pub fn bytes_and_count(types: &[SampleType], position: usize) -> Option<BytesAndCount> {
    let name = &types[position].name;
    let stem = name
        .strip_suffix("space")
        .or_else(|| name.strip_suffix("objects"))?;
    let with_suffix = |suffix: &str| {
        types
            .iter()
            .position(|each| each.name.strip_suffix(suffix) == Some(stem))
    };
    Some(BytesAndCount {
        bytes: with_suffix("space")?,
        count: with_suffix("objects")?,
    })
}

/// The mean size of `count` blocks, to the nearest byte.
pub fn mean_size(bytes: i64, count: i64) -> i64 {
    (bytes as f64 / count as f64).round() as i64
}
