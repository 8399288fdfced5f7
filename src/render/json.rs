//! Writes JSON, and has the pieces that every JSON view shares.

use std::io::{self, Write};

use serde::Serialize;
use serde::ser::SerializeMap;
use serde_json::{Map, Value, json};

use super::escape::is_unprintable;
use super::run::trap_place;
use super::source;
use crate::analysis::Grouping;
use crate::analysis::holding::Derived;
use crate::diagnostic::Diagnostic;
use crate::profile::attribution::Place;
use crate::profile::{EndingKind, GuestStack, Profile, Refusal, SampleId, SampleType};

/// Writes a value with indentation.
pub fn write(value: &impl Serialize, writer: &mut dyn Write) -> io::Result<()> {
    let is_escaped = |character| character > ' ' && is_unprintable(character);
    serde_json::to_writer_pretty(Escaping { writer, is_escaped }, value)?;
    writer.write_all(b"\n")
}

/// Writes a value without spaces, for a file that only a program reads. `<` is escaped too, so the
/// text can stand in a page's script element.
pub fn write_compact(value: &impl Serialize, writer: &mut dyn Write) -> io::Result<()> {
    let is_escaped = |character| character == '<' || is_unprintable(character);
    serde_json::to_writer(Escaping { writer, is_escaped }, value)?;
    writer.write_all(b"\n")
}

/// JSON escapes the characters below a space, but lets others that steer a terminal through.
struct Escaping<'a, F> {
    writer: &'a mut dyn Write,
    is_escaped: F,
}

impl<F: Fn(char) -> bool> Write for Escaping<'_, F> {
    /// serde_json never splits a character between two writes.
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut rest = str::from_utf8(bytes).map_err(io::Error::other)?;
        while let Some((at, character)) = rest.char_indices().find(|&(_, it)| (self.is_escaped)(it))
        {
            write!(
                self.writer,
                "{}\\u{:04x}",
                &rest[..at],
                u32::from(character)
            )?;
            rest = &rest[at + character.len_utf8()..];
        }
        self.writer.write_all(rest.as_bytes())?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer.flush()
    }
}

/// A view whose list of sites may be too long to hold. It goes where `view` has the key `sites`.
pub struct WithSites<Sites> {
    pub view: Value,
    pub sites: Sites,
}

impl<Sites: Serialize> Serialize for WithSites<Sites> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut object = serializer.serialize_map(None)?;
        for (key, value) in self.view.as_object().into_iter().flatten() {
            match key.as_str() {
                "sites" => object.serialize_entry(key, &self.sites)?,
                _ => object.serialize_entry(key, value)?,
            }
        }
        object.end()
    }
}

/// A list that is written as a function makes its items, and is never held whole.
pub struct Streamed<F>(pub F);

impl<F: Fn() -> I, I: Iterator<Item: Serialize>> Serialize for Streamed<F> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0())
    }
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

/// The name of the figure that rows are ranked by.
pub fn sort_name(types: &[SampleType], sort: usize, derived: Option<Derived>) -> &str {
    derived.map_or(&types[sort].name, |derived| derived.word())
}

pub fn place(place: Place) -> Value {
    json!({"function": place.function, "file": place.file, "line": place.line})
}

/// The place of a row. A caller is named by its file and its line.
pub fn row_place(site: Place, by: Grouping) -> Value {
    let mut row = place(site);
    if by == Grouping::Caller && !site.file.is_empty() {
        row["function"] = source(site).text.into();
    }
    row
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
    let failed = run.refusals.iter().map(|it| refusal(profile, it));
    let memory = run.memory.as_ref();
    let heap = memory.map(|it| json!({"asked": it.asked_at_peak, "taken": it.taken_at_peak}));
    json!({
        "ending": ending.kind().as_str_name().to_lowercase(),
        "status": has_ended.then_some(run.exit_status()),
        "detail": ending.detail,
        "trap_stack": trap_stack,
        "failed_tests": run.failed_tests,
        "cut_short": run.is_cut_short(),
        "linear_memory": run.linear_memory,
        "peak_at_collections": run.peak_at_collections,
        "fuel": run.fuel,
        "verified": run.verified,
        "failed_allocations": failed.collect::<Value>(),
        "heap": heap,
        "stack": run.stack.as_ref().map(|stack| guest_stack(profile, stack)),
        "warnings": run.doubts,
        "notes": run.notes,
    })
}

fn refusal(profile: &Profile, refusal: &Refusal) -> Value {
    let stack = frames_of(profile, refusal.sample);
    json!({"bytes": refusal.bytes, "count": refusal.count, "stack": stack})
}

fn guest_stack(profile: &Profile, stack: &GuestStack) -> Value {
    let frames = |sample: Option<u32>| sample.map(|sample| frames_of(profile, sample));
    let left_by = stack
        .leftovers
        .iter()
        .map(|it| json!({"bytes": it.bytes, "calls": it.calls, "stack": frames(it.sample)}));
    json!({
        "deepest": stack.deepest,
        "size": stack.size.filter(|_| !stack.size_is_bound),
        "size_at_most": stack.size,
        "left": stack.left(),
        "deepest_stack": frames(stack.deepest_sample),
        "left_by": left_by.collect::<Value>(),
    })
}

/// All frames of a sample, innermost first.
fn frames_of(profile: &Profile, sample: u32) -> Value {
    let locations = profile.locations_of(profile.sample(SampleId(sample)).stack);
    let lines = locations.flat_map(|location| &profile.location(location).lines);
    lines.map(|&line| place(profile.place(line))).collect()
}
