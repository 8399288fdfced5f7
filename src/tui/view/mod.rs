//! The interactive terminal view: what it shows, and what each key does. The caller owns the
//! terminal and the guest.
//!
//! `keys` changes the state in [`Top`]. `screens` asks the analysis for what the current screen
//! shows, and makes rows of it. `draw` puts those between a `header` and a `footer`.

mod draw;
mod footer;
mod header;
mod help;
mod history;
mod keys;
mod rows;
mod screens;

use std::collections::VecDeque;

pub use keys::Command;

use crate::analysis::{ViewSettings, metric};
use crate::profile::Profile;
use crate::render::{Span, Style};
use crate::symbols::Sources;
use history::{History, Screen};
use rows::Row;

/// How much of the guest's output is kept.
const OUTPUT_BYTES: usize = 256 << 10;

/// What the guest is doing.
#[derive(Clone, PartialEq)]
pub enum Activity {
    /// With the step that is under way.
    Starting(String),
    Running,
    /// It was asked to pause, and its figures have not yet come.
    Pausing,
    Paused,
    Ended,
}

/// The whole state of the view.
pub struct Top {
    pub activity: Activity,
    /// False where the guest runs in a process of the user's.
    pub can_pause_guest: bool,
    /// Absent until the first figures have come.
    profile: Option<Profile>,
    settings: ViewSettings,
    sources: Sources,
    history: History,
    /// Whether keys go into the search.
    is_typing: bool,
    /// Shown in place of the keys, until one is pressed.
    message: Option<Span>,
    /// The end of what the guest has printed.
    output: VecDeque<u8>,
    /// The rows of the current screen.
    rows: Vec<Row>,
    /// The width that `rows` were made for. Absent when they are out of date.
    rows_width: Option<usize>,
    /// How many rows were in sight when the view was last drawn.
    page_height: usize,
}

impl Top {
    pub fn new(activity: Activity, settings: ViewSettings, sources: Sources) -> Self {
        Self {
            activity,
            can_pause_guest: true,
            profile: None,
            settings,
            sources,
            history: History::default(),
            is_typing: false,
            message: None,
            output: VecDeque::new(),
            rows: Vec::new(),
            rows_width: None,
            page_height: 1,
        }
    }

    /// The latest figures.
    pub fn profile(&self) -> Option<&Profile> {
        self.profile.as_ref()
    }

    /// Takes new figures. The screen and the cursor stay.
    pub fn show(&mut self, profile: Profile, activity: Activity) {
        self.profile = Some(profile);
        self.activity = activity;
        self.rows_width = None;
    }

    /// Shows a message until the next key is pressed.
    pub fn tell(&mut self, message: &str) {
        self.message = Some(Style::Plain.of(message));
    }

    /// As [`Self::tell`], for bad news.
    pub fn warn(&mut self, message: &str) {
        self.message = Some(Style::Bad.of(message));
    }

    /// Takes more of the guest's output, of which only the end is kept.
    pub fn add_output(&mut self, bytes: &[u8]) {
        self.output.extend(bytes);
        let excess = self.output.len().saturating_sub(OUTPUT_BYTES);
        self.output.drain(..excess);
        if self.history.current().screen == Screen::Output {
            self.rows_width = None;
        }
    }

    /// The end of what the guest has printed.
    pub fn output(&mut self) -> &[u8] {
        self.output.make_contiguous()
    }

    /// The position of the sample type that rows are ranked by.
    fn sort(&self, profile: &Profile) -> usize {
        let word = self.settings.sort.as_ref();
        word.and_then(|word| metric::position(&profile.sample_types, word))
            .unwrap_or(profile.default_type)
    }

    /// What the user calls the figure that rows are ranked by, which may be no sample type.
    fn sort_word<'a>(&self, profile: &'a Profile) -> &'a str {
        match self.settings.derived_sort() {
            Some(derived) if profile.holdings().is_some() => derived.word(),
            _ => metric::word(&profile.sample_types[self.sort(profile)].name),
        }
    }

    fn last_row(&self) -> usize {
        self.rows.len().saturating_sub(1)
    }

    /// The row that the cursor is on. Until the user moves it, that is the first that can be
    /// opened, or the last line of the guest's output.
    fn cursor(&self) -> usize {
        let visit = self.history.current();
        if let Some(moved_to) = visit.cursor {
            return moved_to.min(self.last_row());
        }
        if visit.screen == Screen::Output {
            return self.last_row();
        }
        let first_link = self.rows.iter().position(|row| row.link.is_some());
        first_link.unwrap_or(0)
    }

    /// Makes the rows again if they are out of date. The cursor stays on its entry as the ranking
    /// changes.
    fn refresh(&mut self, width: usize) {
        if self.rows_width == Some(width) {
            return;
        }
        let new_rows = screens::rows_of_current_screen(self, width);
        let old_rows = std::mem::replace(&mut self.rows, new_rows);
        self.rows_width = Some(width);

        let visit = self.history.current_mut();
        if let Some(cursor) = visit.cursor
            && let Some(selected) = old_rows.get(cursor).and_then(|row| row.link.as_ref())
            && let Some(moved_to) = rows::nearest_with_link(&self.rows, selected, cursor)
        {
            visit.cursor = Some(moved_to);
        }
    }
}
