//! Speedscope's own format.

use anyhow::{Result, ensure};
use serde::Serialize;
use serde_json::{Value, json};

use crate::analysis::stacks::MergedStacks;
use crate::profile::attribution::Place;
use crate::render::json::Streamed;

/// The units that Speedscope has in common with pprof.
const KNOWN_UNITS: [&str; 5] = [
    "bytes",
    "nanoseconds",
    "microseconds",
    "milliseconds",
    "seconds",
];

#[derive(Serialize)]
struct File<Profiles> {
    #[serde(flatten)]
    head: Value,
    profiles: Profiles,
}

#[derive(Serialize)]
struct SampledProfile<Samples, Weights> {
    #[serde(flatten)]
    head: Value,
    samples: Samples,
    weights: Weights,
}

/// Holds a profile for each of `metrics`, which are positions of sample types, and shows the first.
pub fn speedscope(stacks: &MergedStacks, metrics: &[usize]) -> Result<impl Serialize> {
    for &metric in metrics {
        ensure!(
            stacks.weights(metric).all(|(_, weight)| weight >= 0),
            "Speedscope cannot show negative values; use --format folded"
        );
    }
    let head = json!({
        "$schema": "https://www.speedscope.app/file-format-schema.json",
        "name": stacks.profile.program.name,
        "exporter": concat!("memprofile@", env!("CARGO_PKG_VERSION")),
        "activeProfileIndex": 0,
        "shared": {"frames": stacks.frames.iter().map(frame).collect::<Value>()},
    });
    let profiles = Streamed(move || metrics.iter().map(move |&metric| profile(stacks, metric)));
    Ok(File { head, profiles })
}

fn frame(place: &Place) -> Value {
    let mut frame = json!({"name": place.function});
    if !place.file.is_empty() {
        frame["file"] = place.file.into();
    }
    if place.line > 0 {
        frame["line"] = place.line.into();
    }
    frame
}

fn profile(stacks: &MergedStacks, metric: usize) -> impl Serialize {
    let sample_type = &stacks.profile.sample_types[metric];
    let unit = KNOWN_UNITS.iter().find(|unit| **unit == sample_type.unit);
    let weights = move || stacks.weights(metric).map(|(_, weight)| weight);
    let head = json!({
        "type": "sampled",
        "name": sample_type.name,
        "unit": unit.unwrap_or(&"none"),
        "startValue": 0,
        "endValue": weights().sum::<i64>(),
    });
    SampledProfile {
        head,
        samples: Streamed(move || stacks.weights(metric).map(|(stack, _)| stack)),
        weights: Streamed(weights),
    }
}
