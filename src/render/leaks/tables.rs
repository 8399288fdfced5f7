//! The tables of a leak report.

use super::wording::{blocks_per_call, bytes_per_call, call_noun, class_name, trend_name};
use crate::analysis::leaks::{BadFree, ClassRow, Fates, Growth, Holder, LeakReport, SiteTrend};
use crate::profile::Blocks;
use crate::render::{Column, Span, Style, Table, source, units};

/// How many roots the row of a site names.
const HOLDERS_IN_A_ROW: usize = 4;
/// How many lines are shown below a class.
const LINES_OF_A_CLASS: usize = 5;

fn bytes_cell(blocks: Blocks) -> Span {
    units::bytes(blocks.bytes as i64).into()
}

fn count_cell(blocks: Blocks) -> Span {
    units::count(blocks.objects as i64).into()
}

/// The first `top` classes, each above the lines that have made its forgotten objects.
pub fn objects_table(classes: &[ClassRow], top: usize) -> Table {
    let mut table = Table::new([
        Column::number("made"),
        Column::number("freed"),
        Column::number("finalized"),
        Column::number("live"),
        Column::text("class, and who forgot it"),
        Column::text("source"),
    ]);
    let count_cells = |fates: Fates| {
        [fates.made, fates.freed, fates.finalized, fates.live()]
            .map(|count| Span::from(units::count(count as i64)))
    };
    for class in classes.iter().take(top) {
        let name = Style::Code.of(class.name);
        table.add_row(count_cells(class.fates).into_iter().chain([name]));
        for &(line, fates) in class.lines.iter().take(LINES_OF_A_CLASS) {
            let place = [Style::Name.of(format!("← {}", line.function)), source(line)];
            table.add_row(count_cells(fates).into_iter().chain(place));
        }
        if class.lines.len() > LINES_OF_A_CLASS {
            table.add_omitted(class.lines.len() - LINES_OF_A_CLASS, "line");
        }
    }
    if classes.len() > top {
        table.add_omitted(classes.len() - top, "kind");
    }
    table
}

/// What the first `top` sites have left, and the sum of the others.
pub fn sites_table(report: &LeakReport, top: usize) -> Table {
    let mut table = Table::new([
        Column::number("bytes"),
        Column::number("blocks"),
        Column::text("function"),
        Column::text("source"),
        Column::text("class"),
        Column::text("held by"),
    ]);
    for row in report.rows.iter().take(top) {
        let class_style = if row.class.is_lost() {
            Style::Bad
        } else {
            Style::Plain
        };
        table.add_row([
            bytes_cell(row.blocks),
            count_cell(row.blocks),
            Style::Name.of(row.site.function),
            source(row.site),
            class_style.of(class_name(row.class)),
            Style::Code.of(units::listed(&row.held_by, HOLDERS_IN_A_ROW)),
        ]);
    }
    if report.rows.len() > top {
        let sum = report.remainder(top);
        let figures = vec![bytes_cell(sum), count_cell(sum)];
        table.add_remainder(figures, report.rows.len() - top, "site");
    }
    table
}

/// The first `top` roots, each above at most `most_steps` steps of its paths.
pub fn holders_table(holders: &[Holder], top: usize, most_steps: usize) -> Table {
    let mut table = Table::new([
        Column::number("retains"),
        Column::number("bytes"),
        Column::number("blocks"),
        Column::text("root and path"),
        Column::text("source"),
    ]);
    for holder in holders.iter().take(top) {
        table.add_row([
            Style::Strong.of(units::bytes(holder.retained.bytes as i64)),
            bytes_cell(holder.reached),
            count_cell(holder.reached),
            Style::Code.of(holder.name),
        ]);
        for step in holder.steps.iter().take(most_steps) {
            let arrows = "→".repeat(step.depth + 1);
            table.add_row([
                Span::default(),
                bytes_cell(step.blocks),
                count_cell(step.blocks),
                Style::Name.of(format!("{arrows} {}", step.site.function)),
                source(step.site),
            ]);
        }
        if most_steps > 0 && holder.steps.len() > most_steps {
            table.add_omitted(holder.steps.len() - most_steps, "step");
        }
    }
    if holders.len() > top {
        table.add_omitted(holders.len() - top, "root");
    }
    table
}

pub fn growth_table(growth: &Growth, top: usize) -> Table {
    let noun = call_noun(growth);
    let mut table = Table::new([
        Column::number(&format!("bytes a {noun}")),
        Column::number(&format!("blocks a {noun}")),
        Column::number("in all"),
        Column::text("function"),
        Column::text("source"),
        Column::text("trend"),
    ]);
    for &SiteTrend { site, trend } in growth.sites.iter().take(top) {
        table.add_row([
            bytes_per_call(growth.calls, trend).into(),
            blocks_per_call(growth.calls, trend).into(),
            units::signed(trend.overall.bytes, "bytes").into(),
            Style::Name.of(site.function),
            source(site),
            trend_name(trend).into(),
        ]);
    }
    table
}

pub fn bad_frees_table(frees: &[BadFree], top: usize) -> Table {
    let mut table = Table::new([
        Column::number("times"),
        Column::text("function"),
        Column::text("source"),
        Column::text("bad free"),
    ]);
    for free in frees.iter().take(top) {
        let site = free.stack.first().copied().unwrap_or_default();
        let callers = free.stack.get(1..).unwrap_or_default();
        let kind = if free.is_double {
            "double free"
        } else {
            "invalid free"
        };
        table.add_row([
            units::count(free.count as i64).into(),
            Style::Name.of(site.function),
            source(site),
            Style::Bad.of(kind),
        ]);
        table.add_callers(callers);
    }
    table
}
