//! Rows of cells under titles.

use super::places::source;
use super::span::{Span, Style};
use super::units;
use crate::profile::attribution::Place;

pub struct Column {
    pub title: String,
    /// Numbers are aligned to the right, and never shortened.
    pub is_number: bool,
    /// Whether it may be left out of a narrow terminal.
    pub is_optional: bool,
}

impl Column {
    pub fn number(title: &str) -> Self {
        Self {
            title: title.to_owned(),
            is_number: true,
            is_optional: false,
        }
    }

    pub fn text(title: &str) -> Self {
        Self {
            is_number: false,
            ..Self::number(title)
        }
    }

    /// Lets the column be left out of a narrow terminal.
    pub fn optional(self) -> Self {
        Self {
            is_optional: true,
            ..self
        }
    }
}

pub struct Table {
    pub columns: Vec<Column>,
    /// Every row has one cell for each column.
    pub rows: Vec<Vec<Span>>,
}

impl Table {
    pub fn new(columns: impl Into<Vec<Column>>) -> Self {
        Self {
            columns: columns.into(),
            rows: Vec::new(),
        }
    }

    /// Columns past the last of the cells are left empty.
    pub fn add_row(&mut self, cells: impl IntoIterator<Item = Span>) {
        let mut row: Vec<_> = cells.into_iter().collect();
        row.resize(self.columns.len(), Span::default());
        self.rows.push(row);
    }

    /// Lists a stack below its row, starting in the first column of text.
    pub fn add_callers(&mut self, callers: &[Place]) {
        for &caller in callers {
            let mut cells = self.blank_figures();
            cells.push(Style::Name.of(format!("  {}", caller.function)));
            cells.push(source(caller));
            self.add_row(cells);
        }
    }

    /// Adds a row such as "3 other sites", with the sum of the rows that are not shown.
    pub fn add_remainder(&mut self, mut figures: Vec<Span>, hidden_rows: usize, noun: &str) {
        let text = units::counted(hidden_rows as i64, &format!("other {noun}"));
        figures.push(Style::Faint.of(text));
        self.add_row(figures);
    }

    /// Adds a row such as "3 other marks", for rows whose figures make no sum.
    pub fn add_omitted(&mut self, hidden_rows: usize, noun: &str) {
        self.add_remainder(self.blank_figures(), hidden_rows, noun);
    }

    /// The positions of the columns that have something in them. The others are not written.
    pub fn used_columns(&self) -> Vec<usize> {
        (0..self.columns.len())
            .filter(|&column| self.rows.iter().any(|row| !row[column].text.is_empty()))
            .collect()
    }

    /// An empty cell for each column before the first one of text.
    fn blank_figures(&self) -> Vec<Span> {
        let figures = self.columns.iter().take_while(|column| column.is_number);
        vec![Span::default(); figures.count()]
    }
}
