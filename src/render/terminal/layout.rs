//! Fits a table into a terminal's width.
//!
//! Numbers are never cut. A table that is too wide gives up the least useful detail first, and
//! stops as soon as it fits:
//!
//! 1. the first folders of paths, the arguments of names, all folders, and the start of names;
//! 2. the optional columns, as long as a column of text would be uncomfortably narrow;
//! 3. every column but the first number and the first text, as long as text would not be legible;
//! 4. the end of each text that is still too long.

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::render::{Span, Style, Table, names, printable};

/// The space between two columns.
const GAP: usize = 2;
/// A longer name loses its arguments even where there is room.
const LONGEST_NAME: usize = 100;
/// The widest that a column gets where there is no width to fit.
const WIDEST_COLUMN: usize = 2 * LONGEST_NAME;
/// An optional column goes before a name or a path gets narrower than this.
const COMFORTABLE: usize = 18;
/// Any column but the first of its kind goes before a name or a path gets narrower than this.
const LEGIBLE: usize = 8;

/// A way to make the cells of one style narrower.
struct Shortening {
    style: Style,
    /// Cells up to this width are left as they are.
    spared_width: usize,
    shorten: fn(&str) -> String,
}

const OF_LONG_NAMES: Shortening = Shortening {
    style: Style::Name,
    spared_width: LONGEST_NAME,
    shorten: names::without_arguments,
};

/// In the order in which they are tried.
const SHORTENINGS: [Shortening; 4] = [
    Shortening {
        style: Style::Path,
        spared_width: 0,
        shorten: folder_and_file,
    },
    Shortening {
        style: Style::Name,
        spared_width: COMFORTABLE,
        shorten: names::without_arguments,
    },
    Shortening {
        style: Style::Path,
        spared_width: 0,
        shorten: file_alone,
    },
    Shortening {
        style: Style::Name,
        spared_width: 0,
        shorten: names::short,
    },
];

fn folder_and_file(path: &str) -> String {
    let tail = names::path_tail(path, 2);
    // Every Rust crate has a src/lib.rs.
    if tail.starts_with("src/") {
        return names::path_tail(path, 3).to_owned();
    }
    tail.to_owned()
}

fn file_alone(path: &str) -> String {
    names::path_tail(path, 1).to_owned()
}

/// The titles and then the rows, as printable text with the spaces that line them up.
pub fn lay_out(table: &Table, width: Option<usize>) -> Vec<Vec<Span>> {
    let mut layout = Layout::new(table);
    layout.shorten(&OF_LONG_NAMES);
    let column_widths = match width {
        Some(width) => layout.fit(width),
        None => layout.natural_widths(),
    };

    let mut rows = vec![Vec::new(); 1 + table.rows.len()];
    for (column, width) in layout.columns.iter().zip(column_widths) {
        for (row, cell) in rows.iter_mut().zip(&column.cells) {
            row.extend(column.padded(cell, width));
        }
    }
    rows
}

struct LaidColumn {
    /// The title, and then a cell for each row.
    cells: Vec<Span>,
    is_number: bool,
    is_optional: bool,
}

impl LaidColumn {
    fn new(table: &Table, position: usize) -> Self {
        let column = &table.columns[position];
        let mut cells = vec![Style::Faint.of(printable(&column.title))];
        for row in &table.rows {
            let cell = &row[position];
            cells.push(cell.style.of(printable(&cell.text)));
        }
        Self {
            cells,
            is_number: column.is_number,
            is_optional: column.is_optional,
        }
    }

    fn natural_width(&self) -> usize {
        let widths = self.cells.iter().map(|cell| cell.text.width());
        widths.max().unwrap_or(0)
    }

    /// The column's width, if text is cut to `text_limit`.
    fn width_with(&self, text_limit: usize) -> usize {
        if self.is_number {
            self.natural_width()
        } else {
            self.natural_width().min(text_limit)
        }
    }

    /// A cell between the spaces that align it and part it from the next column.
    fn padded(&self, cell: &Span, width: usize) -> [Span; 3] {
        let text = cut_to(cell, width);
        let padding = width.saturating_sub(text.width());
        let before = if self.is_number { padding } else { 0 };
        let after = padding - before + GAP;
        [
            " ".repeat(before).into(),
            cell.style.of(text),
            " ".repeat(after).into(),
        ]
    }
}

