//! How a profile keeps the diagnostics of its run: as their sentences, in one list per severity.

use super::Run;
use crate::diagnostic::{Diagnostic, Severity};

/// The words with which the first release explained missing lines. Its files are frozen, so this
/// does not follow the present wording.
const FIRST_RELEASE_MISSING_LINES: &str = "lines are missing";

impl Run {
    pub fn add_diagnostic(&mut self, diagnostic: &Diagnostic) {
        match diagnostic.severity() {
            Severity::Incomplete => self.doubts.push(diagnostic.to_string()),
            Severity::Warning | Severity::Note => self.notes.push(diagnostic.to_string()),
        }
        let is_explained = self.explains_missing_lines() || diagnostic.explains_missing_lines();
        self.explains_missing_lines = Some(is_explained);
    }

    pub fn add_diagnostics<'a>(&mut self, diagnostics: impl IntoIterator<Item = &'a Diagnostic>) {
        for diagnostic in diagnostics {
            self.add_diagnostic(diagnostic);
        }
    }

    /// Fills in what a file of the first release says only in words.
    pub(super) fn upgrade_diagnostics(&mut self) {
        if self.explains_missing_lines.is_none() && !self.notes.is_empty() {
            let mut notes = self.notes.iter();
            let is_explained = notes.any(|note| note.contains(FIRST_RELEASE_MISSING_LINES));
            self.explains_missing_lines = Some(is_explained);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_note_of_the_first_release_still_explains_missing_lines() {
        let upgraded = |note: &str| {
            let mut run = Run {
                notes: vec![note.to_owned()],
                ..Run::default()
            };
            run.upgrade_diagnostics();
            run.explains_missing_lines()
        };
        assert!(upgraded(
            "the module's DWARF is damaged, so lines are missing; build the module again"
        ));
        assert!(!upgraded(
            "the name section is damaged; build the module again"
        ));
    }
}
