//! A diff: the verdict, then the sites.

use std::ops::Range;

use serde::Serialize;
use serde_json::{Value, json};

use super::grouping::{name_column, row_noun};
use super::places::source;
use super::{Block, Column, Document, Span, Style, Table, holding, json, units};
use crate::analysis::diff::{Caveat, Change, Diff, Headline, Holdings, Row, Side};
use crate::analysis::holding::Derived;
use crate::analysis::metric;
use crate::profile::{ALLOC_OBJECTS, ALLOC_SPACE, INUSE_SPACE, PEAK_SPACE, SampleType};

/// How many rows a pull request shows before the fold.
const ROWS_BEFORE_FOLD: usize = 8;

/// The verdict, the totals, and at most `top` sites.
pub fn document(diff: &Diff, top: usize) -> Document {
    let mut document = heading(diff);
    document.add_table(totals_table(&diff.headlines));
    document.add_table(sites_table(diff, 0..top.min(diff.rows.len())));
    document
}

/// For a pull request. Only the verdict and a short table show until the reader asks for more.
pub fn folded_document(diff: &Diff, top: usize) -> Document {
    let shown = top.min(diff.rows.len());
    let fold = shown.min(ROWS_BEFORE_FOLD);
    let mut document = heading(diff);
    document.add_table(sites_table(diff, 0..fold));

    let mut title = "Totals";
    let mut content = Document::default();
    content.add_table(totals_table(&diff.headlines));
    if fold < shown {
        title = "Totals and the other sites";
        content.add_table(sites_table(diff, fold..shown));
    }
    document.blocks.push(Block::Folded { title, content });
    document
}

/// The verdict, and the reasons to distrust it.
pub fn heading(diff: &Diff) -> Document {
    // Linear memory is left to the table.
    let figures: Vec<_> = diff
        .headlines
        .iter()
        .filter(|headline| !headline.is_linear_memory)
        .map(describe_headline)
        .collect();
    let warnings: Vec<_> = diff.caveats.iter().map(describe_caveat).collect();

    let mut document = Document::default();
    document.add_line([verdict(diff), format!(" {}", figures.join(", ")).into()]);
    document.add_warnings(&warnings);
    document
}

fn verdict(diff: &Diff) -> Span {
    if let Some(derived) = diff.derived_sort {
        let sites = units::counted(diff.rows.len() as i64, noun_of(diff));
        return Style::Strong.of(format!("{sites} changed in {}:", derived.word()));
    }
    let noun = match diff.sample_types[diff.sort].name.as_str() {
        ALLOC_SPACE | ALLOC_OBJECTS => "allocation",
        other => metric::word(other),
    };
    let change = diff.totals.of(diff.sort);
    if change > 0 {
        Style::Bad.of(format!("More {noun}:"))
    } else if change < 0 {
        Style::Good.of(format!("Less {noun}:"))
    } else if diff.rows.is_empty() {
        Style::Strong.of(format!("No {} changed:", noun_of(diff)))
    } else {
        let sites = units::counted(diff.rows.len() as i64, noun_of(diff));
        Style::Strong.of(format!("{sites} changed:"))
    }
}

fn noun_of(diff: &Diff) -> &'static str {
    if diff.by.has_names_as_rows() {
        row_noun(diff.by)
    } else {
        "site"
    }
}

fn describe_headline(headline: &Headline) -> String {
    let word = &headline.word;
    match headline.change() {
        0 => format!("{word} unchanged"),
        change => format!(
            "{word} {} ({})",
            units::signed(change, &headline.unit),
            units::relative(change, headline.before)
        ),
    }
}

fn describe_caveat(Caveat { side, diagnostic }: &Caveat) -> String {
    match side {
        Some(Side::Before) => format!("before: {diagnostic}"),
        Some(Side::After) => format!("after: {diagnostic}"),
        None => diagnostic.to_string(),
    }
}

/// A rise is bad, and a fall is good.
fn change_cell(change: i64, unit: &str) -> Span {
    let style = match change {
        1.. => Style::Bad,
        0 => Style::Plain,
        ..0 => Style::Good,
    };
    style.of(units::signed(change, unit))
}

fn totals_table(headlines: &[Headline]) -> Table {
    let mut table = Table::new([
        Column::text("total"),
        Column::number("before"),
        Column::number("after"),
        Column::number("change"),
        Column::number("percent"),
    ]);
    for headline in headlines {
        let change = headline.change();
        let mut cells = vec![
            headline.word.as_str().into(),
            units::amount(headline.before, &headline.unit).into(),
            units::amount(headline.after, &headline.unit).into(),
            change_cell(change, &headline.unit),
        ];
        if change != 0 {
            cells.push(units::relative(change, headline.before).into());
        }
        table.add_row(cells);
    }
    table
}

/// The rows in `range`, then one for all that follow them.
fn sites_table(diff: &Diff, range: Range<usize>) -> Table {
    let metrics = MetricColumns::new(diff);
    let mut columns = Vec::new();
    if let Some(derived) = diff.derived_sort {
        columns.extend([derived.word(), "before → after"].map(Column::number));
    }
    columns.extend(metrics.columns());
    let (title, name_style) = name_column(diff.by);
    columns.extend([
        Column::text(title),
        Column::text("source"),
        Column::text(""),
    ]);
    let mut table = Table::new(columns);
    for row in &diff.rows[range.clone()] {
        let mut cells = derived_cells(diff, Some(&row.holdings));
        cells.extend(metrics.cells(&row.change));
        cells.extend([name_style.of(row.site.function), source(row.site)]);
        cells.push(Style::Faint.of(metrics.remark(row)));
        table.add_row(cells);
        table.add_callers(&row.callers);
    }
    if range.end < diff.rows.len() {
        let mut figures = derived_cells(diff, None);
        figures.extend(metrics.cells(&diff.remainder(range.end)));
        table.add_remainder(figures, diff.rows.len() - range.end, noun_of(diff));
    }
    table
}

