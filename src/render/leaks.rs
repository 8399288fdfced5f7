//! What is left, whether it is lost, and who holds it.

use serde_json::{Map, Value, json};

use super::document::{Column, Document, Span, Style, Table, mention, source};
use super::{json, run, units};
use crate::analysis::growth::Rise;
use crate::analysis::leaks::{BadFree, Growth, Holder, Report, Row, Step, Waste};
use crate::profile::{Blocks, LeakClass};

const HOLDERS_IN_A_ROW: usize = 4;
const STEPS_FOR_EACH_HOLDER: usize = 8;
const PARTIAL: &str = "the scan was stopped, so these findings are partial";

fn blocks_json(blocks: Blocks) -> Value {
    json!({"objects": blocks.objects, "bytes": blocks.bytes})
}

pub fn json(report: &Report, top: Option<usize>) -> Value {
    let top = top.unwrap_or(usize::MAX);
    let site = |row: &Row| {
        let class = json::joined(json::place(row.site), json!({"class": row.class.key()}));
        json::joined(
            json::joined(class, blocks_json(row.blocks)),
            json!({"held_by": row.held_by}),
        )
    };
    let step = |step: &Step| {
        json::joined(
            json::joined(json!({"depth": step.depth}), json::place(step.site)),
            blocks_json(step.blocks),
        )
    };
    let root = |holder: &Holder| {
        let path: Value = holder.steps.iter().map(step).collect();
        json!({"name": holder.name, "retained": blocks_json(holder.retained), "reached": blocks_json(holder.reached), "path": path})
    };
    let free = |free: &BadFree| {
        let stack: Value = free.stack.iter().copied().map(json::place).collect();
        json!({"kind": if free.is_double { "double" } else { "invalid" }, "count": free.count, "stack": stack})
    };
    let waste = report.waste.iter().map(|waste| {
        if matches!(waste, Waste::Spike { .. }) {
            "spike"
        } else {
            "no_reuse"
        }
    });
    let climbs = report
        .growth
        .as_ref()
        .is_some_and(|growth| growth.total.steady.bytes > 0);
    let whole = json!({
        "classes": LeakClass::ALL.iter().zip(report.classes).map(|(class, blocks)| (class.key(), blocks_json(blocks))).collect::<Map<_, _>>(),
        "sites": report.rows.iter().take(top).map(site).collect::<Value>(),
        "roots": report.holders.iter().take(top).map(root).collect::<Value>(),
        "invalid_frees": report.bad_frees.iter().fold(0, |sum: u64, free| sum.saturating_add(free.count)),
        "invalid_free_stacks": report.bad_frees.iter().take(top).map(free).collect::<Value>(),
        "diagnosis": climbs.then_some("growth").into_iter().chain(waste).collect::<Value>(),
        "partial": report.scan.partial,
        "caveats": report.scan.caveats,
        "run": json::run(report.profile.run.as_ref()),
    });
    json::joined(
        whole,
        report
            .growth
            .as_ref()
            .map(|growth| growth_json(growth, top))
            .unwrap_or_default(),
    )
}

fn growth_json(growth: &Growth, top: usize) -> Value {
    let number = |amount: i64| {
        Some(growth.trends.per_call(amount)).map(|rate| {
            if rate.fract() == 0.0 {
                json!(rate as i64)
            } else {
                json!(rate)
            }
        })
    };
    let per_call =
        |rise: Rise| json!({"objects": number(rise.objects), "bytes": number(rise.bytes)});
    let sites = growth.sites.iter().take(top).map(|(site, trend)| {
        let overall = json!({"objects": trend.overall.objects, "bytes": trend.overall.bytes});
        json::joined(
            json::place(*site),
            json!({"trend": trend_word(trend.steady), "per_iteration": per_call(trend.steady), "overall": overall}),
        )
    });
    json!({"growth_per_iteration": per_call(growth.total.steady), "growth_sites": sites.collect::<Value>()})
}

fn trend_word(steady: Rise) -> &'static str {
    ["falls", "levels off", "climbs"][(steady.bytes.signum() + 1) as usize]
}

fn class_name(class: LeakClass) -> String {
    class.key().replace('_', " ")
}

