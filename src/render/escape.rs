//! Keeps text from a module or a profile from steering whatever shows it.

use std::borrow::Cow;

/// Whether a character steers a terminal, breaks a line or reorders text.
pub fn is_unprintable(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The text with each unprintable character spelled out, as in `\u{1b}`.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unprintable) {
        return text.into();
    }
    let mut spelled_out = String::new();
    for character in text.chars() {
        if is_unprintable(character) {
            spelled_out.extend(character.escape_default());
        } else {
            spelled_out.push(character);
        }
    }
    spelled_out.into()
}
