//! A diff: the verdict, then the sites.

use std::ops::Range;

use serde_json::{Value, json};

use super::document::{Block, Column, Document, Span, Style, Table, source};
use super::{json, units};
use crate::analysis::budget::Measure;
use crate::analysis::diff::{Change, Diff, Row, mismatch, other_call};
use crate::analysis::metric;
use crate::profile::{ALLOC_OBJECTS, ALLOC_SPACE, INUSE_SPACE, PEAK_SPACE, Profile};

/// How many rows a pull request shows before the fold.
const SHORT_TABLE: usize = 8;

/// One figure of both runs.
struct Total<'a> {
    word: &'a str,
    unit: &'a str,
    before: i64,
    after: i64,
}

impl Total<'_> {
    fn change(&self) -> i64 {
        self.after.saturating_sub(self.before)
    }
}

pub fn json(diff: &Diff, top: Option<usize>) -> Value {
    let types = &diff.sample_types;
    let sides = |change: &Change| json!({"before": json::values(types, &change.before), "after": json::values(types, &change.after)});
    let site = |row: &Row| {
        let mut site = json::joined(json::place(row.site), sides(&row.change));
        if !row.callers.is_empty() {
            site["callers"] = row.callers.iter().copied().map(json::place).collect();
        }
        site
    };
    let shown = top.unwrap_or(usize::MAX).min(diff.rows.len());
    let rest = json!({
        "units": json::units(types),
        "sort": types[diff.sort].name,
        "runs": {"before": json::run(diff.before.run.as_ref()), "after": json::run(diff.after.run.as_ref())},
        "sites": diff.rows[..shown].iter().map(site).collect::<Value>(),
        "remainder": json::joined(json!({"sites": diff.rows.len() - shown}), sides(&diff.remainder(shown))),
    });
    json::joined(sides(&diff.totals), rest)
}

/// The verdict, and the reasons to distrust it.
pub fn heading(diff: &Diff) -> Document {
    let mut document = Document::default();
    let totals = totals(diff);
    document.line(verdict(diff, &totals));
    let warnings = [("before", diff.before), ("after", diff.after)]
        .into_iter()
        .flat_map(|(side, profile)| warnings(side, profile));
    document.warnings(
        &warnings
            .chain(mismatch(diff.before, diff.after))
            .chain(other_call(diff.before, diff.after))
            .collect::<Vec<_>>(),
    );
    document
}

/// With `folds`, only the verdict and a short table show until the reader asks for more.
pub fn document(diff: &Diff, top: usize, folds: bool) -> Document {
    let (mut document, totals) = (heading(diff), totals(diff));
    let shown = top.min(diff.rows.len());
    if !folds {
        document.table(totals_table(&totals));
        document.table(sites_table(diff, 0..shown));
        return document;
    }
    let short = shown.min(SHORT_TABLE);
    document.table(sites_table(diff, 0..short));
    let mut rest = Document::default();
    rest.table(totals_table(&totals));
    if short < shown {
        rest.table(sites_table(diff, short..shown));
    }
    let title = if short < shown {
        "Totals and the other sites"
    } else {
        "Totals"
    };
    document.blocks.push(Block::Folded(title, rest));
    document
}

fn warnings(side: &str, profile: &Profile) -> Vec<String> {
    let Some(run) = &profile.run else {
        return Vec::new();
    };
    let ending = match run.is_cut_short() {
        true => Some(format!(
            "the run was cut short, so the figures do not compare: the guest {}",
            run.outcome()
        )),
        false => (run.ending().exit_status() != 0).then(|| {
            format!(
                "the guest {}, and may not have done all its work",
                run.outcome()
            )
        }),
    };
    ending
        .iter()
        .chain(run.doubts.iter().take(5))
        .map(|warning| format!("{side}: {warning}"))
        .collect()
}

fn totals<'a>(diff: &'a Diff) -> Vec<Total<'a>> {
    let types = &diff.sample_types;
    let mut positions: Vec<_> = [ALLOC_SPACE, ALLOC_OBJECTS, PEAK_SPACE, INUSE_SPACE]
        .into_iter()
        .filter_map(|name| metric::position(types, name))
        .collect();
    if !positions.contains(&diff.sort) {
        positions.insert(0, diff.sort);
    }
    let sampled = positions.into_iter().map(|position| Total {
        word: metric::word(&types[position].name),
        unit: &types[position].unit,
        before: diff.totals.before[position],
        after: diff.totals.after[position],
    });
    let of_the_run = [Measure::Memory, Measure::Fuel]
        .into_iter()
        .filter_map(|measure| {
            let (before, after) = (measure.total(diff.before)?, measure.total(diff.after)?);
            Some(Total {
                word: measure.word(),
                unit: measure.unit(),
                before,
                after,
            })
        });
    sampled.chain(of_the_run).collect()
}

fn direction(change: i64) -> Style {
    match change.signum() {
        1 => Style::Bad,
        -1 => Style::Good,
        _ => Style::Plain,
    }
}

