//! Tells the methods that `#[derive]` wrote from those that the user did.
//!
//! Debug information has no mark for them, but their lines give them away. A derived method starts
//! and returns at the trait's name in the attribute, and does the rest at the start of each field:
//!
//! ```text
//! 4  #[derive(Debug, Clone)]    4:17 builds the value, and 4:22 returns it
//! 5  struct Row {
//! 6      name: String,          6:5 clones the name
//! ```
//!
//! A written method has no code on the line that it starts on, unless all of it is there.

use super::names::readable;
use crate::toolchain::interface::{Footprint, SourcePlace};

/// The columns of `Clone` in `#[derive(Clone` and in `#[derive(Debug, Clone`.
const USUAL_COLUMNS: [u32; 2] = [10, 17];
/// A struct's fields start here, and the body of a written method is indented further.
const FIELD_COLUMN: u32 = 5;

/// The methods that can reach the allocator, each with the derive that writes it.
const DERIVES: &[(&str, &str)] = &[
    ("clone", "Clone"),
    ("cmp", "Ord"),
    ("default", "Default"),
    ("deserialize", "Deserialize"),
    ("eq", "PartialEq"),
    ("fmt", "Debug"),
    ("hash", "Hash"),
    ("partial_cmp", "PartialOrd"),
    ("serialize", "Serialize"),
    ("visit_enum", "Deserialize"),
    ("visit_map", "Deserialize"),
    ("visit_seq", "Deserialize"),
];

/// Whether a function, which lies in a `.rs` file, came from a derive.
pub fn is_derived(symbol: &str, footprint: &dyn Fn() -> Footprint) -> bool {
    if !DERIVES.iter().any(|(method, _)| symbol.contains(method)) {
        return false;
    }
    let name = readable(symbol);
    let method = method_of(&name);
    let Some((_, derive)) = DERIVES.iter().find(|(known, _)| *known == method) else {
        return false;
    };
    // Line tables give a bare name, which does not tell.
    let has_path = !name.starts_with(method);
    if has_path && !name.contains(" as ") && !name.contains("<impl ") {
        return false;
    }
    let footprint = footprint();
    match footprint.declaration_line {
        Some(line) => is_declared_in_attribute(&footprint, line, derive),
        None => has_lines_of_derive(&footprint, method),
    }
}

fn is_declared_in_attribute(footprint: &Footprint, line: u32, derive: &str) -> bool {
    let (on_line, elsewhere): (Vec<&SourcePlace>, Vec<_>) = footprint
        .places
        .iter()
        .partition(|place| place.line == line);
    match on_line[..] {
        [] => are_fields(&elsewhere),
        [_] => true,
        [start, end] => end.column - start.column == derive.len() as u32,
        _ => false,
    }
}

/// For an inlined copy, of which line tables do not say where it starts.
fn has_lines_of_derive(footprint: &Footprint, method: &str) -> bool {
    let places: Vec<_> = footprint.places.iter().collect();
    let Some((first, rest)) = places.split_first() else {
        return false;
    };
    let starts_as_usual =
        USUAL_COLUMNS.contains(&first.column) && rest.iter().all(|place| place.line > first.line);
    match method {
        "clone" => {
            let has_calls_at_one_place = rest.is_empty() && footprint.inlined_calls > 1;
            starts_as_usual || has_calls_at_one_place || are_fields(&places) || are_fields(rest)
        }
        // A written one is often a single macro such as `vec!`, with all its calls at one place.
        "default" => (starts_as_usual && rest.is_empty()) || are_fields(&places),
        "deserialize" | "serialize" | "visit_enum" | "visit_map" | "visit_seq" => {
            rest.is_empty() && footprint.inlined_calls > 1
        }
        _ => false,
    }
}

fn are_fields(places: &[&SourcePlace]) -> bool {
    !places.is_empty() && places.iter().all(|place| place.column == FIELD_COLUMN)
}

/// Whether a readable name shows by itself that a derive wrote the function. Procedural macros put
/// their work into a constant named `_`.
pub fn has_derived_name(name: &str) -> bool {
    // Type arguments may name such a type without the function being one of its methods.
    let path = name.split_once("::<").map_or(name, |(path, _)| path);
    let path = path
        .split_once(" as ")
        .map_or(path, |(own_type, _)| own_type);
    path.ends_with("::_") || path.contains("::_::")
}

/// Both `<app::Row as Clone>::clone` and `clone<u8>` give `clone`.
fn method_of(name: &str) -> &str {
    let mut depth = 0;
    let mut method = "";
    let mut start = 0;
    for (position, character) in name.char_indices().chain([(name.len(), ':')]) {
        if matches!(character, '<' | ':') && depth == 0 && position > start {
            method = &name[start..position];
        }
        match character {
            '<' => depth += 1,
            '>' if !name[..position].ends_with('-') => depth -= 1,
            ':' => {}
            _ => continue,
        }
        start = position + 1;
    }
    method
}
