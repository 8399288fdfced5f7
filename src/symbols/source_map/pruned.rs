//! Mends a map from whose list of files some were removed, while its segments kept their numbers.
//!
//! A package's build may remove the C library's files that way, as web-tree-sitter's does. Each
//! file after a gap then lies too early in the list, so reading the map as it stands would give
//! lines in the wrong files. The files' text, in the map or beside it, shows which number is whose: all
//! the places of the right number are at the start of a token.
//!
//! A number with many places that fits one file alone is an *anchor*. Its *shift*, the count of
//! files removed before it, never falls along the list. So the files between two anchors with one
//! shift have that shift too. Any other number gets no file.
//!
//! ```text
//! number   0        1     2        3      4        5
//! fits     a.c      any   c.c      any    d.c      nothing      the list is a.c b.h c.c d.c
//! shift    0              0               1
//! file     a.c      b.h   c.c      none   d.c      none
//! ```

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde_json::Value;
use sourcemap::SourceMap;

use crate::files;

/// A map that has lost more files is taken to be damaged.
const MOST_REMOVED_FILES: usize = 1 << 16;
/// Fewer places may all fit the wrong file by chance.
const FEWEST_PLACES_OF_ANCHOR: usize = 16;
/// How many files after an anchor are tried for the next, which keeps the work linear.
const MOST_FILES_TO_TRY: usize = 256;
/// How much is read from source files, all together.
const MOST_SOURCE_BYTES: u64 = 64 << 20;

/// A place in a source file. Both parts count from zero.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    line: usize,
    column: usize,
}

/// Reads the map with room for the missing files, which have no name, at the end of its list.
pub fn decode(json: &[u8]) -> Option<SourceMap> {
    let mut map: Value = serde_json::from_slice(json).ok()?;
    let files = map.get_mut("sources")?.as_array_mut()?;
    files.resize(files.len() + MOST_REMOVED_FILES, Value::Null);
    SourceMap::from_slice(&serde_json::to_vec(&map).ok()?).ok()
}

/// The name of the file for each number that the segments use, where that is certain. `map` is from
/// [`decode`], and lies in `folder`.
pub fn files_by_number(map: &SourceMap, folder: &Path) -> Vec<Option<String>> {
    let listed = map.get_source_count() as usize - MOST_REMOVED_FILES;
    let contents = source_contents(map, listed, folder);
    let texts: Vec<Vec<&str>> = contents.iter().map(|text| text.lines().collect()).collect();

    let mut names = vec![None; map.get_source_count() as usize];
    // The shift of the last anchor, and the position in the list after its file.
    let mut shift = 0;
    let mut next_file = 0;
    for (number, places) in places_by_number(map) {
        let candidates = next_file..listed.min(number - shift + 1);
        let Some(anchor) = only_fitting_file(&places, &texts, candidates) else {
            continue;
        };
        let has_same_shift = number - anchor == shift;
        let first_certain = if has_same_shift { next_file } else { anchor };
        shift = number - anchor;
        next_file = anchor + 1;
        for file in first_certain..next_file {
            names[file + shift] = map.get_source(file as u32).map(str::to_owned);
        }
    }
    names
}

/// The text of each of the `listed` files. It is empty for one that is not found.
fn source_contents(map: &SourceMap, listed: usize, folder: &Path) -> Vec<String> {
    let mut bytes_left = MOST_SOURCE_BYTES;
    let mut contents = Vec::new();
    for (file, name) in (0..).zip(map.sources().take(listed)) {
        let path = folder.join(name);
        if let Some(text) = map.get_source_contents(file) {
            contents.push(text.to_owned());
        } else if path.is_file()
            && let Ok(bytes) = files::read(&path, bytes_left)
        {
            bytes_left -= bytes.len() as u64;
            contents.push(String::from_utf8_lossy(&bytes).into_owned());
        } else {
            contents.push(String::new());
        }
    }
    contents
}

/// The places that the segments give in each file. Column zero may mean that none is known, so it
/// is no evidence.
fn places_by_number(map: &SourceMap) -> BTreeMap<usize, BTreeSet<Place>> {
    let mut places: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    for token in map.tokens() {
        if token.has_source() && token.get_src_col() > 0 {
            let place = Place {
                line: token.get_src_line() as usize,
                column: token.get_src_col() as usize,
            };
            let number = token.get_src_id() as usize;
            places.entry(number).or_default().insert(place);
        }
    }
    places
}

/// The one file among `candidates` in which all of `places` start a token, if they are enough.
fn only_fitting_file(
    places: &BTreeSet<Place>,
    texts: &[Vec<&str>],
    candidates: impl Iterator<Item = usize>,
) -> Option<usize> {
    if places.len() < FEWEST_PLACES_OF_ANCHOR {
        return None;
    }
    let mut fitting = candidates.take(MOST_FILES_TO_TRY).filter(|&file| {
        places
            .iter()
            .all(|&place| starts_token(&texts[file], place))
    });
    let file = fitting.next()?;
    fitting.next().is_none().then_some(file)
}

/// Columns count bytes, as they do in the DWARF from which Emscripten makes its maps.
fn starts_token(lines: &[&str], Place { line, column }: Place) -> bool {
    let around = lines
        .get(line)
        .and_then(|line| line.as_bytes().get(column - 1..=column));
    let Some(&[before, first]) = around else {
        return false;
    };
    let is_inside_word = is_word_byte(before) && is_word_byte(first);
    !first.is_ascii_whitespace() && !is_inside_word
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}
