//! Gives a function back to the user where its line is that of a library's inlined code.
//!
//! A source map, or a line table without the rest of DWARF, has one line for an instruction and
//! does not tell of inlining. DWARF that went through wasm-opt tells of only some. So where the
//! user's `load` has `vector::push_back` inlined, `load` seems to lie in `<vector>`, and to be a
//! library's. The user's lines in the same function show otherwise. They do not give the line of
//! the call, since the nearest of them is often that of a loop.

use super::demangle::demangle;
use super::frame::{Frame, INLINED_CODE};
use super::ownership::{is_library, is_library_file};

/// The frames that stand for `function`, innermost first. `other_files` are those of the code
/// around the instruction, the likeliest to be the function's own first.
pub fn frames<'a>(
    function: Frame<'a>,
    other_files: impl Iterator<Item = &'a str>,
) -> Vec<Frame<'a>> {
    if !is_library_file(function.file) {
        return vec![function];
    }
    let Some(file) = first_of_user(other_files, &function.symbol) else {
        return vec![function];
    };
    // A bare `_start` may have `main` inlined, where a library's path leaves no doubt.
    let name = demangle(&function.symbol);
    if name.contains([':', '.']) && is_library(&function.symbol, "", &[]) {
        return vec![function];
    }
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
        if !is_library_file(file) && !is_library(symbol, file, &[]) {
            return Some(file);
        }
        library_files.push(file);
    }
    None
}
