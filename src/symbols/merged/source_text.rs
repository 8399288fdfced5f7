//! Reads calls and definitions out of source text, without parsing it.

use std::sync::LazyLock;

use regex::Regex;

/// Matches `name(` and `Scope::name(`, with or without type arguments.
static CALL: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?:(?<scope>\w+)::)?(?<name>[A-Za-z_]\w*)(?:(?:::)?<[^<>()]*>)?\(")
        .expect("a valid pattern")
});

/// What stands before a parenthesis and is no function.
const KEYWORDS: &[&str] = &["for", "if", "match", "return", "sizeof", "switch", "while"];
/// The scopes that say nothing of where a function is.
const RELATIVE_SCOPES: &[&str] = &["Self", "crate", "self", "super"];

/// A call as the source writes it.
#[derive(Clone, Copy, PartialEq)]
pub struct WrittenCall<'a> {
    /// The type, module or namespace just before the name.
    pub scope: Option<&'a str>,
    pub name: &'a str,
}

/// A function's definition.
pub struct Definition<'a> {
    /// The line of its name, counted from one.
    pub first_line: u32,
    /// The line of its closing brace.
    pub last_line: u32,
    /// What lies between its braces.
    pub body: &'a str,
}

impl Definition<'_> {
    /// Whether both have as many calls and as many statements, as nearly all twins do.
    pub fn has_shape_of(&self, other: &Self) -> bool {
        calls_in(self.body).len() == calls_in(other.body).len()
            && self.body.matches(';').count() == other.body.matches(';').count()
    }
}

pub fn calls_in(text: &str) -> Vec<WrittenCall<'_>> {
    let mut calls = Vec::new();
    for call in CALL.captures_iter(text) {
        let scope = call.name("scope").map(|scope| scope.as_str());
        if let Some(name) = call.name("name").map(|name| name.as_str())
            && !KEYWORDS.contains(&name)
        {
            let scope = scope.filter(|scope| !RELATIVE_SCOPES.contains(scope));
            calls.push(WrittenCall { scope, name });
        }
    }
    calls
}

pub fn has_word(text: &str, word: &str) -> bool {
    text.split(|character: char| !character.is_alphanumeric() && character != '_')
        .any(|part| part == word)
}

/// Each definition of the function `name`. `pattern` is a toolchain's, and ends at the body's
/// brace.
pub fn definitions<'a>(text: &'a str, pattern: &str, name: &str) -> Vec<Definition<'a>> {
    if !text.contains(name) {
        return Vec::new();
    }
    let group = format!("(?<name>{})", regex::escape(name));
    let Ok(head) = Regex::new(&pattern.replace("NAME", &group)) else {
        return Vec::new();
    };
    let mut found = Vec::new();
    for head in head.captures_iter(text) {
        let body_start = head.get_match().end();
        if let Some(name) = head.name("name")
            && let Some(body) = block_from(text, body_start)
        {
            found.push(Definition {
                first_line: line_at(text, name.start()),
                last_line: line_at(text, body_start + body.len()),
                body,
            });
        }
    }
    found
}

/// Whether a definition in `text` is that of a member of `scope`.
pub fn is_in_scope(text: &str, definition: &Definition, scope: &str) -> bool {
    let scope = regex::escape(scope);
    let block = format!(r"\b(?:impl|mod|class|struct|namespace)\b[^{{;()]*\b{scope}\b[^{{;()]*\{{");
    let qualified_function = format!(r"\b{scope}::\w+\([^{{;]*\{{");
    let head = format!("{block}|{qualified_function}");
    let Ok(head) = Regex::new(&head) else {
        return false;
    };
    head.find_iter(text).any(|head| {
        let length = block_from(text, head.end()).map_or(0, str::len);
        let lines = line_at(text, head.start())..=line_at(text, head.end() + length);
        lines.contains(&definition.first_line)
    })
}

/// The text from `start`, which follows an opening brace, up to the brace that closes it.
fn block_from(text: &str, start: usize) -> Option<&str> {
    let rest = &text[start..];
    let mut depth = 1;
    for (position, brace) in rest.match_indices(['{', '}']) {
        depth += if brace == "{" { 1 } else { -1 };
        if depth == 0 {
            return Some(&rest[..position]);
        }
    }
    None
}

fn line_at(text: &str, position: usize) -> u32 {
    text[..position].matches('\n').count() as u32 + 1
}
