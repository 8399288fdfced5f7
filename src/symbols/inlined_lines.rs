//! Gives a function back to the user where its line is that of a library's inlined code.
//!
//! A source map, or a line table without the rest of DWARF, has one line for an instruction and does
//! not tell of inlining. So where the user's `load` has `vector::push_back` inlined, `load` seems to
//! lie in `<vector>`, and to be a library's. The user's lines in the same function show otherwise.
//! They do not give the line of the call, since the nearest of them is often that of a loop.

use super::frame::{Frame, INLINED_CODE};
use super::ownership::is_library;

/// The frames that stand for `function`, innermost first. `other_files` are those of the code around
/// the instruction, the likeliest to be the function's own first.
pub fn frames<'a>(
    function: Frame<'a>,
    other_files: impl Iterator<Item = &'a str>,
) -> Vec<Frame<'a>> {
    let symbol = &function.symbol;
    // A bare `_start` may have `main` inlined, where a library's path leaves no doubt.
    let is_library_by_path = symbol.contains([':', '.']) && is_library(symbol, "", &[]);
    if is_library_by_path || !is_library(symbol, function.file, &[]) {
        return vec![function];
    }
    let Some(file) = first_of_user(other_files, symbol) else {
        return vec![function];
    };
    let inlined = Frame {
        symbol: INLINED_CODE.into(),
        ..function
    };
    let caller = Frame {
        symbol: function.symbol,
        file,
        line: 0,
    };
    vec![inlined, caller]
}

fn first_of_user<'a>(files: impl Iterator<Item = &'a str>, symbol: &str) -> Option<&'a str> {
    // Telling a file's owner is slow, and nearly every line is in a file that has been met.
    let mut library_files = vec![""];
    for file in files {
        if library_files.contains(&file) {
            continue;
        }
        if !is_library(symbol, file, &[]) {
            return Some(file);
        }
        library_files.push(file);
    }
    None
}
