//! The pieces that every JSON view shares.

use serde_json::{Map, Value, json};

use super::document::is_unprintable;
use crate::profile::attribution::Place;
use crate::profile::{EndingKind, Run, SampleType};

pub fn write(value: &Value) -> String {
    tame(&format!("{value:#}\n"))
}

/// Without spaces, for a file that only a program reads.
pub fn write_compact(value: &Value) -> String {
    tame(&format!("{value}\n"))
}

fn tame(json: &str) -> String {
    // JSON lets some of the characters that steer a terminal through as they are.
    let is_left_raw = |character: char| character >= '\x7f' && is_unprintable(character);
    let mut text = String::new();
    for character in json.chars() {
        match is_left_raw(character) {
            true => text += &format!("\\u{:04x}", u32::from(character)),
            false => text.push(character),
        }
    }
    text
}

pub fn values(types: &[SampleType], values: &[i64]) -> Value {
    types
        .iter()
        .zip(values)
        .map(|(each, &value)| (each.name.clone(), value.into()))
        .collect::<Map<_, _>>()
        .into()
}

pub fn units(types: &[SampleType]) -> Value {
    types
        .iter()
        .map(|each| (each.name.clone(), each.unit.clone().into()))
        .collect::<Map<_, _>>()
        .into()
}

pub fn place(place: Place) -> Value {
    json!({"function": place.function, "file": place.file, "line": place.line})
}

pub fn run(run: Option<&Run>) -> Value {
    let Some(run) = run else { return Value::Null };
    let ending = run.ending();
    let stack = ending
        .stack
        .iter()
        .map(|frame| place(super::run::trap_place(frame)));
    json!({
        "ending": ending.kind().as_str_name().to_lowercase(),
        "status": (ending.kind() != EndingKind::Running).then(|| ending.exit_status()),
        "detail": ending.detail,
        "trap_stack": stack.collect::<Value>(),
        "cut_short": run.is_cut_short(),
        "linear_memory": run.linear_memory,
        "fuel": run.fuel,
        "warnings": run.doubts,
        "notes": run.notes,
    })
}

/// The keys of two objects in one.
pub fn joined(mut first: Value, second: Value) -> Value {
    if let (Value::Object(first), Value::Object(second)) = (&mut first, second) {
        first.extend(second);
    }
    first
}
