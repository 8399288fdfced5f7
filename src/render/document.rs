//! What a view shows, apart from how it is written.

use std::borrow::Cow;

use crate::profile::attribution::Place;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Style {
    #[default]
    Plain,
    Strong,
    Faint,
    Good,
    Bad,
    /// A function's name, which may be shortened to fit.
    Name,
    /// A file and line, which may be shortened to fit.
    Path,
    /// Something to type or look for, which stays whole.
    Code,
}

#[derive(Clone, Debug, Default)]
pub struct Span {
    pub text: String,
    pub style: Style,
}

impl Style {
    pub fn of(self, text: impl Into<String>) -> Span {
        Span {
            text: text.into(),
            style: self,
        }
    }
}

impl<T: Into<String>> From<T> for Span {
    fn from(text: T) -> Self {
        Style::Plain.of(text)
    }
}

pub struct Column {
    pub title: String,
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

    pub fn optional(self) -> Self {
        Self {
            is_optional: true,
            ..self
        }
    }
}

/// Every row has one cell for each column.
pub struct Table {
    pub columns: Vec<Column>,
    pub rows: Vec<Vec<Span>>,
}

impl Table {
    /// Lists a stack below its row, starting in the first column of text.
    pub fn add_callers(&mut self, callers: &[Place]) {
        let figures = self
            .columns
            .iter()
            .take_while(|column| column.is_number)
            .count();
        for &caller in callers {
            let names = vec![
                Style::Name.of(format!("  {}", caller.function)),
                source(caller),
            ];
            self.add_padded([vec![Span::default(); figures], names].concat());
        }
    }

    /// Closes the table with the sum of the rows that it does not show.
    pub fn add_remainder(&mut self, mut figures: Vec<Span>, rows: usize, noun: &str) {
        figures.push(Style::Faint.of(super::units::counted(rows as i64, &format!("other {noun}"))));
        self.add_padded(figures);
    }

    fn add_padded(&mut self, mut cells: Vec<Span>) {
        cells.resize(self.columns.len(), Span::default());
        self.rows.push(cells);
    }

    /// The columns that have something in them.
    pub fn used_columns(&self) -> Vec<usize> {
        (0..self.columns.len())
            .filter(|&column| self.rows.iter().any(|row| !row[column].text.is_empty()))
            .collect()
    }
}

pub enum Block {
    /// Lines that belong together.
    Lines(Vec<Vec<Span>>),
    Table(Table),
    /// Reasons to distrust the figures.
    Warnings(Vec<String>),
    /// Shown on request, under a title.
    Folded(&'static str, Document),
}

#[derive(Default)]
pub struct Document {
    pub blocks: Vec<Block>,
}

impl Document {
    pub fn line(&mut self, spans: impl Into<Vec<Span>>) {
        self.lines([spans.into()]);
    }

    pub fn lines(&mut self, lines: impl IntoIterator<Item = Vec<Span>>) {
        let lines: Vec<_> = lines.into_iter().collect();
        if !lines.is_empty() {
            self.blocks.push(Block::Lines(lines));
        }
    }

    pub fn table(&mut self, table: Table) {
        if !table.rows.is_empty() {
            self.blocks.push(Block::Table(table));
        }
    }

    pub fn warnings(&mut self, warnings: &[String]) {
        if !warnings.is_empty() {
            self.blocks.push(Block::Warnings(warnings.to_vec()));
        }
    }

    pub fn warning_texts(&self) -> impl Iterator<Item = &String> {
        self.blocks.iter().flat_map(|block| {
            if let Block::Warnings(warnings) = block {
                &warnings[..]
            } else {
                &[]
            }
        })
    }
}

/// `file:line`, relative to the current folder where it lies inside it.
pub fn source(place: Place) -> Span {
    let here = std::env::current_dir()
        .ok()
        .filter(|here| here.parent().is_some());
    let inside = here.and_then(|here| {
        std::path::Path::new(place.file)
            .strip_prefix(here)
            .ok()?
            .to_str()
    });
    let file = inside.unwrap_or(place.file).trim_start_matches("./");
    Style::Path.of(if place.line == 0 || file.is_empty() {
        file.to_owned()
    } else {
        format!("{file}:{}", place.line)
    })
}

/// A place inside a sentence.
pub fn mention(place: Place) -> Vec<Span> {
    let name = Style::Code.of(super::names::short(place.function));
    match source(place) {
        path if path.text.is_empty() => vec![name],
        path => vec![
            name,
            " at ".into(),
            Style::Code.of(super::names::path_tail(&path.text, 2)),
        ],
    }
}

/// Characters that steer a terminal, break a line or reorder text.
pub fn is_unprintable(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The text with each such character spelled out.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unprintable) {
        return text.into();
    }
    text.chars()
        .map(|c| {
            if is_unprintable(c) {
                c.escape_default().to_string()
            } else {
                c.to_string()
            }
        })
        .collect()
}
