//! Which of the imports that we lack are to answer, and not to trap.

use regex::Regex;

/// The patterns of `--stub`.
#[derive(Clone, Debug, Default)]
pub struct Stubs(pub Vec<Regex>);

impl Stubs {
    pub(super) fn cover(&self, import: &str) -> bool {
        // A name that is pasted as it is has brackets, and as a pattern would not match itself.
        let mut patterns = self.0.iter();
        patterns.any(|pattern| pattern.is_match(import) || pattern.as_str() == import)
    }
}

/// The flag that covers all imports whose names start with `prefix`, ready for a shell.
pub(super) fn flag_for(prefix: &str) -> String {
    let pattern = regex::escape(prefix).replace(r"\-", "-");
    format!("--stub '^{}'", pattern.replace('\'', r"\x27"))
}
