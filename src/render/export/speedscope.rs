//! Speedscope's own format.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::analysis::stacks::MergedStacks;
use crate::profile::attribution::Place;

/// The units that Speedscope has in common with pprof.
const KNOWN_UNITS: [&str; 5] = [
    "bytes",
    "nanoseconds",
    "microseconds",
    "milliseconds",
    "seconds",
];

/// Holds a profile for each of `metrics`, which are positions of sample types, and shows the first.
pub fn speedscope(stacks: &MergedStacks, metrics: &[usize]) -> Result<Value> {
    for &metric in metrics {
        ensure!(
            stacks.weights(metric).all(|(_, weight)| weight >= 0),
            "Speedscope cannot show negative values; use --format folded"
        );
    }
    let profiles = metrics.iter().map(|&metric| profile(stacks, metric));
    Ok(json!({
        "$schema": "https://www.speedscope.app/file-format-schema.json",
        "name": stacks.profile.program.name,
        "exporter": concat!("memprofile@", env!("CARGO_PKG_VERSION")),
        "activeProfileIndex": 0,
        "shared": {"frames": stacks.frames.iter().map(frame).collect::<Value>()},
        "profiles": profiles.collect::<Value>(),
    }))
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

fn profile(stacks: &MergedStacks, metric: usize) -> Value {
    let sample_type = &stacks.profile.sample_types[metric];
    let unit = KNOWN_UNITS.iter().find(|unit| **unit == sample_type.unit);
    let (samples, weights): (Vec<_>, Vec<_>) = stacks.weights(metric).unzip();
    json!({
        "type": "sampled",
        "name": sample_type.name,
        "unit": unit.unwrap_or(&"none"),
        "startValue": 0,
        "endValue": weights.iter().sum::<i64>(),
        "samples": samples,
        "weights": weights,
    })
}
