//! The screens that were visited, which the user can go back and forward through.

use crate::profile::attribution::Place;

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Screen {
    #[default]
    Sites,
    /// One function's callers, callees and source. The line only tells apart the rows that lead
    /// to it.
    Function {
        name: String,
        file: String,
        line: u32,
    },
    /// The roots that hold what is live.
    Holders,
    /// The paths from the root of this name.
    Root(String),
    /// What the guest has printed.
    Output,
    Help,
}

impl Screen {
    /// The screen of the function that a place lies in.
    pub fn of_function(place: Place) -> Self {
        Self::Function {
            name: place.function.to_owned(),
            file: place.file.to_owned(),
            line: place.line,
        }
    }
}

/// A screen as it was left.
#[derive(Default)]
pub struct Visit {
    pub screen: Screen,
    /// Absent until the user moves it.
    pub cursor: Option<usize>,
    /// The first row that is in sight.
    pub first_row: usize,
    pub search: String,
}

pub struct History {
    /// Never empty.
    visits: Vec<Visit>,
    /// The position of the visit that is shown. Those after it can be gone forward to.
    position: usize,
}

impl Default for History {
    fn default() -> Self {
        Self {
            visits: vec![Visit::default()],
            position: 0,
        }
    }
}

impl History {
    pub fn current(&self) -> &Visit {
        &self.visits[self.position]
    }

    pub fn current_mut(&mut self) -> &mut Visit {
        &mut self.visits[self.position]
    }

    /// Starts a visit, and forgets those that could be gone forward to.
    pub fn push(&mut self, screen: Screen) {
        self.position += 1;
        self.visits.truncate(self.position);
        self.visits.push(Visit {
            screen,
            ..Visit::default()
        });
    }

    pub fn go_back(&mut self) {
        self.position = self.position.saturating_sub(1);
    }

    pub fn go_forward(&mut self) {
        self.position = (self.position + 1).min(self.visits.len() - 1);
    }
}
