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

/// The methods whose names a function outside an `impl`, which is indented less, may well have.
const FREE_FUNCTION_NAMES: &[&str] = &["cmp", "deserialize", "eq", "hash", "serialize"];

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
    let Some(first) = footprint.places.first() else {
        return false;
    };
    let head_line = footprint.declaration_line.unwrap_or(first.line);
    let places = footprint.places.iter();
    let (head, rest): (Vec<_>, Vec<_>) = places.partition(|place| place.line == head_line);
    if !are_in_one_word(&head, derive) {
        return false;
    }
    if footprint.declaration_line.is_some() {
        return !head.is_empty() || are_fields(&rest);
    }

    // Line tables do not say where an inlined copy starts, so its first line may be a written
    // statement. Any of these signs tells that it is not.
    let spans_word = head.last().is_some_and(|end| end.column > first.column + 1);
    let has_fields = are_fields(&rest) && first.column > FIELD_COLUMN;
    let is_unindented = first.column == FIELD_COLUMN && !FREE_FUNCTION_NAMES.contains(&method);
    let is_as_usual =
        USUAL_COLUMNS.contains(&first.column) && (rest.is_empty() || method == "clone");
    // A written `default` or `fmt` is often a single macro, with all its calls at one place too.
    // A written `serialize` with just one call only passes its work on, and is no loss.
    let has_calls_at_one_place = footprint.places.len() == 1
        && (footprint.inlined_calls > 1 || method.ends_with("serialize"))
        && first.column > FIELD_COLUMN
        && !matches!(method, "default" | "fmt");
    spans_word || has_fields || is_unindented || is_as_usual || has_calls_at_one_place
}

/// Whether each of the places on a line is at the start of a word, at its last letter or just
/// after.
fn are_in_one_word(places: &[&SourcePlace], word: &str) -> bool {
    let length = word.len() as u32;
    let columns: Vec<_> = places.iter().map(|place| place.column).collect();
    match columns[..] {
        [] | [_] => true,
        [first, second] => [1, length - 1, length].contains(&(second - first)),
        [start, last, after] => last - start == length - 1 && after - start == length,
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