/// Empty unless the rows are ranked by such a figure.
fn derived_cells(diff: &Diff, holdings: Option<&Holdings>) -> Vec<Span> {
    let Some(derived) = diff.derived_sort else {
        return Vec::new();
    };
    let Some(holdings) = holdings else {
        return vec![Span::default(); 2];
    };
    let [before, after] = [holdings.before, holdings.after].map(|it| {
        let figure = holding::figure(derived, &it);
        if figure.is_empty() {
            "none freed".to_owned()
        } else {
            figure
        }
    });
    vec![
        change_cell(holdings.change_of(derived), "bytes"),
        format!("{before} → {after}").into(),
    ]
}

/// Which sample types the table of sites shows, by their positions.
struct MetricColumns<'a> {
    types: &'a [SampleType],
    /// Shown with their values before and after: the sorted one, or its bytes and then its count.
    in_full: Vec<usize>,
    /// Shown by their change alone, if there is room.
    in_brief: Vec<usize>,
    /// False if a side has no maxima, or the table has a column for them.
    may_remark_on_maximum: bool,
}

impl<'a> MetricColumns<'a> {
    fn new(diff: &'a Diff) -> Self {
        let types = &diff.sample_types;
        let in_full = match metric::bytes_and_count(types, diff.sort) {
            Some(pair) => vec![pair.bytes, pair.count],
            None => vec![diff.sort],
        };
        let mut in_brief = metric::positions(types, &[PEAK_SPACE, INUSE_SPACE]);
        in_brief.retain(|position| !in_full.contains(position));
        Self {
            types,
            in_full,
            in_brief,
            may_remark_on_maximum: diff.has_holdings && diff.derived_sort.is_none(),
        }
    }

    fn word(&self, position: usize) -> &str {
        metric::word(&self.types[position].name)
    }

    fn columns(&self) -> Vec<Column> {
        let mut columns = Vec::new();
        let titles = [self.word(self.in_full[0]), "count"];
        for title in &titles[..self.in_full.len()] {
            columns.push(Column::number(title));
            columns.push(Column::number("before → after").optional());
        }
        for &position in &self.in_brief {
            columns.push(Column::number(self.word(position)).optional());
        }
        columns
    }

    fn cells(&self, change: &Change) -> Vec<Span> {
        let mut cells = Vec::new();
        for &position in &self.in_full {
            let unit = &self.types[position].unit;
            let before = units::amount(change.before[position], unit);
            let after = units::amount(change.after[position], unit);
            cells.push(change_cell(change.of(position), unit));
            cells.push(format!("{before} → {after}").into());
        }
        for &position in &self.in_brief {
            cells.push(match change.of(position) {
                0 => Span::default(),
                rise => change_cell(rise, &self.types[position].unit),
            });
        }
        cells
    }

    /// What stands at the end of a row.
    fn remark(&self, row: &Row) -> String {
        let change = &row.change;
        if change.is_new() {
            return "new".to_owned();
        }
        if change.is_gone() {
            return "gone".to_owned();
        }
        if self.in_full.iter().any(|&metric| change.of(metric) != 0) {
            return String::new();
        }
        // A narrow table drops the brief columns, and this row would then seem not to have changed.
        let mut changes = Vec::new();
        for &position in &self.in_brief {
            let rise = change.of(position);
            if rise != 0 {
                let word = self.word(position);
                changes.push(format!("{word} {}", units::signed(rise, "bytes")));
            }
        }
        if changes.is_empty() && self.may_remark_on_maximum && row.holdings.has_other_maximum() {
            let rise = row.holdings.change_of(Derived::Max);
            changes.push(format!("max {}", units::signed(rise, "bytes")));
        }
        changes.join(", ")
    }
}

/// Lists at most `top` sites, and the sum of the others.
pub fn json(diff: &Diff, top: usize) -> impl Serialize {
    let types = &diff.sample_types;
    let shown = top.min(diff.rows.len());
    let sites = json::Streamed(move || {
        diff.rows[..shown]
            .iter()
            .map(move |row| row_json(diff, row))
    });
    let remainder = json::joined([
        json!({"sites": diff.rows.len() - shown}),
        change_json(types, &diff.remainder(shown)),
    ]);
    let view = json::joined([
        change_json(types, &diff.totals),
        json!({
            "units": json::units(types),
            "sort": json::sort_name(types, diff.sort, diff.derived_sort),
            "runs": {"before": json::run(diff.before), "after": json::run(diff.after)},
            "sites": null,
            "remainder": remainder,
        }),
    ]);
    json::WithSites { view, sites }
}

fn row_json(diff: &Diff, row: &Row) -> Value {
    let mut site = json::joined([
        json::row_place(row.site, diff.by),
        change_json(&diff.sample_types, &row.change),
    ]);
    if diff.has_holdings {
        let Holdings { before, after } = &row.holdings;
        let both =
            |of: fn(_) -> Value| json!({"before": of(Some(before)), "after": of(Some(after))});
        site["max_live"] = both(holding::max_json);
        site["lifetime"] = both(holding::lifetime_json);
    }
    if !row.callers.is_empty() {
        site["callers"] = json::places(&row.callers);
    }
    site
}

fn change_json(types: &[SampleType], change: &Change) -> Value {
    json!({
        "before": json::values(types, &change.before),
        "after": json::values(types, &change.after),
    })
}
