//! The summary: totals, the top sites, and what the ranking hides.

mod advice;
mod incidents;
mod json;
mod memory;
mod ranking;
mod totals;

pub use advice::describe as describe_advice;
pub use incidents::{failures, stack_use};
pub use json::json;
pub use memory::document as memory_map;
pub use ranking::ranking_table;
pub use totals::{totals, totals_across};

use super::places::{function_and_source, mention};
use super::{Column, Document, Span, Style, Table, holding, run, units};
use crate::analysis::memory::MemoryMap;
use crate::analysis::metric;
use crate::analysis::overview::Overview;
use crate::analysis::remarks::{Insight, Remarks};
use crate::analysis::summary::Summary;
use crate::profile::{ALLOC_OBJECTS, ALLOC_SPACE, INUSE_SPACE, Run, TitledMark};

/// All of `memprofile summary`.
pub fn document(overview: &Overview) -> Document {
    let summary = overview.summary;
    let mut document = opening(overview);
    document.add_table(ranking_table(summary, overview.shown));
    if summary.derived_sort.is_some() {
        let shown = summary.rows[..overview.shown].iter();
        document.add_lines(holding::note_on_bounds(shown.filter_map(|row| row.holding)));
    }
    for breakdown in &overview.breakdowns {
        let shown = breakdown.rows.len().min(overview.top);
        document.add_table(ranking_table(breakdown, shown));
    }
    document.add_table(marks_table(&overview.marks, overview.top));
    if let Some(stack) = &overview.stack {
        document.append(stack_use(stack));
    }
    document.append(remarks(&overview.remarks));
    document
}

/// All of `memprofile summary --memory`.
pub fn memory_document(overview: &Overview, map: &MemoryMap) -> Document {
    let mut document = opening(overview);
    document.append(memory::document(map, overview.top));
    document.add_warnings(&overview.remarks.warnings);
    document
}

/// How the run ended, and the totals. A failed allocation that may have ended it comes first.
fn opening(overview: &Overview) -> Document {
    let profile = overview.summary.profile;
    let went_well = profile.run.as_ref().is_none_or(Run::went_well);
    let mut totals = totals(overview.summary, overview.site_count);
    let mut document = Document::default();
    match &overview.failed {
        Some(failed) if went_well => totals.push(incidents::failures_line(failed)),
        Some(failed) => document.append(failures(failed)),
        None => {}
    }
    document.append(run::ending_of(profile));
    document.add_lines(totals);
    document
}

/// What the ranking hides, and what there is to know about the figures.
pub fn remarks(remarks: &Remarks) -> Document {
    let mut document = Document::default();
    let advice = remarks.advice.iter().map(advice::describe);
    document.add_lines(advice.chain(remarks.insights.iter().map(describe_insight)));
    document.append(caveats(remarks));
    document
}

/// What there is to know about the figures.
pub fn caveats(remarks: &Remarks) -> Document {
    let mut document = Document::default();
    document.add_warnings(&remarks.warnings);
    document.add_notes(&remarks.notes);
    document
}

/// The first `top` lines of JavaScript, with what each has allocated and what it still holds.
pub fn callers(summary: &Summary, top: usize) -> Document {
    let types = &summary.profile.sample_types;
    let shown = metric::positions(types, &[INUSE_SPACE, ALLOC_SPACE, ALLOC_OBJECTS]);
    let figures = shown
        .iter()
        .map(|&at| Column::number(metric::word(&types[at].name)));
    let places = [Column::text("function"), Column::text("source")];
    let mut table = Table::new(figures.chain(places).collect::<Vec<_>>());
    for row in summary.rows.iter().take(top) {
        let figures = shown
            .iter()
            .map(|&at| units::amount(row.values[at], &types[at].unit).into());
        table.add_row(figures.chain(function_and_source(row.site)));
    }
    if summary.rows.len() > top {
        table.add_omitted(summary.rows.len() - top, "line");
    }
    let mut document = Document::default();
    document.add_table(table);
    document
}

fn marks_table(marks: &[TitledMark], top: usize) -> Table {
    let mut table = Table::new([
        Column::number("live"),
        Column::number("blocks"),
        Column::text("at the mark"),
    ]);
    for TitledMark { title, mark } in marks.iter().take(top) {
        let live = mark.live();
        table.add_row([
            units::bytes(live.bytes as i64).into(),
            units::count(live.objects as i64).into(),
            Style::Code.of(title),
        ]);
    }
    if marks.len() > top {
        table.add_omitted(marks.len() - top, "mark");
    }
    table
}

pub fn describe_insight(insight: &Insight) -> Vec<Span> {
    let mut spans = Vec::new();
    match *insight {
        Insight::ManyTiny {
            site,
            count,
            mean,
            share,
        } => {
            let text = format!(
                " makes {} of about {} each, {} of all allocations.",
                units::count(count),
                units::bytes(mean),
                units::percent(share)
            );
            spans.push(Style::Strong.of("Many tiny allocations: "));
            spans.extend(mention(site));
            spans.push(text.into());
        }
        Insight::Temporaries {
            site,
            at_site,
            total,
            share,
        } => {
            let text = format!(
                "{} allocations ({}) were freed before the next one, {} of them from ",
                units::count(total),
                units::percent(share),
                units::count(at_site)
            );
            spans.push(Style::Strong.of("Temporaries: "));
            spans.push(text.into());
            spans.extend(mention(site));
            spans.push(".".into());
        }
    }
    spans
}
