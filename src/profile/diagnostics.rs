//! How a profile keeps the diagnostics of its run: as their sentences, in one list per severity.

use super::{Leaks, Profile, Run};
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

    /// The reasons to think that the figures are incomplete.
    pub fn stored_doubts(&self) -> Vec<Diagnostic> {
        Diagnostic::read_back(&self.doubts, Severity::Incomplete)
    }

    /// The remarks that leave the figures as they are.
    pub fn stored_notes(&self) -> Vec<Diagnostic> {
        Diagnostic::read_back(&self.notes, Severity::Note)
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

impl Profile {
    /// The reasons to think that the figures are incomplete. Another producer's profile has none.
    pub fn doubts(&self) -> Vec<Diagnostic> {
        self.run.as_ref().map_or(Vec::new(), Run::stored_doubts)
    }
}

impl Leaks {
    /// The reasons not to trust the classes.
    pub fn stored_caveats(&self) -> Vec<Diagnostic> {
        Diagnostic::read_back(&self.caveats, Severity::Warning)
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