fn figures(blocks: Blocks) -> Vec<Span> {
    vec![
        units::bytes(blocks.bytes as i64).into(),
        units::count(blocks.objects as i64).into(),
    ]
}

fn columns(numbers: &[&str], texts: &[&str]) -> Vec<Column> {
    numbers
        .iter()
        .map(|title| Column::number(title))
        .chain(texts.iter().map(|title| Column::text(title)))
        .collect()
}

/// The four classes, and why they may not be trusted.
pub fn classes(document: &mut Document, report: &Report) {
    let line = |(class, blocks): (&LeakClass, Blocks)| {
        let name = class_name(*class);
        let style = if class.is_lost() && blocks.objects > 0 {
            Style::Bad
        } else {
            Style::Strong
        };
        let rest = format!(" in {}", units::counted(blocks.objects as i64, "block"));
        vec![
            format!("{}{}: ", name[..1].to_uppercase(), &name[1..]).into(),
            style.of(units::bytes(blocks.bytes as i64)),
            rest.into(),
        ]
    };
    // Zeros from a scan that was stopped before it had sorted anything would say that nothing is lost.
    if !report.scan.partial || !report.scan.groups.is_empty() {
        document.lines(LeakClass::ALL.iter().zip(report.classes).map(line));
    }
    document.warnings(
        &report
            .scan
            .partial
            .then(|| PARTIAL.to_owned())
            .into_iter()
            .chain(report.scan.caveats.iter().cloned())
            .collect::<Vec<_>>(),
    );
}

pub fn document(report: &Report, top: usize) -> Document {
    let mut document = run::ending_of(report.profile);
    document.blocks.extend(findings(report, top).blocks);
    if let Some(facts) = &report.profile.run {
        document.warnings(&facts.doubts);
        run::notes(&mut document, facts.notes.iter().map(String::as_str));
    }
    document
}

pub fn findings(report: &Report, top: usize) -> Document {
    let mut document = Document::default();
    classes(&mut document, report);
    document.lines(
        report
            .growth
            .iter()
            .map(describe_growth)
            .chain(report.waste.iter().map(describe_waste)),
    );
    document.table(sites_table(report, top));
    if let Some(growth) = &report.growth {
        document.table(growth_table(growth, top));
    }
    if !report.holders.is_empty() {
        document.line([
            Style::Strong.of("Who holds it."),
            " A root retains what no other root reaches.".into(),
        ]);
        document.table(holders_table(&report.holders, top, STEPS_FOR_EACH_HOLDER));
    }
    let mut frees = Table {
        columns: columns(&["times"], &["function", "source", "bad free"]),
        rows: Vec::new(),
    };
    for free in report.bad_frees.iter().take(top) {
        let (site, kind) = (
            free.stack.first().copied().unwrap_or_default(),
            if free.is_double {
                "double free"
            } else {
                "invalid free"
            },
        );
        frees.rows.push(vec![
            units::count(free.count as i64).into(),
            Style::Name.of(site.function),
            source(site),
            Style::Bad.of(kind),
        ]);
        frees.add_callers(free.stack.get(1..).unwrap_or_default());
    }
    document.table(frees);
    document
}

pub fn sites_table(report: &Report, top: usize) -> Table {
    let row = |row: &Row| {
        let held_by = units::listed(&row.held_by, HOLDERS_IN_A_ROW);
        let class = if row.class.is_lost() {
            Style::Bad
        } else {
            Style::Plain
        }
        .of(class_name(row.class));
        [
            figures(row.blocks),
            vec![
                Style::Name.of(row.site.function),
                source(row.site),
                class,
                Style::Code.of(held_by),
            ],
        ]
        .concat()
    };
    let columns = columns(
        &["bytes", "blocks"],
        &["function", "source", "class", "held by"],
    );
    let mut table = Table {
        columns,
        rows: report.rows.iter().take(top).map(row).collect(),
    };
    if let Some(rest) = report.rows.get(top..).filter(|rest| !rest.is_empty()) {
        let mut sum = Blocks::default();
        rest.iter().for_each(|row| sum += row.blocks);
        table.add_remainder(figures(sum), rest.len(), "site");
    }
    table
}

