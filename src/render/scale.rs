//! How each site grows with the input.

use serde_json::{Map, Value, json};

use super::document::{Column, Document, Span, Style, Table, mention, source};
use super::{json, units};
use crate::analysis::fit::Fit;
use crate::analysis::metric;
use crate::analysis::scale::{Row, Scaling, Series};

fn exponent(series: &Series) -> Option<f64> {
    series.fit.map(|fit| (fit.exponent * 100.0).round() / 100.0)
}

pub fn json(scaling: &Scaling, limit: Option<f64>, top: Option<usize>) -> Value {
    let describe = |series: &Series| {
        let part = |part: fn(Fit) -> f64| series.fit.map(part);
        let projected = series.fit.map(|_| series.projected.round());
        json!({"values": series.values, "exponent": exponent(series), "fixed": part(|fit| fit.fixed.round()), "factor": part(|fit| fit.factor), "projected": projected})
    };
    let by_type = |all: &[Series], show: &dyn Fn(&Series) -> Value| {
        scaling
            .sample_types
            .iter()
            .zip(all)
            .map(|(each, series)| (each.name.clone(), show(series)))
            .collect::<Map<_, _>>()
    };
    let figures = |all: &[Series]| json!({"exponents": by_type(all, &|series| exponent(series).into()), "fits": by_type(all, &describe)});
    let sites = scaling
        .rows
        .iter()
        .take(top.unwrap_or(usize::MAX))
        .map(|row| json::joined(json::place(row.site), figures(&row.series)));
    json!({
        "sizes": scaling.sizes,
        "projected_size": scaling.tenfold_size(),
        "passed": limit.map(|limit| !scaling.exceeds(limit)),
        "total": figures(&scaling.totals),
        "fuel": scaling.fuel.as_ref().map(describe),
        "sites": sites.collect::<Value>(),
        "warnings": scaling.doubts,
    })
}

pub fn document(scaling: &Scaling, limit: Option<f64>, top: usize) -> Document {
    let is_too_steep =
        |series: &Series| limit.map_or(series.is_superlinear(), |limit| series.exceeds(limit));
    let mut document = Document::default();
    let steep: Vec<_> = scaling
        .rows
        .iter()
        .filter(|row| row.series.iter().any(is_too_steep))
        .collect();
    let fuel = scaling.fuel.as_ref().filter(|fuel| is_too_steep(fuel));
    let bound = limit.map_or("the input".to_owned(), |limit| {
        format!("the limit of n^{limit}")
    });
    let sizes: Vec<_> = scaling.sizes.iter().map(u64::to_string).collect();
    let verdict = match (steep.len(), fuel) {
        (0, None) => Style::Good.of(format!("Nothing grows faster than {bound}")),
        (0, Some(_)) => Style::Bad.of(format!("The instructions grow faster than {bound}")),
        (1, _) => Style::Bad.of(format!("1 site grows faster than {bound}")),
        (sites, _) => Style::Bad.of(format!("{sites} sites grow faster than {bound}")),
    };
    document.line([verdict, format!(", at n = {}", sizes.join(", ")).into()]);
    document.warnings(&scaling.doubts);

    let forecast = |series: &Series, word: &str, unit: &str| {
        let [now, later] = [
            series.values[sizes.len() - 1],
            series.projected.round() as i64,
        ]
        .map(|value| units::amount(value, unit));
        let (exponent, largest, tenfold) = (
            exponent(series).unwrap_or(0.0),
            &sizes[sizes.len() - 1],
            scaling.tenfold_size(),
        );
        Span::from(format!(
            ": {word} as n^{exponent:.2}, from {now} at n = {largest} to about {later} at n = {tenfold}."
        ))
    };
    let sentence = |row: &&Row| {
        let (series, each) = row
            .series
            .iter()
            .zip(&scaling.sample_types)
            .find(|(series, _)| is_too_steep(series))?;
        Some(
            [
                mention(row.site),
                vec![forecast(series, metric::word(&each.name), &each.unit)],
            ]
            .concat(),
        )
    };
    let whole = fuel.map(|fuel| {
        vec![
            "The whole run".into(),
            forecast(fuel, "instructions", "count"),
        ]
    });
    document.lines(steep.iter().take(top).filter_map(sentence).chain(whole));
    document.table(table(scaling, top, &is_too_steep));
    if scaling
        .rows
        .iter()
        .take(top)
        .flat_map(|row| &row.series)
        .any(|series| series.fit.is_none())
    {
        super::run::notes(
            &mut document,
            ["? marks a figure that rose only once, which any curve fits; add larger sizes"]
                .into_iter(),
        );
    }
    document
}

fn table(scaling: &Scaling, top: usize, is_too_steep: &dyn Fn(&Series) -> bool) -> Table {
    let titles = scaling
        .sample_types
        .iter()
        .map(|each| Column::number(&format!("{} n^", metric::word(&each.name))));
    let largest = scaling.sizes[scaling.sizes.len() - 1];
    let mut columns: Vec<_> = titles.collect();
    columns.extend([
        Column::number("fixed").optional(),
        Column::number("per element"),
    ]);
    columns.extend([
        Column::number(&format!("at {largest}")).optional(),
        Column::number(&format!("at {}", scaling.tenfold_size())),
    ]);
    columns.extend([Column::text("function"), Column::text("source")]);

    let power = |series: &Series| {
        let style = if is_too_steep(series) {
            Style::Bad
        } else {
            Style::Plain
        };
        style.of(exponent(series).map_or("?".to_owned(), |exponent| format!("{exponent:.2}")))
    };
    let cells = |mut powers: Vec<Span>, series: &Series, unit: &str, place: [Span; 2]| {
        let last = series.values[series.values.len() - 1] as f64;
        let amount = |value: f64| {
            if value > 0.0 && value < 0.95 {
                "<1".to_owned()
            } else {
                units::amount(value.round() as i64, unit)
            }
        };
        let fitted =
            |part: &dyn Fn(Fit) -> f64| series.fit.map(|fit| amount(part(fit))).unwrap_or_default();
        let per_element = fitted(&|fit| (last - fit.fixed).max(0.0) / largest as f64);
        powers.resize(scaling.sample_types.len(), Span::default());
        powers.extend(
            [
                fitted(&|fit| fit.fixed.round()),
                per_element,
                amount(last),
                fitted(&|_| series.projected),
            ]
            .map(Span::from),
        );
        [powers, place.into()].concat()
    };
    let unit = &scaling.sample_types[scaling.sort].unit;
    let row = |all: &[Series], place| {
        cells(
            all.iter().map(power).collect(),
            &all[scaling.sort],
            unit,
            place,
        )
    };
    let mut rows: Vec<_> = scaling
        .rows
        .iter()
        .take(top)
        .map(|site| {
            row(
                &site.series,
                [Style::Name.of(site.site.function), source(site.site)],
            )
        })
        .collect();
    rows.push(row(
        &scaling.totals,
        [Style::Strong.of("all sites"), Span::default()],
    ));
    let fuel = |fuel: &Series| {
        cells(
            vec![Span::default(), power(fuel)],
            fuel,
            "count",
            [Style::Strong.of("instructions"), Span::default()],
        )
    };
    rows.extend(scaling.fuel.as_ref().map(fuel));
    Table { columns, rows }
}
