//! The summary: totals, the top sites, and what the ranking hides.

use serde_json::{Value, json};

use super::document::{Column, Document, Span, Style, Table, mention, source};
use super::{json, names, run, units};
use crate::analysis::metric;
use crate::analysis::summary::{Grouping, Insight, Row, Summary, mean};
use crate::profile::{
    ALLOC_OBJECTS, ALLOC_SPACE, INUSE_OBJECTS, INUSE_SPACE, PEAK_OBJECTS, PEAK_SPACE, TitledMark,
};

const NO_LINES: &str = "some sites have no source line. Build with debug information: debug = true in Cargo's \
                        profile, or -g for clang and moon";

pub fn json(summary: &Summary, top: Option<usize>) -> Value {
    let types = &summary.profile.sample_types;
    let site = |row: &Row| {
        let mut site = json::place(row.site);
        site["via"] = row.via.into();
        if let Some(module) = row.module {
            site["module"] = module.into();
        }
        site["values"] = json::values(types, &row.values);
        if summary.by == Grouping::Stack {
            site["callers"] = row.callers.iter().copied().map(json::place).collect();
        }
        site
    };
    let mark = |TitledMark { title, mark }: &TitledMark| {
        let live = has_live(summary)
            .then(|| json!({"objects": mark.live().objects, "bytes": mark.live().bytes}));
        json!({"name": mark.name, "title": title, "microseconds": mark.micros, "live": live})
    };
    let shown = top.unwrap_or(usize::MAX).min(summary.rows.len());
    json!({
        "totals": json::values(types, &summary.totals),
        "unfiltered_totals": json::values(types, summary.unfiltered.as_ref().unwrap_or(&summary.totals)),
        "units": json::units(types),
        "in_allocator": summary.in_allocator,
        "marks": summary.profile.marks().iter().map(mark).collect::<Value>(),
        "sort": types[summary.sort].name,
        "run": json::run(summary.profile.run.as_ref()),
        "sites": summary.rows[..shown].iter().map(site).collect::<Value>(),
        "remainder": {"sites": summary.rows.len() - shown, "values": json::values(types, &summary.remainder(shown))},
    })
}

pub fn document(summary: &Summary, top: usize) -> Document {
    let profile = summary.profile;
    let mut document = run::ending_of(profile);
    document.lines(totals(summary));
    let shown = summary
        .rows
        .iter()
        .take(top)
        .take_while(|row| row.values[summary.sort] != 0)
        .count();
    document.table(table(summary, shown));
    summary
        .breakdowns()
        .iter()
        .for_each(|part| document.table(table(part, part.rows.len().min(top))));
    document.table(marks_table(summary, top));
    add_remarks(&mut document, summary, shown);
    document
}

/// What the ranking hides, and what there is to know about the figures, with this many rows shown.
pub fn add_remarks(document: &mut Document, summary: &Summary, shown: usize) {
    document.lines(
        summary
            .insights()
            .into_iter()
            .map(|insight| describe(summary, &insight)),
    );
    if let Some(facts) = &summary.profile.run {
        document.warnings(&facts.doubts);
        let lacks_lines = summary.rows[..shown].iter().take(3).any(|row| {
            row.is_own && row.site.file.is_empty() && !row.site.function.starts_with('[')
        });
        let is_explained = facts.explains_missing_lines();
        let refusal = facts
            .hit_memory_limit
            .then(|| crate::diagnostic::Diagnostic::MemoryLimitHit.to_string());
        let notes = facts.notes.iter().chain(&refusal).map(String::as_str);
        run::notes(
            document,
            notes.chain((lacks_lines && !is_explained).then_some(NO_LINES)),
        );
    }
}

fn has_live(summary: &Summary) -> bool {
    summary.profile.type_index(INUSE_SPACE).is_some()
}

/// Marks are not filtered, so a filtered summary has none.
fn marks_table(summary: &Summary, top: usize) -> Table {
    let mut marks = summary.profile.marks();
    marks.retain(|TitledMark { mark, .. }| {
        !mark.name.is_empty() && has_live(summary) && summary.unfiltered.is_none()
    });
    let row = |TitledMark { title, mark }: &TitledMark| {
        let live = mark.live();
        vec![
            units::bytes(live.bytes as i64).into(),
            units::count(live.objects as i64).into(),
            Style::Code.of(title),
        ]
    };
    let columns = vec![
        Column::number("live"),
        Column::number("blocks"),
        Column::text("at the mark"),
    ];
    let mut table = Table {
        columns,
        rows: marks.iter().take(top).map(row).collect(),
    };
    if marks.len() > top {
        table.add_remainder(vec![Span::default(); 2], marks.len() - top, "mark");
    }
    table
}

fn row_noun(summary: &Summary) -> &'static str {
    match summary.by {
        Grouping::Line => "site",
        Grouping::Function => "function",
        Grouping::Stack => "stack",
        by => by.label().unwrap_or_default(),
    }
}