fn verdict(diff: &Diff, totals: &[Total]) -> Vec<Span> {
    let main = diff.totals.of(diff.sort);
    let noun = match diff.sample_types[diff.sort].name.as_str() {
        ALLOC_SPACE | ALLOC_OBJECTS => "allocation",
        other => metric::word(other),
    };
    let headline = match main.signum() {
        1 => Style::Bad.of(format!("More {noun}:")),
        -1 => Style::Good.of(format!("Less {noun}:")),
        _ if diff.rows.is_empty() => Style::Strong.of("No site changed:"),
        _ => Style::Strong.of(format!(
            "{} changed:",
            units::counted(diff.rows.len() as i64, "site")
        )),
    };
    let figure = |total: &Total| match total.change() {
        0 => format!("{} unchanged", total.word),
        change => {
            format!(
                "{} {} ({})",
                total.word,
                units::signed(change, total.unit),
                units::relative(change, total.before)
            )
        }
    };
    let shown = totals
        .iter()
        .filter(|total| total.word != Measure::Memory.word());
    vec![
        headline,
        format!(" {}", shown.map(figure).collect::<Vec<_>>().join(", ")).into(),
    ]
}

fn totals_table(totals: &[Total]) -> Table {
    let row = |total: &Total| {
        let (change, amount) = (total.change(), |value| {
            Span::from(units::amount(value, total.unit))
        });
        let percent = if change == 0 {
            String::new()
        } else {
            units::relative(change, total.before)
        };
        vec![
            total.word.into(),
            amount(total.before),
            amount(total.after),
            direction(change).of(units::signed(change, total.unit)),
            percent.into(),
        ]
    };
    let columns = [Column::text("total")]
        .into_iter()
        .chain(["before", "after", "change", "percent"].map(Column::number));
    Table {
        columns: columns.collect(),
        rows: totals.iter().map(row).collect(),
    }
}

/// The rows in `range`, then one for all that follow them.
fn sites_table(diff: &Diff, range: Range<usize>) -> Table {
    let types = &diff.sample_types;
    let in_full = metric::bytes_and_count(types, diff.sort)
        .map_or(vec![diff.sort], |(bytes, count)| vec![bytes, count]);
    let in_brief = [PEAK_SPACE, INUSE_SPACE]
        .into_iter()
        .filter_map(|name| metric::position(types, name));
    let in_brief: Vec<_> = in_brief
        .filter(|position| !in_full.contains(position))
        .collect();
    let title = |position: usize| metric::word(&types[position].name);
    let mut columns = Vec::new();
    for (&position, is_count) in in_full.iter().zip([false, true]) {
        let heading = if is_count { "count" } else { title(position) };
        columns.extend([
            Column::number(heading),
            Column::number("before → after").optional(),
        ]);
    }
    columns.extend(
        in_brief
            .iter()
            .map(|&position| Column::number(title(position)).optional()),
    );
    columns.extend([
        Column::text("function"),
        Column::text("source"),
        Column::text(""),
    ]);

    let figures = |change: &Change| {
        let signed = |position: usize| {
            direction(change.of(position))
                .of(units::signed(change.of(position), &types[position].unit))
        };
        let mut cells = Vec::new();
        for &position in &in_full {
            let [before, after] = [&change.before, &change.after]
                .map(|side| units::amount(side[position], &types[position].unit));
            cells.extend([signed(position), format!("{before} → {after}").into()]);
        }
        cells.extend(in_brief.iter().map(|&position| {
            if change.of(position) == 0 {
                Span::default()
            } else {
                signed(position)
            }
        }));
        cells
    };
    let mut table = Table {
        columns,
        rows: Vec::new(),
    };
    for row in &diff.rows[range.clone()] {
        let is_zero = |values: &[i64]| values.iter().all(|&value| value == 0);
        let state = [("new", &row.change.before), ("gone", &row.change.after)]
            .into_iter()
            .find(|(_, side)| is_zero(side));
        // A narrow table drops the brief columns, and such a row would then seem not to have changed.
        let is_subtle = in_full.iter().all(|&position| row.change.of(position) == 0);
        let subtle = in_brief
            .iter()
            .filter(|&&position| is_subtle && row.change.of(position) != 0)
            .map(|&position| {
                format!(
                    "{} {}",
                    title(position),
                    units::signed(row.change.of(position), "bytes")
                )
            });
        let state = Style::Faint.of(state.map_or_else(
            || subtle.collect::<Vec<_>>().join(", "),
            |state| state.0.to_owned(),
        ));
        table.rows.push(
            [
                figures(&row.change),
                vec![Style::Name.of(row.site.function), source(row.site), state],
            ]
            .concat(),
        );
        table.add_callers(&row.callers);
    }
    if range.end < diff.rows.len() {
        table.add_remainder(
            figures(&diff.remainder(range.end)),
            diff.rows.len() - range.end,
            "site",
        );
    }
    table
}
