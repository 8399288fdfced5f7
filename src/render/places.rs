//! A place in the source, as a cell of a table or as part of a sentence.

use std::path::Path;

use super::names;
use super::span::{Span, Style};
use crate::profile::attribution::Place;

/// `file:line`, relative to the current folder where it lies inside it. Empty if it is not known.
pub fn source(place: Place) -> Span {
    let path = inside_current_folder(place.file).unwrap_or(place.file);
    let path = path.trim_start_matches("./");
    if place.line == 0 || path.is_empty() {
        Style::Path.of(path)
    } else {
        Style::Path.of(format!("{path}:{}", place.line))
    }
}

fn inside_current_folder(file: &str) -> Option<&str> {
    let here = std::env::current_dir().ok()?;
    // Every path lies inside the root, and would only lose its first slash.
    here.parent()?;
    Path::new(file).strip_prefix(here).ok()?.to_str()
}

/// The two cells of a table that give a function and its source.
pub fn function_and_source(place: Place) -> [Span; 2] {
    [Style::Name.of(place.function), source(place)]
}

/// A place inside a sentence, such as "`Row::parse` at `src/row.rs:12`".
pub fn mention(place: Place) -> Vec<Span> {
    let mut spans = vec![Style::Code.of(names::short(place.function))];
    let path = source(place).text;
    if !path.is_empty() {
        spans.push(" at ".into());
        spans.push(Style::Code.of(names::path_tail(&path, 2)));
    }
    spans
}

/// A place as the subject of a sentence: its line if that is known, and else its function.
pub fn brief_mention(place: Place) -> Span {
    match place.line {
        0 => Style::Code.of(names::short(place.function)),
        _ => Style::Code.of(names::path_tail(&source(place).text, 2)),
    }
}
