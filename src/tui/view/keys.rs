//! What each key does.

use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::history::Screen;
use super::{Activity, Top};
use crate::analysis::holding::Derived;
use crate::analysis::{Grouping, metric};
use crate::profile::{PHASE_LABEL, SampleType};

const NO_PHASES: &str = "There are no phases. A guest names them by calling memprofile.mark";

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
    /// Does what a key asks of the view, and returns what it asks of the caller.
    pub fn press(&mut self, key: KeyEvent) -> Option<Command> {
        self.message = None;
        if key.modifiers.contains(KeyModifiers::CONTROL) {
            return (key.code == KeyCode::Char('c')).then_some(Command::Quit);
        }
        if self.is_typing {
            self.type_in_search(key.code);
            return None;
        }
        match key.code {
            KeyCode::Char('q') => Some(Command::Quit),
            KeyCode::Char('w') => Some(Command::Write),
            KeyCode::Char('x') => Some(Command::Stop),
            KeyCode::Char('p' | ' ') => self.pause_or_resume(),
            KeyCode::Char('h') => {
                self.visit(Screen::Holders);
                self.pause()
            }
            other => {
                self.change_view(other);
                None
            }
        }
    }

    fn change_view(&mut self, key: KeyCode) {
        let page = self.page_height as isize;
        let has_search = !self.history.current().search.is_empty();
        match key {
            KeyCode::Up | KeyCode::Char('k') => self.move_cursor(-1),
            KeyCode::Down | KeyCode::Char('j') => self.move_cursor(1),
            KeyCode::PageUp => self.move_cursor(-page),
            KeyCode::PageDown => self.move_cursor(page),
            KeyCode::Home => self.move_cursor(isize::MIN),
            KeyCode::End => self.move_cursor(isize::MAX),
            KeyCode::Enter => self.open_selected_row(),
            KeyCode::Esc if has_search => self.clear_search(),
            KeyCode::Left | KeyCode::Backspace | KeyCode::Esc => {
                self.history.go_back();
                self.discard_rows();
            }
            KeyCode::Right => {
                self.history.go_forward();
                self.discard_rows();
            }
            KeyCode::Char('s') | KeyCode::Tab => self.move_sort(1),
            KeyCode::Char('S') | KeyCode::BackTab => self.move_sort(-1),
            KeyCode::Char('b') => self.switch_grouping(),
            KeyCode::Char('t') => self.show_types_or_packages(),
            KeyCode::Char('f') => self.show_next_phase(),
            KeyCode::Char('/') => {
                self.visit(Screen::Sites);
                self.is_typing = true;
            }
            KeyCode::Char('o') => self.visit(Screen::Output),
            KeyCode::Char('?') => self.visit(Screen::Help),
            _ => {}
        }
    }

    /// Any key that is no text ends the typing.
    fn type_in_search(&mut self, key: KeyCode) {
        self.start_over();
        let search = &mut self.history.current_mut().search;
        match key {
            KeyCode::Char(character) => search.push(character),
            KeyCode::Backspace => {
                search.pop();
            }
            KeyCode::Enter => self.is_typing = false,
            KeyCode::Esc => self.clear_search(),
            other => {
                self.is_typing = false;
                self.change_view(other);
            }
        }
    }

    fn clear_search(&mut self) {
        self.history.current_mut().search.clear();
        self.is_typing = false;
        self.start_over();
    }

    fn pause_or_resume(&mut self) -> Option<Command> {
        if !matches!(self.activity, Activity::Paused | Activity::Pausing) {
            return self.pause();
        }
        self.activity = Activity::Running;
        Some(Command::Resume)
    }

    fn pause(&mut self) -> Option<Command> {
        if !self.can_pause_guest {
            return None;
        }
        if self.activity != Activity::Running {
            return None;
        }
        self.activity = Activity::Pausing;
        Some(Command::Pause)
    }

    fn move_cursor(&mut self, rows: isize) {
        let target = self.cursor().saturating_add_signed(rows);
        self.history.current_mut().cursor = Some(target.min(self.last_row()));
    }

    fn open_selected_row(&mut self) {
        let selected = self.rows.get(self.cursor());
        if let Some(screen) = selected.and_then(|row| row.link.clone()) {
            self.visit(screen);
        }
    }

    fn visit(&mut self, screen: Screen) {
        if self.history.current().screen != screen {
            self.history.push(screen);
            self.discard_rows();
        }
    }

    /// For another screen, whose cursor must not follow a row of this one.
    fn discard_rows(&mut self) {
        self.rows.clear();
        self.rows_width = None;
    }

    /// Has the rows made again, with the cursor back at their top.
    fn start_over(&mut self) {
        let visit = self.history.current_mut();
        visit.cursor = None;
        visit.first_row = 0;
        self.rows_width = None;
    }

    fn switch_grouping(&mut self) {
        self.settings.by = match self.settings.by {
            Grouping::Line => Grouping::Function,
            _ => Grouping::Line,
        };
        self.start_over();
    }

    fn show_types_or_packages(&mut self) {
        self.settings.by = match self.settings.by {
            Grouping::Type => Grouping::Package,
            Grouping::Package => Grouping::Line,
            _ => Grouping::Type,
        };
        self.start_over();
    }

    /// Sorts by the metric that is this many steps on. After the last comes the first.
    fn move_sort(&mut self, steps: isize) {
        let Some(profile) = &self.profile else {
            return;
        };
        let types = &profile.sample_types;
        let sampled = order_of_metrics(types).into_iter();
        let mut order: Vec<_> = sampled.map(|at| metric::word(&types[at].name)).collect();
        if profile.holdings().is_some() {
            order.extend(Derived::ALL.map(Derived::word));
        }
        let sort = self.sort_word(profile);
        let current = order.iter().position(|&word| word == sort).unwrap_or(0);
        let next = (current as isize + steps).rem_euclid(order.len() as isize);
        self.settings.sort = Some(order[next as usize].to_owned());
        self.start_over();
    }

    /// After the last phase comes the whole run.
    fn show_next_phase(&mut self) {
        let phases = match &self.profile {
            Some(profile) => profile.label_values(PHASE_LABEL),
            None => Vec::new(),
        };
        let labels = &mut self.settings.rules.labels;
        let removed = labels.extract_if(.., |(key, _)| key == PHASE_LABEL).last();
        let current = removed.and_then(|(_, shown)| phases.iter().position(|&name| name == shown));
        let next = current.map_or(0, |position| position + 1);
        if let Some(&phase) = phases.get(next) {
            labels.push((PHASE_LABEL.to_owned(), phase.to_owned()));
        }
        if phases.is_empty() {
            self.message = Some(NO_PHASES.into());
        }
        self.start_over();
    }
}

/// The positions of all sample types. Bytes come before their count, as they matter more.
fn order_of_metrics(types: &[SampleType]) -> Vec<usize> {
    let mut order: Vec<_> = (0..types.len()).collect();
    order.sort_by_key(|&position| {
        let pair = metric::bytes_and_count(types, position);
        let bytes = pair.map_or(position, |pair| pair.bytes);
        let is_count = position != bytes;
        (bytes, is_count)
    });
    order
}
