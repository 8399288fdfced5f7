//! Writes JSON, and has the pieces that every JSON view shares.

use serde_json::{Map, Value, json};

use super::escape::is_unprintable;
use super::run::trap_place;
use crate::diagnostic::Diagnostic;
use crate::profile::attribution::Place;
use crate::profile::{EndingKind, Profile, SampleType};

/// Writes a value with indentation.
pub fn write(value: &Value) -> String {
    escape_unprintable(&format!("{value:#}\n"))
}

/// Writes a value without spaces, for a file that only a program reads.
pub fn write_compact(value: &Value) -> String {
    escape_unprintable(&format!("{value}\n"))
}

/// JSON escapes the characters below a space, but lets others that steer a terminal through.
fn escape_unprintable(json: &str) -> String {
    let mut text = String::with_capacity(json.len());
    for character in json.chars() {
        if character > ' ' && is_unprintable(character) {
            text += &format!("\\u{:04x}", u32::from(character));
        } else {
            text.push(character);
        }
    }
    text
}

/// One object with the keys of several, in their order.
pub fn joined<const N: usize>(objects: [Value; N]) -> Value {
    let mut all = Map::new();
    for object in objects {
        if let Value::Object(entries) = object {
            all.extend(entries);
        }
    }
    Value::Object(all)
}

/// An object from each sample type's name to the item at its position.
pub fn by_type(types: &[SampleType], items: impl IntoIterator<Item: Into<Value>>) -> Value {
    let names = types.iter().map(|sample_type| sample_type.name.clone());
    Value::Object(names.zip(items.into_iter().map(Into::into)).collect())
}

/// An object from each sample type's name to its value.
pub fn values(types: &[SampleType], values: &[i64]) -> Value {
    by_type(types, values.iter().copied())
}

/// An object from each sample type's name to its unit.
pub fn units(types: &[SampleType]) -> Value {
    by_type(types, types.iter().map(|each| each.unit.as_str()))
}

pub fn place(place: Place) -> Value {
    json!({"function": place.function, "file": place.file, "line": place.line})
}

pub fn places(places: &[Place]) -> Value {
    places.iter().copied().map(place).collect()
}

/// A list of the diagnostics in words.
pub fn sentences(diagnostics: &[Diagnostic]) -> Value {
    diagnostics.iter().map(Diagnostic::to_string).collect()
}

/// How the profile's run went. Null for another producer's profile.
pub fn run(profile: &Profile) -> Value {
    let Some(run) = &profile.run else {
        return Value::Null;
    };
    let ending = run.ending();
    let has_ended = ending.kind() != EndingKind::Running;
    let trap_stack: Value = ending.stack.iter().map(trap_place).map(place).collect();
    json!({
        "ending": ending.kind().as_str_name().to_lowercase(),
        "status": has_ended.then_some(ending.exit_status()),
        "detail": ending.detail,
        "trap_stack": trap_stack,
        "cut_short": run.is_cut_short(),
        "linear_memory": run.linear_memory,
        "fuel": run.fuel,
        "verified": run.verified,
        "warnings": run.doubts,
        "notes": run.notes,
    })
}
