//! Writes a document as text, with colours that the output stream strips where they are unwelcome.

use anstyle::{AnsiColor, Style as Look};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::document::{Block, Document, Span, Style, Table, printable};
use super::names;

const GAP: usize = 2;
/// With no width to fit, only a name that is longer than this is shortened.
const LONGEST_NAME: usize = 100;
/// An optional column goes before a name or a path gets narrower than this.
const COMFORTABLE: usize = 18;
/// Any column but the first of its kind goes before they get narrower than this.
const LEGIBLE: usize = 8;

#[derive(Clone, Copy)]
pub struct Page {
    /// Absent for a file or a pipe.
    pub width: Option<usize>,
    pub shows_warnings: bool,
}

pub fn write(document: &Document, page: Page) -> String {
    let blocks = document.blocks.iter().filter_map(|block| match block {
        Block::Lines(lines) => Some(
            lines
                .iter()
                .map(|line| write_line(line, page.width))
                .collect::<String>(),
        ),
        Block::Table(table) => Some(write_table(table, page.width)),
        Block::Folded(_, inner) => Some(write(inner, page)),
        Block::Warnings(warnings) => page.shows_warnings.then(|| {
            let line = |warning: &String| {
                write_line(&[Style::Bad.of("Warning: "), warning.into()], page.width)
            };
            warnings.iter().map(line).collect()
        }),
    });
    blocks.collect::<Vec<String>>().join("\n")
}

fn paint(text: &str, style: Style) -> String {
    let look = match style {
        Style::Plain | Style::Name => return text.to_owned(),
        Style::Strong => Look::new().bold(),
        Style::Faint => Look::new().dimmed(),
        Style::Good => AnsiColor::Green.on_default().bold(),
        Style::Bad => AnsiColor::Red.on_default().bold(),
        Style::Path | Style::Code => AnsiColor::Cyan.on_default(),
    };
    format!("{look}{text}{look:#}")
}

fn write_line(spans: &[Span], width: Option<usize>) -> String {
    let line: String = spans
        .iter()
        .map(|span| paint(&printable(&span.text), span.style))
        .collect();
    let Some(width) = width else {
        return line + "\n";
    };
    let options = textwrap::Options::new(width)
        .subsequent_indent("  ")
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::fill(&line, options) + "\n"
}

/// A table's cells by column, the title first.
struct Fitted {
    cells: Vec<Span>,
    is_number: bool,
    is_optional: bool,
}

impl Fitted {
    fn width(&self) -> usize {
        self.cells
            .iter()
            .map(|cell| cell.text.width())
            .max()
            .unwrap_or(0)
    }

    fn shorten(&mut self, style: Style, limit: usize, shorter: impl Fn(&str) -> String) {
        for cell in self
            .cells
            .iter_mut()
            .filter(|cell| cell.style == style && cell.text.width() > limit)
        {
            let indent = cell.text.len() - cell.text.trim_start().len();
            cell.text = format!("{}{}", &cell.text[..indent], shorter(&cell.text[indent..]));
        }
    }
}

fn write_table(table: &Table, width: Option<usize>) -> String {
    let write_row = |row: Vec<Span>| {
        let cells = row
            .iter()
            .filter(|cell| !cell.text.is_empty())
            .map(|cell| paint(&cell.text, cell.style));
        cells.collect::<String>().trim_end().to_owned() + "\n"
    };
    lay_out(table, width).into_iter().map(write_row).collect()
}

