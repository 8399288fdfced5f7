//! The source lines around a report's sites, or else why they are not shown.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::tables::{Row, Table};
use crate::analysis::identity::bare_name;
use crate::profile::{Doubt, Profile, SourceText};
use crate::symbols::{Sources, is_library_file, is_source_file};

const LINES_AROUND: usize = 5;
/// In characters.
const LONGEST_LINE: usize = 200;

/// What there is to show of one row's source.
#[derive(Clone, Copy, PartialEq)]
pub enum SourceState {
    NoLine,
    NotWanted,
    NotFound,
    Changed,
    Shown(Option<Doubt>),
}

/// A comparison may show a file as each of its profiles has seen it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FileVersion<'a> {
    pub file: &'a str,
    pub is_earlier: bool,
}

impl<'a> FileVersion<'a> {
    pub fn of(row: &Row<'a>) -> Self {
        Self {
            file: row.place.file,
            is_earlier: row.is_gone,
        }
    }
}

#[derive(Default)]
pub struct Excerpts<'a> {
    /// The lines that are near a site, by file and then by their number from 1.
    pub lines: BTreeMap<FileVersion<'a>, BTreeMap<usize, String>>,
    /// By table, and then by row.
    pub states: Vec<Vec<SourceState>>,
    /// The user's own files that are [`SourceState::NotFound`] or [`SourceState::Changed`].
    pub not_shown: BTreeMap<&'a str, SourceState>,
}

impl<'a> Excerpts<'a> {
    /// A row that is gone has its line from the `earlier` profile.
    pub(super) fn around(
        tables: &[Table<'a>],
        later: &Profile,
        earlier: Option<&Profile>,
        sources: &Sources,
    ) -> Self {
        let mut excerpts = Self::default();
        let mut texts = FxHashMap::default();
        for table in tables {
            let state_of = |row: &Row<'a>| {
                if row.place.line == 0 {
                    return SourceState::NoLine;
                }
                if !sources.are_wanted() {
                    return SourceState::NotWanted;
                }
                let profile = earlier.filter(|_| row.is_gone).unwrap_or(later);
                let read = || profile.source_text(row.place.file, sources);
                let text = texts.entry(FileVersion::of(row)).or_insert_with(read);
                excerpts.add(row, text)
            };
            let states = table.rows.iter().map(state_of).collect();
            excerpts.states.push(states);
        }
        excerpts
    }

    fn add(&mut self, row: &Row<'a>, text: &SourceText) -> SourceState {
        let state = match text {
            SourceText::NotFound => SourceState::NotFound,
            SourceText::Found { lines, doubt } if can_have(lines, row) => {
                self.add_lines_near(row, lines);
                return SourceState::Shown(*doubt);
            }
            SourceText::Changed | SourceText::Found { .. } => SourceState::Changed,
        };
        let file = row.place.file;
        if is_source_file(file) && !is_library_file(file) && !row.is_gone {
            self.not_shown.insert(file, state);
        }
        state
    }

    fn add_lines_near(&mut self, row: &Row<'a>, text: &[String]) {
        let line = row.place.line as usize;
        let kept = self.lines.entry(FileVersion::of(row)).or_default();
        for number in line.saturating_sub(LINES_AROUND).max(1)..=text.len().min(line + LINES_AROUND)
        {
            let cut = || text[number - 1].chars().take(LONGEST_LINE).collect();
            kept.entry(number).or_insert_with(cut);
        }
    }
}

/// Two modules that are run one after the other both see today's file, so their stamps cannot tell
/// that a function was deleted in between.
fn can_have(text: &[String], row: &Row) -> bool {
    let name = bare_name(row.place.function);
    let is_plain_name = name.chars().all(|it| it.is_alphanumeric() || it == '_');
    let is_deleted = row.is_gone && is_plain_name && !text.iter().any(|it| it.contains(name));
    row.place.line as usize <= text.len() && !is_deleted
}
