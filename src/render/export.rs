//! Other viewers' formats: folded stacks, Speedscope and DHAT.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use super::document::printable;
use super::json::joined;
use crate::profile::attribution::{Attribution, NO_STACK, Place};
use crate::profile::{
    ALLOC_OBJECTS, ALLOC_SPACE, INUSE_OBJECTS, INUSE_SPACE, Line, PEAK_OBJECTS, PEAK_SPACE,
    add_values,
};

/// The stacks that pass the filters, outermost frame first, with those that are alike merged.
struct Stacks<'a> {
    frames: Vec<Place<'a>>,
    sums: BTreeMap<Vec<u32>, Vec<i64>>,
}

impl<'a> Stacks<'a> {
    /// None of the formats has labels, so each label is a frame outside the others.
    fn new(attribution: &Attribution<'a>, keeps_lines: bool) -> Self {
        let (mut frames, mut sums) = (Vec::new(), BTreeMap::<_, Vec<i64>>::new());
        let (mut numbers, mut line_numbers) = (FxHashMap::default(), FxHashMap::default());
        let mut number = |place: Place<'a>| {
            let place = if keeps_lines {
                place
            } else {
                Place {
                    function: place.function,
                    ..Place::default()
                }
            };
            *numbers.entry(place).or_insert_with(|| {
                frames.push(place);
                frames.len() as u32 - 1
            })
        };
        for (stack, charge, values) in attribution.samples() {
            let mut known = |line: Line| {
                *line_numbers
                    .entry(line)
                    .or_insert_with(|| number(attribution.site_place(Some(line))))
            };
            let mut path: Vec<_> = attribution.frames(stack).map(&mut known).collect();
            if path.is_empty() {
                path.push(number(NO_STACK));
            }
            let labels = attribution.profile.label_sets[charge.labels.index()]
                .iter()
                .rev();
            path.extend(labels.map(|(_, value)| {
                number(Place {
                    function: value,
                    ..Place::default()
                })
            }));
            path.reverse();
            add_values(
                sums.entry(path).or_insert_with(|| vec![0; values.len()]),
                values,
            );
        }
        Self { frames, sums }
    }

    fn weights(&self, metric: usize) -> impl Iterator<Item = (&Vec<u32>, i64)> {
        self.sums
            .iter()
            .map(move |(stack, values)| (stack, values[metric]))
            .filter(|(_, value)| *value != 0)
    }
}

pub fn folded(attribution: &Attribution, metric: usize) -> String {
    let stacks = Stacks::new(attribution, false);
    // A semicolon would split the frame, as in Rust's `[u8; 4]`.
    let names: Vec<_> = stacks
        .frames
        .iter()
        .map(|frame| printable(frame.function).replace(';', ","))
        .collect();
    let line = |(stack, value): (&Vec<u32>, i64)| {
        let names: Vec<_> = stack
            .iter()
            .map(|&frame| names[frame as usize].as_str())
            .collect();
        format!("{} {value}\n", names.join(";"))
    };
    let mut lines: Vec<_> = stacks.weights(metric).map(line).collect();
    lines.sort_unstable();
    lines.concat()
}

/// Holds a profile for each of `metrics`, and shows the first.
pub fn speedscope(attribution: &Attribution, metrics: &[usize]) -> Result<Value> {
    let (stacks, profile) = (Stacks::new(attribution, true), attribution.profile);
    let is_negative = |&metric: &usize| stacks.weights(metric).any(|(_, value)| value < 0);
    ensure!(
        !metrics.iter().any(is_negative),
        "Speedscope cannot show negative values; use --format folded"
    );
    let frame = |place: &Place| {
        let file = (!place.file.is_empty()).then(|| json!({"file": place.file}));
        let line = (place.line > 0).then(|| json!({"line": place.line}));
        file.into_iter()
            .chain(line)
            .fold(json!({"name": place.function}), joined)
    };
    let of_metric = |&metric: &usize| {
        let (samples, weights): (Vec<_>, Vec<_>) = stacks.weights(metric).unzip();
        let sample_type = &profile.sample_types[metric];
        let is_known = [
            "bytes",
            "nanoseconds",
            "microseconds",
            "milliseconds",
            "seconds",
        ]
        .contains(&&*sample_type.unit);
        json!({
            "type": "sampled",
            "name": sample_type.name,
            "unit": if is_known { &sample_type.unit } else { "none" },
            "startValue": 0,
            "endValue": weights.iter().sum::<i64>(),
            "samples": samples,
            "weights": weights,
        })
    };
    Ok(json!({
        "$schema": "https://www.speedscope.app/file-format-schema.json",
        "name": profile.program.name,
        "exporter": concat!("memprofile@", env!("CARGO_PKG_VERSION")),
        "activeProfileIndex": 0,
        "shared": {"frames": stacks.frames.iter().map(frame).collect::<Value>()},
        "profiles": metrics.iter().map(of_metric).collect::<Value>(),
    }))
}

/// Version 2 of the format. It ties figures at the peak and at exit to lifetimes, which we do not have.
pub fn dhat(attribution: &Attribution) -> Result<Value> {
    let (stacks, profile) = (Stacks::new(attribution, true), attribution.profile);
    let pair = |bytes, objects| profile.type_index(bytes).zip(profile.type_index(objects));
    let total = pair(ALLOC_SPACE, ALLOC_OBJECTS).context(
        "DHAT holds allocated bytes and counts, and this profile has none; choose another --format",
    )?;
    let later = pair(PEAK_SPACE, PEAK_OBJECTS).zip(pair(INUSE_SPACE, INUSE_OBJECTS));
    let point = |(stack, values): (&Vec<u32>, &Vec<i64>)| {
        let frames: Vec<_> = stack.iter().rev().map(|frame| frame + 1).collect();
        let rest = later.map(|(peak, end)| {
            let most = if values[peak.0] >= values[end.0] { peak } else { end };
            json!({"tl": 0, "mb": values[most.0], "mbk": values[most.1], "gb": values[peak.0], "gbk": values[peak.1],
                   "eb": values[end.0], "ebk": values[end.1]})
        });
        joined(
            json!({"tb": values[total.0], "tbk": values[total.1], "fs": frames}),
            rest.unwrap_or_default(),
        )
    };
    // Readers split this at the colons, so every part is there even when it is not known.
    let frame = |(number, place): (usize, &Place)| {
        let file = if place.file.is_empty() {
            "???"
        } else {
            place.file
        };
        printable(&format!(
            "{:#x}: {} ({file}:{}:0)",
            number + 1,
            place.function,
            place.line
        ))
        .into_owned()
    };
    let timeline = profile.run.iter().flat_map(|run| &run.timeline);
    let peak_micros = timeline
        .rev()
        .max_by_key(|moment| moment.highest)
        .map_or(0, |moment| moment.micros);
    let end_micros = (profile.duration_nanos.max(0) as u64 / 1000)
        .max(peak_micros)
        .max(1);
    let frames =
        std::iter::once("[root]".to_owned()).chain(stacks.frames.iter().enumerate().map(frame));
    let file = json!({
        "dhatFileVersion": 2, "mode": "heap", "verb": "Allocated", "bklt": later.is_some(), "bkacc": false,
        "tu": "µs", "Mtu": "s", "cmd": profile.program.name, "pid": 0, "te": end_micros,
        "pps": stacks.sums.iter().filter(|(_, values)| values[total.1] != 0).map(point).collect::<Value>(),
        "ftbl": frames.collect::<Value>(),
    });
    Ok(joined(
        file,
        later
            .map(|_| json!({"tuth": 0, "tg": peak_micros}))
            .unwrap_or_default(),
    ))
}
