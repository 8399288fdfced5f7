//! What each key does.

use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::{Activity, Screen, Top, Visit};
use crate::analysis::metric;
use crate::analysis::summary::Grouping;
use crate::profile::PHASE_LABEL;

pub const KEYS: [(&str, &str); 13] = [
    ("↑ ↓ PgUp PgDn", "Move; so do k, j, Home and End"),
    (
        "Enter",
        "Open a function's callers, callees and source, or a root's paths",
    ),
    ("← →", "Go back and forward through the screens visited"),
    ("s S", "Sort by the next or the previous metric"),
    ("b", "One row for each line, or for each function"),
    ("/", "Search; Esc clears it"),
    ("f", "Show only the next phase"),
    ("p", "Pause the guest, or resume it"),
    ("h", "Who holds what is live; this pauses the guest"),
    ("o", "The guest's output"),
    ("x", "Stop the guest and keep the results"),
    ("w", "Write the profile"),
    ("q", "Quit"),
];

/// What only the caller can do.
#[derive(Clone, Copy, PartialEq)]
pub enum Command {
    Pause,
    Resume,
    Stop,
    Write,
    Quit,
}

impl Top {
    pub fn press(&mut self, key: KeyEvent) -> Option<Command> {
        self.message = None;
        if key.modifiers.contains(KeyModifiers::CONTROL) {
            return (key.code == KeyCode::Char('c')).then_some(Command::Quit);
        }
        if self.is_typing && self.type_search(key.code) {
            return None;
        }
        let page = self.page_height as isize;
        match key.code {
            KeyCode::Up | KeyCode::Char('k') => self.step(-1),
            KeyCode::Down | KeyCode::Char('j') => self.step(1),
            KeyCode::PageUp => self.step(-page),
            KeyCode::PageDown => self.step(page),
            KeyCode::Home => self.step(isize::MIN),
            KeyCode::End => self.step(isize::MAX),
            KeyCode::Enter => self
                .rows
                .0
                .get(self.cursor())?
                .link
                .clone()
                .into_iter()
                .for_each(|to| self.visit(to)),
            KeyCode::Esc if !self.visits[self.at].search.is_empty() => {
                _ = self.type_search(KeyCode::Esc)
            }
            KeyCode::Left | KeyCode::Backspace | KeyCode::Esc => {
                self.go_to(self.at.saturating_sub(1))
            }
            KeyCode::Right => self.go_to((self.at + 1).min(self.visits.len() - 1)),
            KeyCode::Char('s') | KeyCode::Tab => self.sort_by_next(1),
            KeyCode::Char('S') | KeyCode::BackTab => self.sort_by_next(-1),
            KeyCode::Char('b') => {
                self.settings.by = if self.settings.by == Grouping::Line {
                    Grouping::Function
                } else {
                    Grouping::Line
                };
                self.start_over();
            }
            KeyCode::Char('/') => {
                self.visit(Screen::Sites);
                self.is_typing = true;
            }
            KeyCode::Char('f') => self.show_next_phase(),
            KeyCode::Char('o') => self.visit(Screen::Output),
            KeyCode::Char('?') => self.visit(Screen::Help),
            KeyCode::Char('h') => {
                self.visit(Screen::Holders);
                return self.pause();
            }
            KeyCode::Char('p' | ' ')
                if matches!(self.activity, Activity::Paused | Activity::Pausing) =>
            {
                self.activity = Activity::Running;
                return Some(Command::Resume);
            }
            KeyCode::Char('p' | ' ') => return self.pause(),
            KeyCode::Char('x') => return Some(Command::Stop),
            KeyCode::Char('w') => return Some(Command::Write),
            KeyCode::Char('q') => return Some(Command::Quit),
            _ => {}
        }
        None
    }

    fn pause(&mut self) -> Option<Command> {
        (self.activity == Activity::Running).then(|| {
            self.activity = Activity::Pausing;
            Command::Pause
        })
    }

    /// Says whether the key was meant for the search.
    fn type_search(&mut self, key: KeyCode) -> bool {
        let search = &mut self.visits[self.at].search;
        match key {
            KeyCode::Char(character) => search.push(character),
            KeyCode::Backspace => _ = search.pop(),
            KeyCode::Esc => search.clear(),
            _ => {}
        }
        self.is_typing = matches!(key, KeyCode::Char(_) | KeyCode::Backspace);
        self.start_over();
        self.is_typing || matches!(key, KeyCode::Enter | KeyCode::Esc)
    }

    fn step(&mut self, rows: isize) {
        self.visits[self.at].cursor = Some(
            self.cursor()
                .saturating_add_signed(rows)
                .min(self.rows.0.len().saturating_sub(1)),
        );
    }

    fn visit(&mut self, screen: Screen) {
        if self.visits[self.at].screen != screen {
            self.visits.truncate(self.at + 1);
            self.visits.push(Visit {
                screen,
                ..Visit::default()
            });
            self.go_to(self.at + 1);
        }
    }

    fn go_to(&mut self, visit: usize) {
        (self.at, self.rows) = (visit, Default::default());
    }

    fn start_over(&mut self) {
        (
            self.visits[self.at].cursor,
            self.visits[self.at].first_row,
            self.rows.1,
        ) = (None, 0, 0);
    }

    pub(super) fn sort(&self) -> usize {
        let Some(profile) = &self.profile else {
            return 0;
        };
        let chosen = self
            .settings
            .sort
            .as_ref()
            .and_then(|word| metric::position(&profile.sample_types, word));
        chosen.unwrap_or(profile.default_type)
    }

    fn sort_by_next(&mut self, step: isize) {
        let Some(types) = self.profile.as_ref().map(|profile| &profile.sample_types) else {
            return;
        };
        // Bytes come before their count, as they matter more.
        let mut order: Vec<_> = (0..types.len()).collect();
        order.sort_by_key(|&position| {
            metric::bytes_and_count(types, position)
                .map_or((position, false), |(bytes, _)| (bytes, bytes != position))
        });
        let current = order
            .iter()
            .position(|&position| position == self.sort())
            .unwrap_or(0);
        let next = order[(current as isize + step).rem_euclid(order.len() as isize) as usize];
        self.settings.sort = Some(types[next].name.clone());
        self.start_over();
    }

    fn show_next_phase(&mut self) {
        let phases = self
            .profile
            .as_ref()
            .map(|profile| profile.label_values(PHASE_LABEL))
            .unwrap_or_default();
        let labels = &mut self.settings.rules.labels;
        let current = labels.extract_if(.., |label| label.0 == PHASE_LABEL).last();
        let next = current
            .and_then(|label| phases.iter().position(|phase| *phase == label.1))
            .map_or(0, |at| at + 1);
        labels.extend(
            phases
                .get(next)
                .map(|&phase| (PHASE_LABEL.to_owned(), phase.to_owned())),
        );
        if phases.is_empty() {
            self.tell(
                "There are no phases. A guest names them by calling memprofile.mark",
                false,
            );
        }
        self.start_over();
    }
}
