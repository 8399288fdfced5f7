//! Turns lines, tables and documents into the rows of a screen.

use super::history::Screen;
use crate::render::{Block, Document, Span, Table, printable, terminal};

/// One line of a screen.
#[derive(Default)]
pub struct Row {
    pub spans: Vec<Span>,
    /// The screen that Enter opens.
    pub link: Option<Screen>,
}

/// The position of the row with this link that is nearest to `position`.
pub fn nearest_with_link(rows: &[Row], link: &Screen, position: usize) -> Option<usize> {
    (0..rows.len())
        .filter(|&row| rows[row].link.as_ref() == Some(link))
        .min_by_key(|row| row.abs_diff(position))
}

/// Gathers the rows of a screen of some width.
pub struct RowWriter {
    pub rows: Vec<Row>,
    width: usize,
}

impl RowWriter {
    pub fn new(width: usize) -> Self {
        Self {
            rows: Vec::new(),
            width,
        }
    }

    /// Adds an empty row, unless it would be the first or follow another.
    pub fn add_gap(&mut self) {
        if self.rows.last().is_some_and(|row| !row.spans.is_empty()) {
            self.rows.push(Row::default());
        }
    }

    /// Adds one row, which the screen's edge may cut off.
    pub fn add_unwrapped(&mut self, spans: Vec<Span>) {
        self.rows.push(Row { spans, link: None });
    }

    /// Text that is too long for one row is wrapped, and all of it takes the style of its start.
    pub fn add_line(&mut self, spans: Vec<Span>) {
        let text: String = spans.iter().map(|span| printable(&span.text)).collect();
        let parts = textwrap::wrap(&text, self.width);
        if parts.len() <= 1 {
            self.add_unwrapped(spans);
            return;
        }
        for part in parts {
            self.add_unwrapped(vec![spans[0].style.of(part)]);
        }
    }

    pub fn add_table(&mut self, table: &Table) {
        self.add_linked_table(table, Vec::new());
    }

    /// `links` are those of the table's rows, from the first on. Later rows have none.
    pub fn add_linked_table(&mut self, table: &Table, links: Vec<Option<Screen>>) {
        if table.rows.is_empty() {
            return;
        }
        self.add_gap();
        let mut lines = terminal::lay_out(table, Some(self.width)).into_iter();
        let titles = lines.next().unwrap_or_default();
        self.add_unwrapped(titles);
        let mut links = links.into_iter();
        for spans in lines {
            let link = links.next().flatten();
            self.rows.push(Row { spans, link });
        }
    }

    pub fn add_document(&mut self, document: Document) {
        for block in document.blocks {
            self.add_gap();
            match block {
                Block::Lines(lines) => {
                    for line in lines {
                        self.add_line(line);
                    }
                }
                Block::Table(table) => self.add_table(&table),
                Block::Warnings(warnings) => {
                    for warning in warnings {
                        self.add_line(terminal::warning_line(&warning));
                    }
                }
                Block::Folded { content, .. } => self.add_document(content),
            }
        }
    }
}
