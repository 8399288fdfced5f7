//! The interactive terminal view: what it shows, and what each key does. The caller owns the terminal and the guest.

mod draw;
mod keys;
mod screens;

use std::collections::VecDeque;

pub use keys::Command;

use crate::analysis::summary::ViewSettings;
use crate::profile::Profile;
use crate::render::document::Span;
use crate::symbols::Sources;

const OUTPUT_BYTES: usize = 256 << 10;

#[derive(Clone, Debug, Default, PartialEq)]
enum Screen {
    #[default]
    Sites,
    /// The line tells apart the rows that lead to one function.
    Function {
        name: String,
        file: String,
        line: u32,
    },
    Holders,
    Root(String),
    Output,
    Help,
}

/// A screen as it was left.
#[derive(Clone, Default)]
struct Visit {
    screen: Screen,
    /// Absent until the user moves it.
    cursor: Option<usize>,
    first_row: usize,
    search: String,
}

#[derive(Default)]
struct Row {
    spans: Vec<Span>,
    link: Option<Screen>,
}

#[derive(Clone, PartialEq)]
pub enum Activity {
    /// With the step that is under way.
    Starting(String),
    Running,
    Pausing,
    Paused,
    Ended,
}

pub struct Top {
    pub activity: Activity,
    profile: Option<Profile>,
    settings: ViewSettings,
    sources: Sources,
    visits: Vec<Visit>,
    /// The position of the current visit. Those after it can be gone forward to.
    at: usize,
    is_typing: bool,
    /// Shown in place of the keys, until one is pressed.
    message: Option<Span>,
    output: VecDeque<u8>,
    /// The current screen's rows, and the width that they were made for. Zero when they are out of date.
    rows: (Vec<Row>, usize),
    page_height: usize,
}

impl Top {
    pub fn new(activity: Activity, settings: ViewSettings, sources: Sources) -> Self {
        Self {
            activity,
            profile: None,
            settings,
            sources,
            visits: vec![Visit::default()],
            at: 0,
            is_typing: false,
            message: None,
            output: VecDeque::new(),
            rows: Default::default(),
            page_height: 1,
        }
    }

    pub fn profile(&self) -> Option<&Profile> {
        self.profile.as_ref()
    }

    pub fn show(&mut self, profile: Profile, activity: Activity) {
        (self.profile, self.activity, self.rows.1) = (Some(profile), activity, 0);
    }

    pub fn tell(&mut self, message: &str, is_bad: bool) {
        self.message = Some(if is_bad {
            crate::render::document::Style::Bad.of(message)
        } else {
            message.into()
        });
    }

    /// Only the end of it is kept.
    pub fn add_output(&mut self, bytes: &[u8]) {
        self.output.extend(bytes);
        self.output
            .drain(..self.output.len().saturating_sub(OUTPUT_BYTES));
        if self.visits[self.at].screen == Screen::Output {
            self.rows.1 = 0;
        }
    }

    pub fn output(&mut self) -> &[u8] {
        self.output.make_contiguous()
    }

    fn cursor(&self) -> usize {
        let (rows, visit) = (&self.rows.0, &self.visits[self.at]);
        let usual = match visit.screen {
            Screen::Output => usize::MAX,
            _ => rows.iter().position(|row| row.link.is_some()).unwrap_or(0),
        };
        visit
            .cursor
            .unwrap_or(usual)
            .min(rows.len().saturating_sub(1))
    }

    /// Makes the rows again if they are out of date. The cursor stays on its entry as the ranking changes.
    fn refresh(&mut self, width: usize) {
        if self.rows.1 == width {
            return;
        }
        let cursor = self.visits[self.at].cursor;
        let selected = cursor.and_then(|cursor| self.rows.0.get_mut(cursor)?.link.take());
        self.rows = (self.screen_rows(width), width);
        let alike = (0..self.rows.0.len())
            .filter(|&row| selected.is_some() && self.rows.0[row].link == selected);
        self.visits[self.at].cursor = alike
            .min_by_key(|row| row.abs_diff(cursor.unwrap_or(0)))
            .or(cursor);
    }
}
