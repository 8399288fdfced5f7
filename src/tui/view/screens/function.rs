//! The screen of one function: its callers, its callees and its source.

use std::collections::{BTreeMap, BTreeSet};

use super::MOST_ROWS;
use crate::analysis::metric;
use crate::analysis::neighbours::{Neighbours, Share};
use crate::profile::attribution::Place;
use crate::profile::{Profile, SourceText};
use crate::render::{Column, Span, Style, Table, source, source_notes, units};
use crate::tui::view::Top;
use crate::tui::view::history::Screen;
use crate::tui::view::rows::RowWriter;

/// How many lines of source are shown on each side of one that allocates.
const LINES_AROUND: u32 = 2;

pub fn write(top: &Top, profile: &Profile, function: Place, out: &mut RowWriter) {
    let sort = top.sort(profile);
    let neighbours = Neighbours::new(profile, &top.settings.rules, function, sort);
    let figure = Figure {
        word: metric::word(&profile.sample_types[sort].name),
        unit: &profile.sample_types[sort].unit,
        total: neighbours.total,
    };
    let total = units::amount(figure.total, figure.unit);
    out.add_line(vec![Style::Strong.of(function.function)]);
    let text = format!("{} in and below it: {total}", figure.word);
    out.add_line(vec![text.into()]);
    write_functions("called from", &neighbours.callers, &figure, out);
    write_functions("calls", &neighbours.callees, &figure, out);

    let (file, lines) = (function.file, &neighbours.lines);
    let note = match profile.source_text(file, &top.sources) {
        SourceText::Found { lines: text, doubt } => {
            write_source(file, &text, lines, figure.unit, out);
            doubt.map(|doubt| source_notes::doubt(doubt).to_owned())
        }
        SourceText::Changed => {
            write_lines_without_source(lines, &figure, out);
            Some(source_notes::changed(file))
        }
        SourceText::NotFound => {
            write_lines_without_source(lines, &figure, out);
            (!file.is_empty()).then(|| source_notes::not_found(file))
        }
    };
    if let Some(note) = note {
        out.add_line(vec![Style::Faint.of(note)]);
    }
}

/// The metric that the screen shows.
struct Figure<'a> {
    word: &'a str,
    unit: &'a str,
    /// In and below the function.
    total: i64,
}

fn worth_showing<'a>(shares: &[Share<'a>]) -> Vec<Share<'a>> {
    let largest = shares.iter().take(MOST_ROWS).copied();
    largest.filter(|share| share.amount != 0).collect()
}

fn shares_table(title: &str, shares: &[Share], figure: &Figure) -> Table {
    let mut table = Table::new([
        Column::number(figure.word),
        Column::number("share").optional(),
        Column::text(title),
        Column::text("source"),
    ]);
    for share in shares {
        table.add_row([
            units::amount(share.amount, figure.unit).into(),
            units::percent(share.amount as f64 / figure.total as f64).into(),
            Style::Name.of(share.place.function),
            source(share.place),
        ]);
    }
    table
}

/// A table whose rows open the functions that they name.
fn write_functions(title: &str, shares: &[Share], figure: &Figure, out: &mut RowWriter) {
    let shares = worth_showing(shares);
    let links = shares
        .iter()
        .map(|share| Some(Screen::of_function(share.place)))
        .collect();
    out.add_linked_table(&shares_table(title, &shares, figure), links);
}

fn write_lines_without_source(lines: &[Share], figure: &Figure, out: &mut RowWriter) {
    let mut lines = worth_showing(lines);
    lines.retain(|share| share.place.line > 0);
    out.add_table(&shares_table("lines", &lines, figure));
    out.add_gap();
}

/// The parts of a file around the function's lines, with a gap between two parts.
fn write_source(file: &str, text: &[String], lines: &[Share], unit: &str, out: &mut RowWriter) {
    out.add_gap();
    out.add_line(vec![source(Place {
        file,
        ..Place::default()
    })]);
    let amounts: BTreeMap<_, _> = lines
        .iter()
        .map(|share| (share.place.line, share.amount))
        .collect();
    let numbers = line_numbers_around(lines);
    for &number in &numbers {
        let Some(line) = text.get(number as usize - 1) else {
            break;
        };
        let amount = amounts.get(&number).copied().unwrap_or(0);
        out.add_unwrapped(source_row(number, line, amount, unit));
        if !numbers.contains(&number.saturating_add(1)) {
            out.add_gap();
        }
    }
}

/// The numbers count from 1.
fn line_numbers_around(lines: &[Share]) -> BTreeSet<u32> {
    let mut numbers = BTreeSet::new();
    for share in lines {
        let line = share.place.line;
        if line > 0 {
            let first = line.saturating_sub(LINES_AROUND).max(1);
            numbers.extend(first..=line.saturating_add(LINES_AROUND));
        }
    }
    numbers
}

fn source_row(number: u32, text: &str, amount: i64, unit: &str) -> Vec<Span> {
    let (style, figure) = match amount {
        0 => (Style::Plain, String::new()),
        _ => (Style::Strong, units::amount(amount, unit)),
    };
    vec![
        style.of(format!("{figure:>10}")),
        Style::Faint.of(format!("{number:>6}  ")),
        style.of(text),
    ]
}