pub fn holders_table(holders: &[Holder], top: usize, steps: usize) -> Table {
    let mut table = Table {
        columns: columns(
            &["retains", "bytes", "blocks"],
            &["root and path", "source"],
        ),
        rows: Vec::new(),
    };
    for holder in holders.iter().take(top) {
        let retained = Style::Strong.of(units::bytes(holder.retained.bytes as i64));
        table.rows.push(
            [
                vec![retained],
                figures(holder.reached),
                vec![Style::Code.of(holder.name), Span::default()],
            ]
            .concat(),
        );
        for step in holder.steps.iter().take(steps) {
            let name = Style::Name.of(format!(
                "{} {}",
                "→".repeat(step.depth + 1),
                step.site.function
            ));
            table.rows.push(
                [
                    vec![Span::default()],
                    figures(step.blocks),
                    vec![name, source(step.site)],
                ]
                .concat(),
            );
        }
        if holder.steps.len() > steps && steps > 0 {
            table.add_remainder(vec![Span::default(); 3], holder.steps.len() - steps, "step");
        }
    }
    if holders.len() > top {
        table.add_remainder(vec![Span::default(); 3], holders.len() - top, "root");
    }
    table
}

fn rates(growth: &Growth, rise: Rise) -> [String; 2] {
    let bytes = match growth.trends.per_call(rise.bytes) {
        rate if rate != 0.0 && rate.abs() < 1.0 => format!("{rate:.2} B"),
        rate => units::bytes(rate.round() as i64),
    };
    let objects = format!("{:.2}", growth.trends.per_call(rise.objects));
    [
        bytes,
        objects
            .trim_end_matches('0')
            .trim_end_matches('.')
            .to_owned(),
    ]
}

fn describe_growth(growth: &Growth) -> Vec<Span> {
    let ([bytes, objects], calls) = (
        rates(growth, growth.total.steady),
        units::counted(growth.trends.calls as i64, "call"),
    );
    let noun = if objects == "1" { "block" } else { "blocks" };
    match (growth.total.steady.bytes > 0, growth.total.overall.bytes > 0) {
        (true, _) => vec![
            Style::Bad.of("Live bytes climb: "),
            format!("each call leaves {bytes} in {objects} {noun}, and that goes on to the last of {calls}.").into(),
        ],
        (false, true) => vec![
            Style::Good.of("Live bytes level off: "),
            format!("they rose by {} in {calls}, and no longer climb.", units::bytes(growth.total.overall.bytes))
                .into(),
        ],
        (false, false) => vec![Style::Good.of("No growth: "), format!("{calls} left nothing behind.").into()],
    }
}

fn describe_waste(waste: &Waste) -> Vec<Span> {
    match *waste {
        Waste::Spike { peak, live, site } => {
            let [peak, live] = [peak, live].map(units::bytes);
            let text = format!(
                "live bytes rose to {peak} and fell to {live}, but linear memory never shrinks. Most of the peak was "
            );
            [
                vec![Style::Strong.of("A spike: "), text.into()],
                site.map(mention).unwrap_or_default(),
                vec![".".into()],
            ]
            .concat()
        }
        Waste::NoReuse { span, peak } => {
            let [span, peak] = [span, peak].map(units::bytes);
            let text = format!(
                "blocks were spread over {span}, though at most {peak} were live. The allocator does not reuse memory, or it is fragmented."
            );
            vec![
                Style::Strong.of("Freed memory is not reused: "),
                text.into(),
            ]
        }
    }
}

fn growth_table(growth: &Growth, top: usize) -> Table {
    let rows = growth.sites.iter().take(top).map(|(site, trend)| {
        let figures = rates(growth, trend.steady)
            .into_iter()
            .chain([units::signed(trend.overall.bytes, "bytes")])
            .map(Span::from);
        figures
            .chain([
                Style::Name.of(site.function),
                source(*site),
                trend_word(trend.steady).into(),
            ])
            .collect()
    });
    Table {
        columns: columns(
            &["bytes a call", "blocks a call", "in all"],
            &["function", "source", "trend"],
        ),
        rows: rows.collect(),
    }
}