struct Layout {
    columns: Vec<LaidColumn>,
}

impl Layout {
    fn new(table: &Table) -> Self {
        let used = table.used_columns().into_iter();
        Self {
            columns: used.map(|used| LaidColumn::new(table, used)).collect(),
        }
    }

    fn natural_widths(&self) -> Vec<usize> {
        let widths = self.columns.iter().map(LaidColumn::natural_width);
        widths.map(|width| width.min(WIDEST_COLUMN)).collect()
    }

    /// Makes the table fit, and returns the width of each column that is left.
    fn fit(&mut self, width: usize) -> Vec<usize> {
        for shortening in &SHORTENINGS {
            if self.width_with(usize::MAX) > width {
                self.shorten(shortening);
            }
        }
        while self.width_with(COMFORTABLE) > width
            && let Some(position) = self.next_optional_column()
        {
            self.columns.remove(position);
        }
        while self.width_with(LEGIBLE) > width
            && let Some(position) = self.next_spare_column()
        {
            self.columns.remove(position);
        }
        let text_limit = self.largest_text_limit(width);
        let columns = self.columns.iter();
        columns.map(|each| each.width_with(text_limit)).collect()
    }

    /// The table's width, if text is cut to `text_limit`.
    fn width_with(&self, text_limit: usize) -> usize {
        let columns = self.columns.iter();
        let with_gaps: usize = columns.map(|each| each.width_with(text_limit) + GAP).sum();
        with_gaps.saturating_sub(GAP)
    }

    /// A cell keeps its indentation.
    fn shorten(&mut self, shortening: &Shortening) {
        for cell in self.columns.iter_mut().flat_map(|column| &mut column.cells) {
            if cell.style == shortening.style && cell.text.width() > shortening.spared_width {
                let content = cell.text.trim_start();
                let indentation = &cell.text[..cell.text.len() - content.len()];
                cell.text = format!("{indentation}{}", (shortening.shorten)(content));
            }
        }
    }

    /// The last optional number, or else the first optional text.
    fn next_optional_column(&self) -> Option<usize> {
        let columns = || self.columns.iter();
        columns()
            .rposition(|column| column.is_optional && column.is_number)
            .or_else(|| columns().position(|column| column.is_optional))
    }

    /// The last number, or else the last text, unless it is the only one of its kind.
    fn next_spare_column(&self) -> Option<usize> {
        let (numbers, texts): (Vec<_>, Vec<_>) =
            (0..self.columns.len()).partition(|&position| self.columns[position].is_number);
        if numbers.len() > 1 {
            numbers.last().copied()
        } else if texts.len() > 1 {
            texts.last().copied()
        } else {
            None
        }
    }

    /// The widest that text can be for the table to fit. It is at least one.
    fn largest_text_limit(&self, width: usize) -> usize {
        let widths = self.columns.iter().map(LaidColumn::natural_width);
        let widest = widths.max().unwrap_or(0).min(width);
        (2..=widest)
            .rev()
            .find(|&limit| self.width_with(limit) <= width)
            .unwrap_or(1)
    }
}

/// A path keeps its end, where the line is. Any other text keeps its start.
fn cut_to(cell: &Span, width: usize) -> String {
    let text = &cell.text;
    if text.width() <= width {
        return text.clone();
    }
    if cell.style == Style::Path {
        let kept = bytes_that_fit(text.chars().rev(), width);
        format!("…{}", &text[text.len() - kept..])
    } else {
        let kept = bytes_that_fit(text.chars(), width);
        format!("{}…", &text[..kept])
    }
}

/// The length of as many of the characters as fit into `width` beside an ellipsis.
fn bytes_that_fit(characters: impl Iterator<Item = char>, width: usize) -> usize {
    let mut used_width = 1;
    let mut bytes = 0;
    for character in characters {
        used_width += character.width().unwrap_or(0);
        if used_width > width {
            break;
        }
        bytes += character.len_utf8();
    }
    bytes
}
