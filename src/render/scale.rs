//! How each site grows with the input.

use serde_json::{Value, json};

use super::places::{function_and_source, mention};
use super::{Column, Document, Span, Style, Table, json, units};
use crate::analysis::metric;
use crate::analysis::scale::{Row, Scaling, Series};

const UNFITTED_NOTE: &str =
    "? marks a figure that rose only once, which any curve fits; add larger sizes";
/// A figure above zero and below this is shown as "<1".
const NEARLY_ONE: f64 = 0.95;

/// The verdict, a forecast for what grows too fast, and at most `top` sites.
pub fn document(scaling: &Scaling, top: usize) -> Document {
    let sizes: Vec<_> = scaling.sizes.iter().map(u64::to_string).collect();
    let mut document = Document::default();
    document.add_line([
        verdict(scaling),
        format!(", at n = {}", sizes.join(", ")).into(),
    ]);
    document.add_warnings(&scaling.warnings);
    document.add_lines(forecasts(scaling, top));
    document.add_table(table(scaling, top));

    let mut shown_series = scaling.rows.iter().take(top).flat_map(|row| &row.series);
    if shown_series.any(|series| series.fit.is_none()) {
        document.add_notes(&[UNFITTED_NOTE]);
    }
    document
}

fn verdict(scaling: &Scaling) -> Span {
    let bound = match scaling.max_exponent {
        Some(limit) => format!("the limit of n^{limit}"),
        None => "the input".to_owned(),
    };
    match scaling.steep_rows().count() {
        0 if scaling.steep_fuel().is_none() => {
            Style::Good.of(format!("Nothing grows faster than {bound}"))
        }
        0 => Style::Bad.of(format!("The instructions grow faster than {bound}")),
        1 => Style::Bad.of(format!("1 site grows faster than {bound}")),
        sites => Style::Bad.of(format!("{sites} sites grow faster than {bound}")),
    }
}

/// A line for each of the first `top` sites that grow too fast, and one for the instructions.
fn forecasts(scaling: &Scaling, top: usize) -> Vec<Vec<Span>> {
    let mut lines: Vec<_> = scaling
        .rows
        .iter()
        .filter_map(|row| site_forecast(scaling, row))
        .take(top)
        .collect();
    if let Some(fuel) = scaling.steep_fuel() {
        let text = forecast(scaling, fuel, "instructions", "count");
        lines.push(vec!["The whole run".into(), text]);
    }
    lines
}

/// Gives nothing for a site that does not grow too fast.
fn site_forecast(scaling: &Scaling, row: &Row) -> Option<Vec<Span>> {
    let position = row.too_steep_metric()?;
    let sample_type = &scaling.sample_types[position];
    let word = metric::word(&sample_type.name);
    let text = forecast(scaling, &row.series[position], word, &sample_type.unit);
    let mut line = mention(row.site);
    line.push(text);
    Some(line)
}

/// Follows the name of what grows. `word` is the name of the figure.
fn forecast(scaling: &Scaling, series: &Series, word: &str, unit: &str) -> Span {
    let exponent = rounded_exponent(series).unwrap_or(0.0);
    let measured = units::amount(series.at_largest_size(), unit);
    let projected = units::amount(series.projected.round() as i64, unit);
    let text = format!(
        ": {word} as n^{exponent:.2}, from {measured} at n = {} to about {projected} at n = {}.",
        scaling.largest_size(),
        scaling.projected_size
    );
    text.into()
}

/// To two decimals.
fn rounded_exponent(series: &Series) -> Option<f64> {
    Some((series.fit?.exponent * 100.0).round() / 100.0)
}

fn table(scaling: &Scaling, top: usize) -> Table {
    let mut table = Table::new(columns(scaling));
    for row in scaling.rows.iter().take(top) {
        let mut cells = figure_cells(scaling, &row.series);
        cells.extend(function_and_source(row.site));
        table.add_row(cells);
    }

    let mut totals = figure_cells(scaling, &scaling.totals);
    totals.push(Style::Strong.of("all sites"));
    table.add_row(totals);

    if let Some(fuel) = &scaling.fuel {
        // The instructions are a count, so their exponent stands in the second column.
        let mut cells = vec![Span::default(), exponent_cell(fuel)];
        cells.resize(scaling.sample_types.len(), Span::default());
        cells.extend(cost_cells(scaling, fuel, "count"));
        cells.push(Style::Strong.of("instructions"));
        table.add_row(cells);
    }
    table
}

fn columns(scaling: &Scaling) -> Vec<Column> {
    let mut columns = Vec::new();
    for sample_type in &scaling.sample_types {
        let word = metric::word(&sample_type.name);
        columns.push(Column::number(&format!("{word} n^")));
    }
    columns.extend([
        Column::number("fixed").optional(),
        Column::number("per element"),
        Column::number(&format!("at {}", scaling.largest_size())).optional(),
        Column::number(&format!("at {}", scaling.projected_size)),
        Column::text("function"),
        Column::text("source"),
    ]);
    columns
}

/// The exponent of each sample type, and then the costs in the sorted one.
fn figure_cells(scaling: &Scaling, by_type: &[Series]) -> Vec<Span> {
    let unit = &scaling.sample_types[scaling.sort].unit;
    let mut cells: Vec<_> = by_type.iter().map(exponent_cell).collect();
    cells.extend(cost_cells(scaling, &by_type[scaling.sort], unit));
    cells
}

fn exponent_cell(series: &Series) -> Span {
    let style = if series.is_too_steep {
        Style::Bad
    } else {
        Style::Plain
    };
    match rounded_exponent(series) {
        Some(exponent) => style.of(format!("{exponent:.2}")),
        None => style.of("?"),
    }
}

/// The fixed cost, the cost of an element, and the figure at the largest and the projected size.
fn cost_cells(scaling: &Scaling, series: &Series, unit: &str) -> [Span; 4] {
    let costs = [
        series.fit.map(|fit| fit.fixed.round()),
        series.per_element(scaling.largest_size()),
        Some(series.at_largest_size() as f64),
        series.forecast(),
    ];
    costs.map(|cost| match cost {
        None => Span::default(),
        Some(cost) if cost > 0.0 && cost < NEARLY_ONE => "<1".into(),
        Some(cost) => units::amount(cost.round() as i64, unit).into(),
    })
}

/// Lists at most `top` sites.
pub fn json(scaling: &Scaling, top: usize) -> Value {
    let rows = scaling.rows.iter().take(top);
    let sites: Value = rows
        .map(|row| {
            json::joined([
                json::row_place(row.site, scaling.by),
                figures_json(scaling, &row.series),
            ])
        })
        .collect();
    json!({
        "sizes": scaling.sizes,
        "projected_size": scaling.projected_size,
        "passed": scaling.passes(),
        "total": figures_json(scaling, &scaling.totals),
        "fuel": scaling.fuel.as_ref().map(series_json),
        "sites": sites,
        "warnings": json::sentences(&scaling.warnings),
    })
}

fn figures_json(scaling: &Scaling, by_type: &[Series]) -> Value {
    let types = &scaling.sample_types;
    json!({
        "exponents": json::by_type(types, by_type.iter().map(rounded_exponent)),
        "fits": json::by_type(types, by_type.iter().map(series_json)),
    })
}

fn series_json(series: &Series) -> Value {
    json!({
        "values": series.values,
        "exponent": rounded_exponent(series),
        "fixed": series.fit.map(|fit| fit.fixed.round()),
        "factor": series.fit.map(|fit| fit.factor),
        "projected": series.forecast().map(f64::round),
    })
}