pub fn totals(summary: &Summary) -> Vec<Vec<Span>> {
    let profile = summary.profile;
    let line = |label: &str, figure: String, rest: String| {
        vec![
            format!("{label}: ").into(),
            Style::Strong.of(figure),
            rest.into(),
        ]
    };
    let main = profile.type_index(ALLOC_SPACE).unwrap_or(summary.sort);
    let amount = |values: &[i64]| units::amount(values[main], &profile.sample_types[main].unit);

    // Scripts read these two lines, so their wording is fixed and their numbers are plain digits.
    let mut lines = vec![line(
        "Total",
        amount(&summary.totals),
        format!(" across {} sites", summary.sites()),
    )];
    lines.extend(
        summary
            .total(ALLOC_OBJECTS)
            .map(|count| line("Total allocations", count.to_string(), String::new())),
    );
    let ended_well = profile
        .run
        .as_ref()
        .is_some_and(|run| run.ending().is_orderly());
    let live = if ended_well && summary.total(ALLOC_SPACE).is_some() {
        "Live at exit"
    } else {
        "Live"
    };
    for (label, bytes, count) in [
        ("Peak", PEAK_SPACE, PEAK_OBJECTS),
        (live, INUSE_SPACE, INUSE_OBJECTS),
    ] {
        let blocks = summary
            .total(count)
            .map(|count| format!(" in {}", units::counted(count, "block")));
        lines.extend(
            summary
                .total(bytes)
                .map(|bytes| line(label, units::bytes(bytes), blocks.unwrap_or_default())),
        );
    }
    let memory = profile.run.as_ref().and_then(|run| run.linear_memory);
    lines.extend(
        memory.map(|bytes| line("Linear memory", units::bytes(bytes as i64), String::new())),
    );
    let fuel = profile.run.as_ref().and_then(|run| run.fuel);
    lines.extend(fuel.map(|fuel| line("Instructions", units::count(fuel as i64), String::new())));
    if let Some(part) = summary
        .in_allocator
        .filter(|_| summary.totals[summary.sort] != 0)
    {
        let (share, unit) = (
            units::percent(part as f64 / summary.totals[summary.sort] as f64),
            &profile.sample_types[summary.sort].unit,
        );
        lines.push(line(
            "Inside the allocator",
            share,
            format!(" ({})", units::amount(part, unit)),
        ));
    }
    if let Some(whole) = &summary.unfiltered {
        lines.push(vec![
            format!("Filtered: the whole profile has {}", amount(whole)).into(),
        ]);
    }
    lines
}

pub fn table(summary: &Summary, shown: usize) -> Table {
    let types = &summary.profile.sample_types;
    let pair = metric::bytes_and_count(types, summary.sort);
    let first = pair.map_or(summary.sort, |(bytes, _)| bytes);
    let mut columns = vec![Column::number(metric::word(&types[first].name))];
    if pair.is_some() {
        columns.extend([Column::number("count"), Column::number("mean").optional()]);
    }
    // The share stands beside the figure that it is a share of.
    let share_position = if first == summary.sort { 1 } else { 2 };
    columns.insert(share_position, Column::number("share"));
    let name = Column::text(summary.by.label().unwrap_or("function"));
    columns.extend([
        name,
        Column::text("source"),
        Column::text("module"),
        Column::text("via").optional(),
    ]);

    let figures = |values: &[i64]| {
        let mut cells = vec![units::amount(values[first], &types[first].unit)];
        if let Some((bytes, count)) = pair {
            let mean =
                (values[count] != 0).then(|| units::bytes(mean(values[bytes], values[count])));
            cells.extend([units::count(values[count]), mean.unwrap_or_default()]);
        }
        cells.insert(
            share_position,
            units::percent(values[summary.sort] as f64 / summary.totals[summary.sort] as f64),
        );
        cells.into_iter().map(Span::from).collect::<Vec<_>>()
    };
    let mut table = Table {
        columns,
        rows: Vec::new(),
    };
    for row in &summary.rows[..shown] {
        let via = Style::Name.of(row.via.map(names::short).unwrap_or_default());
        let name = if summary.by.label().is_some() {
            Style::Code
        } else {
            Style::Name
        }
        .of(row.site.function);
        let module = Style::Path.of(row.module.unwrap_or_default());
        table.rows.push(
            [
                figures(&row.values),
                vec![name, source(row.site), module, via],
            ]
            .concat(),
        );
        table.add_callers(&row.callers);
    }
    if summary.rows[shown..].iter().any(|row| {
        row.values[summary.sort] != 0 || pair.is_some_and(|(_, count)| row.values[count] != 0)
    }) {
        table.add_remainder(
            figures(&summary.remainder(shown)),
            summary.rows.len() - shown,
            row_noun(summary),
        );
    }
    table
}

fn describe(summary: &Summary, insight: &Insight) -> Vec<Span> {
    let site = |row: usize| mention(summary.rows[row].site);
    match *insight {
        Insight::ManyTiny {
            row,
            count,
            mean,
            share,
        } => {
            let (count, share, mean) = (
                units::count(count),
                units::percent(share),
                units::bytes(mean),
            );
            let rest = format!(" makes {count} of about {mean} each, {share} of all allocations.");
            [
                vec![Style::Strong.of("Many tiny allocations: ")],
                site(row),
                vec![rest.into()],
            ]
            .concat()
        }
        Insight::Temporaries {
            row,
            in_row,
            total,
            share,
        } => {
            let (total, share, in_row) = (
                units::count(total),
                units::percent(share),
                units::count(in_row),
            );
            let start = format!(
                "{total} allocations ({share}) were freed before the next one, {in_row} of them from "
            );
            [
                vec![Style::Strong.of("Temporaries: "), start.into()],
                site(row),
                vec![".".into()],
            ]
            .concat()
        }
    }
}
