//! The terms and the helpers for reading the names of functions.

use std::fmt::{self, Write};

/// Back-references let a short symbol stand for an enormous name. Such a symbol stays as it is.
const MAX_NAME_BYTES: usize = 64 << 10;

/// Whose code a function is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Owner {
    User,
    /// The runtime, the standard library or a dependency.
    Library,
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
