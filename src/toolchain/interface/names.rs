//! The terms and the helpers for reading the names of functions.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Write};

/// Back-references let a short symbol stand for an enormous name. Such a symbol stays as it is.
const MAX_NAME_BYTES: usize = 64 << 10;

/// Whose code a function is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Owner {
    User,
    /// The runtime, the standard library or a dependency.
    Library,
    /// A dependency whose source was copied into the project, to judge by a folder's name.
    Vendored,
}

/// What a function was published in.
#[derive(Clone, Debug, PartialEq)]
pub enum Package {
    /// The runtime, the standard library, or glue that the toolchain writes.
    Standard,
    /// The user's program, which is no part of the module that runs it.
    Program,
    Named(String),
}

/// The name of each function, by the name of its minified export.
pub type ExportNames = BTreeMap<String, String>;

/// The signs that a block may be an array with a cookie.
pub struct ArrayCookies {
    /// A part of the readable name of each function that allocates such arrays.
    pub allocated_by: &'static str,
    /// How the names of the language's source files end.
    pub file_endings: &'static [&'static str],
}

impl ArrayCookies {
    /// Whether a function in `file`, which is empty if it is not known, may be in the language.
    pub fn may_be_made_in(&self, file: &str) -> bool {
        file.is_empty() || self.file_endings.iter().any(|end| file.ends_with(end))
    }
}

/// A line and a column, both counted from one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct SourcePlace {
    pub line: u32,
    pub column: u32,
}

/// Where one copy of a function, inlined or not, lies in its source file.
#[derive(Clone, Default)]
pub struct Footprint {
    /// The places of its own instructions and calls.
    pub places: BTreeSet<SourcePlace>,
    /// The line on which the function starts, if that is known.
    pub declaration_line: Option<u32>,
    /// How many of the calls that it makes itself were inlined.
    pub inlined_calls: usize,
}

/// A function of a profile.
pub struct NamedFunction<'a> {
    pub name: &'a str,
    /// Empty if it is not known.
    pub file: &'a str,
}

/// A part of a name that holds a number of the compiler's choosing.
pub struct Numbering {
    /// A regular expression.
    pub pattern: &'static str,
    /// What takes the place of each match. `$1` is the pattern's first group.
    pub replacement: &'static str,
}

/// The name that a demangler writes, unless it fails or the name grows too long.
pub fn bounded_name(write: impl FnOnce(&mut BoundedName) -> fmt::Result) -> Option<String> {
    let mut name = BoundedName(String::new());
    write(&mut name).ok()?;
    Some(name.0)
}

/// A name that is being written, and that refuses to grow past a limit.
pub struct BoundedName(String);

impl Write for BoundedName {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.push_str(text);
        if self.0.len() > MAX_NAME_BYTES {
            return Err(fmt::Error);
        }
        Ok(())
    }
}

/// A readable name from its path on. The name of a C++ template function follows its return type,
/// so `int* std::make<int>(long)` gives `std::make<int>(long)`.
pub fn without_return_type(name: &str) -> &str {
    let mut bracket_depth = 0;
    let mut path_start = 0;
    for (position, byte) in name.bytes().enumerate() {
        if bracket_depth == 0 {
            // The name of an operator may hold a space or a lone bracket.
            let starts_operator = name.as_bytes()[position..].starts_with(b"operator");
            // A parenthesis at the start of a path's part is that of `(anonymous namespace)`.
            let starts_parameters =
                byte == b'(' && position > path_start && !name[..position].ends_with("::");
            if starts_operator || starts_parameters {
                break;
            }
        }
        match byte {
            b'<' | b'(' | b'[' | b'{' => bracket_depth += 1,
            b'>' | b')' | b']' | b'}' => bracket_depth -= 1,
            b' ' if bracket_depth == 0 => path_start = position + 1,
            _ => {}
        }
    }
    &name[path_start..]
}
