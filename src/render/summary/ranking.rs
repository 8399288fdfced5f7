//! The table of a summary's rows.

use crate::analysis::Grouping;
use crate::analysis::metric::{self, BytesAndCount};
use crate::analysis::summary::Summary;
use crate::render::{Column, Span, Style, Table, names, source, units};

/// The first `shown` rows, and the sum of the others.
pub fn ranking_table(summary: &Summary, shown: usize) -> Table {
    let grouping = summary.grouping();
    let figures = FigureColumns::new(summary);
    let mut columns = figures.columns();
    columns.extend([
        Column::text(grouping.label().unwrap_or("function")),
        Column::text("source"),
        Column::text("module"),
        Column::text("via").optional(),
    ]);
    let name_style = if grouping.is_by_label() {
        Style::Code
    } else {
        Style::Name
    };

    let mut table = Table::new(columns);
    let (shown_rows, hidden_rows) = summary.rows.split_at(shown);
    for row in shown_rows {
        let mut cells = figures.cells(&row.values);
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
        let sum = figures.cells(&summary.remainder(shown));
        table.add_remainder(sum, hidden_rows.len(), row_noun(grouping));
    }
    table
}

fn row_noun(grouping: Grouping) -> &'static str {
    match grouping {
        Grouping::Line => "site",
        Grouping::Function => "function",
        Grouping::Stack => "stack",
        Grouping::Caller => "caller",
        Grouping::Phase => "phase",
        Grouping::Module => "module",
        Grouping::Instance => "instance",
        Grouping::Thread => "thread",
    }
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
