//! The words that users have for sample types.

use anyhow::{Result, bail};

use crate::profile::{
    ALLOC_OBJECTS, ALLOC_SPACE, INUSE_SPACE, PEAK_SPACE, SampleType, TEMP_OBJECTS,
};

const WORDS: [(&str, &str); 5] = [
    ("bytes", ALLOC_SPACE),
    ("count", ALLOC_OBJECTS),
    ("live", INUSE_SPACE),
    ("peak", PEAK_SPACE),
    ("temp", TEMP_OBJECTS),
];

/// The short word for a sample type, or its own name.
pub fn word(sample_type: &str) -> &str {
    WORDS
        .iter()
        .find(|entry| entry.1 == sample_type)
        .map_or(sample_type, |entry| entry.0)
}

/// The position of the sample type that a word or a type's name stands for.
pub fn position(types: &[SampleType], wanted: &str) -> Option<usize> {
    types
        .iter()
        .position(|each| each.name == wanted || word(&each.name) == wanted)
}

/// As [`position`], with a message that lists the choices.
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

/// The positions of the bytes and the count that belong together with a sample type, if it has both.
pub fn bytes_and_count(types: &[SampleType], position: usize) -> Option<(usize, usize)> {
    let name = &types[position].name;
    let stem = name
        .strip_suffix("space")
        .or_else(|| name.strip_suffix("objects"))?;
    let find = |suffix: &str| {
        types
            .iter()
            .position(|each| each.name.strip_suffix(suffix) == Some(stem))
    };
    find("space").zip(find("objects"))
}
