//! The table of a summary's rows.

use crate::analysis::holding::{Derived, Holding};
use crate::analysis::metric::{self, BytesAndCount};
use crate::analysis::summary::Summary;
use crate::render::grouping::{name_column, row_noun};
use crate::render::{Column, Span, Style, Table, holding, names, source, units};

/// The first `shown` rows, and the sum of the others.
pub fn ranking_table(summary: &Summary, shown: usize) -> Table {
    let grouping = summary.grouping();
    let figures = FigureColumns::new(summary);
    let mut columns = Vec::new();
    if let Some(derived) = summary.derived_sort {
        columns.extend(derived.with_the_other().map(|it| Column::number(it.word())));
    }
    columns.extend(figures.columns());
    let (title, name_style) = name_column(grouping);
    columns.extend([
        Column::text(title),
        Column::text("source"),
        Column::text("module"),
        Column::text("via").optional(),
    ]);

    let mut table = Table::new(columns);
    let (shown_rows, hidden_rows) = summary.rows.split_at(shown);
    for row in shown_rows {
        let mut cells = derived_cells(summary, row.holding);
        cells.extend(figures.cells(&row.values));
        cells.extend([
            name_style.of(row.site.function),
            source(row.site),
            Style::Path.of(row.module.unwrap_or_default()),
            Style::Name.of(row.via.map(names::short).unwrap_or_default()),
        ]);
        table.add_row(cells);
        table.add_callers(&row.callers);
    }
    if hidden_rows.iter().any(|row| figures.shows(&row.values)) {
        let mut sum = derived_cells(summary, None);
        sum.extend(figures.cells(&summary.remainder(shown)));
        table.add_remainder(sum, hidden_rows.len(), row_noun(grouping));
    }
    table
}

/// Empty unless the rows are ranked by such a figure.
fn derived_cells(summary: &Summary, holding: Option<Holding>) -> Vec<Span> {
    let shown = summary.derived_sort.into_iter();
    let cell = |derived| holding.map(|it| holding::figure(derived, &it).into());
    shown
        .flat_map(Derived::with_the_other)
        .map(|derived| cell(derived).unwrap_or_default())
        .collect()
}

/// The columns of numbers: the sorted figure and its share. If that figure is the bytes or the
/// count of some blocks, both are shown, with their mean.
struct FigureColumns<'a> {
    summary: &'a Summary<'a>,
    pair: Option<BytesAndCount>,
    /// The position of the sample type in the first column.
    first_metric: usize,
    /// The share stands beside the figure that it is a share of.
    share_column: usize,
}

impl<'a> FigureColumns<'a> {
    fn new(summary: &'a Summary<'a>) -> Self {
        let pair = metric::bytes_and_count(&summary.profile.sample_types, summary.sort);
        let first_metric = pair.map_or(summary.sort, |pair| pair.bytes);
        Self {
            summary,
            pair,
            first_metric,
            share_column: if first_metric == summary.sort { 1 } else { 2 },
        }
    }

    fn columns(&self) -> Vec<Column> {
        let first_type = &self.summary.profile.sample_types[self.first_metric];
        let mut columns = vec![Column::number(metric::word(&first_type.name))];
        if self.pair.is_some() {
            columns.push(Column::number("count"));
            columns.push(Column::number("mean").optional());
        }
        columns.insert(self.share_column, Column::number("share"));
        columns
    }

    fn cells(&self, values: &[i64]) -> Vec<Span> {
        let summary = self.summary;
        let first_unit = &summary.profile.sample_types[self.first_metric].unit;
        let mut cells = vec![units::amount(values[self.first_metric], first_unit).into()];
        if let Some(pair) = self.pair {
            let count = values[pair.count];
            cells.push(units::count(count).into());
            cells.push(match count {
                0 => Span::default(),
                _ => units::bytes(metric::mean_size(values[pair.bytes], count)).into(),
            });
        }
        let share = values[summary.sort] as f64 / summary.totals[summary.sort] as f64;
        cells.insert(self.share_column, units::percent(share).into());
        cells
    }

    /// Whether a row has the sorted figure, or any blocks to count.
    fn shows(&self, values: &[i64]) -> bool {
        values[self.summary.sort] != 0 || self.pair.is_some_and(|pair| values[pair.count] != 0)
    }
}