/// The titles and the rows, with the spaces that line them up.
pub fn lay_out(table: &Table, width: Option<usize>) -> Vec<Vec<Span>> {
    let fitted = |position: usize| {
        let column = &table.columns[position];
        let title = Style::Faint.of(&column.title);
        let cells = std::iter::once(&title).chain(table.rows.iter().map(|row| &row[position]));
        let cells = cells
            .map(|cell| cell.style.of(printable(&cell.text)))
            .collect();
        Fitted {
            cells,
            is_number: column.is_number,
            is_optional: column.is_optional,
        }
    };
    let mut columns: Vec<_> = table.used_columns().into_iter().map(fitted).collect();
    let widths = fit(&mut columns, width);

    let lay_out_row = |row: usize| {
        let cells = columns.iter().zip(&widths).flat_map(|(column, &width)| {
            let cell = &column.cells[row];
            let text = cut_to(&cell.text, width, cell.style == Style::Path);
            let padding = width.saturating_sub(text.width());
            let (before, after) = if column.is_number {
                (padding, GAP)
            } else {
                (0, padding + GAP)
            };
            [
                " ".repeat(before).into(),
                cell.style.of(text),
                " ".repeat(after).into(),
            ]
        });
        cells.collect()
    };
    (0..=table.rows.len()).map(lay_out_row).collect()
}

/// Gives up the least useful detail first, and returns each column's width.
fn fit(columns: &mut Vec<Fitted>, width: Option<usize>) -> Vec<usize> {
    columns
        .iter_mut()
        .for_each(|column| column.shorten(Style::Name, LONGEST_NAME, names::without_arguments));
    let Some(width) = width else {
        return columns
            .iter()
            .map(|column| column.width().min(2 * LONGEST_NAME))
            .collect();
    };
    let needed = |columns: &[Fitted], cap: usize| {
        let widths = columns.iter().map(|column| {
            if column.is_number {
                column.width()
            } else {
                column.width().min(cap)
            }
        });
        widths
            .map(|width| width + GAP)
            .sum::<usize>()
            .saturating_sub(GAP)
    };
    type Shorter = fn(&str) -> String;
    let steps: [(Style, usize, Shorter); 4] = [
        // Every Rust crate has a src/lib.rs.
        (Style::Path, 0, |path| {
            names::path_tail(
                path,
                2 + usize::from(names::path_tail(path, 2).starts_with("src/")),
            )
            .to_owned()
        }),
        (Style::Name, COMFORTABLE, names::without_arguments),
        (Style::Path, 0, |path| names::path_tail(path, 1).to_owned()),
        (Style::Name, 0, names::short),
    ];
    for (style, limit, shorter) in steps {
        if needed(columns, usize::MAX) > width {
            columns
                .iter_mut()
                .for_each(|column| column.shorten(style, limit, shorter));
        }
    }
    while needed(columns, COMFORTABLE) > width
        && let Some(optional) = columns
            .iter()
            .rposition(|column| column.is_optional && column.is_number)
            .or_else(|| columns.iter().position(|column| column.is_optional))
    {
        columns.remove(optional);
    }
    // On a very narrow screen, the first figure and the first name are what counts.
    let spare = |columns: &[Fitted], is_number| {
        let alike = (0..columns.len()).filter(|&position| columns[position].is_number == is_number);
        alike.skip(1).last()
    };
    while needed(columns, LEGIBLE) > width
        && let Some(position) = spare(columns, true).or_else(|| spare(columns, false))
    {
        columns.remove(position);
    }
    let widest = columns
        .iter()
        .map(Fitted::width)
        .max()
        .unwrap_or(0)
        .min(width);
    let cap = (2..=widest)
        .rev()
        .find(|&cap| needed(columns, cap) <= width)
        .unwrap_or(1);
    columns
        .iter()
        .map(|column| {
            if column.is_number {
                column.width()
            } else {
                column.width().min(cap)
            }
        })
        .collect()
}

/// A path keeps its end, where the line is.
fn cut_to(text: &str, width: usize, keeps_end: bool) -> String {
    if text.width() <= width {
        return text.to_owned();
    }
    let mut used = 1;
    let mut fits = |character: &char| {
        used += character.width().unwrap_or(0);
        used <= width
    };
    match keeps_end {
        true => text
            .chars()
            .rev()
            .take_while(&mut fits)
            .chain(['…'])
            .collect::<Vec<_>>()
            .into_iter()
            .rev()
            .collect(),
        false => text.chars().take_while(&mut fits).chain(['…']).collect(),
    }
}
