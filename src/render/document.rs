//! What a view shows, apart from how it is written.

use std::fmt::Display;

use super::span::{Span, Style};
use super::table::Table;

/// A part of a document. Writers put a blank line between two.
pub enum Block {
    /// Lines that belong together.
    Lines(Vec<Vec<Span>>),
    Table(Table),
    /// Reasons to distrust the figures.
    Warnings(Vec<String>),
    /// Shown on request, where the format allows that.
    Folded {
        title: &'static str,
        content: Document,
    },
}

/// The methods that add a block add nothing if it would be empty.
#[derive(Default)]
pub struct Document {
    pub blocks: Vec<Block>,
}

impl Document {
    pub fn add_line(&mut self, spans: impl Into<Vec<Span>>) {
        self.add_lines([spans.into()]);
    }

    pub fn add_lines(&mut self, lines: impl IntoIterator<Item = Vec<Span>>) {
        let lines: Vec<_> = lines.into_iter().collect();
        if !lines.is_empty() {
            self.blocks.push(Block::Lines(lines));
        }
    }

    pub fn add_table(&mut self, table: Table) {
        if !table.rows.is_empty() {
            self.blocks.push(Block::Table(table));
        }
    }

    pub fn add_warnings(&mut self, warnings: &[impl Display]) {
        if !warnings.is_empty() {
            let texts = warnings.iter().map(ToString::to_string).collect();
            self.blocks.push(Block::Warnings(texts));
        }
    }

    pub fn add_notes(&mut self, notes: &[impl Display]) {
        let lines = notes
            .iter()
            .map(|note| vec![Style::Faint.of("Note: "), note.to_string().into()]);
        self.add_lines(lines);
    }

    /// Adds all blocks of another document.
    pub fn append(&mut self, other: Self) {
        self.blocks.extend(other.blocks);
    }

    /// The warnings outside folded blocks, for a command to repeat on standard error.
    pub fn warnings(&self) -> impl Iterator<Item = &String> {
        self.blocks.iter().flat_map(|block| match block {
            Block::Warnings(warnings) => warnings.as_slice(),
            _ => &[],
        })
    }
}
