//! What the page says in words: the heading, advice, and what is known of leaks and of memory.

use serde_json::{Value, json};

use super::documents::{blocks, line, lines};
use crate::analysis::interactive::InteractiveReport;
use crate::analysis::leaks::Holder;
use crate::analysis::remarks::Insight;
use crate::profile::attribution::Place;
use crate::render::{
    Document, Span, Style, diff, leaks, names, printable, run, source, summary, units,
};

/// The most entries that a table has.
const MOST_ROWS: usize = 50;
const MOST_PINS: usize = 5;

/// `inputs` are what the user has called the earlier profile and the later, if there are two.
pub fn all(report: &InteractiveReport, inputs: Option<[&str; 2]>) -> Value {
    let site_count = report.summary.rows.len();
    let sites = units::counted(site_count as i64, "site");
    let callers = report.callers.as_ref();
    let callers = callers.map(|callers| summary::callers(callers, MOST_ROWS));
    json!({
        "heading": blocks(&heading(report, inputs)),
        "advice": advice(report),
        "totals": lines(&summary::totals_across(&report.summary, &sites)),
        "remarks": blocks(&remarks(report)),
        "memory": blocks(&memory(report)),
        "callers": callers.as_ref().map(blocks),
        "leaks": report.leaks.as_ref().map(|found| json!({
            "left": blocks(&leaks::what_is_left(found, MOST_ROWS)),
            "holders": found.holders.iter().take(MOST_ROWS).map(|it| holder(it, report)).collect::<Value>(),
            "holderCount": found.holders.len(),
            "notes": blocks(&leaks::faults_and_notes(found, MOST_ROWS)),
        })),
    })
}

fn heading(report: &InteractiveReport, inputs: Option<[&str; 2]>) -> Document {
    let mut heading = Document::default();
    if let Some([before, after]) = inputs {
        let [before, after] = [before, after].map(|name| Style::Strong.of(name));
        heading.add_line(["From ".into(), before, " to ".into(), after]);
    }
    if let Some(comparison) = &report.comparison {
        heading.append(diff::heading(&comparison.diff));
    }
    heading.append(run::ending_of(report.summary.profile));
    heading
}

/// Each with the row that it is about.
fn advice(report: &InteractiveReport) -> Value {
    let entry = |spans: Vec<Span>, site: Place| json!({"line": line(&spans), "row": report.tables[0].find(site)});
    let advice = report.remarks.advice.iter();
    let advice = advice.map(|it| entry(summary::describe_advice(it), it.site));
    let insights = report.remarks.insights.iter().map(|insight| {
        let (Insight::ManyTiny { site, .. } | Insight::Temporaries { site, .. }) = *insight;
        entry(summary::describe_insight(insight), site)
    });
    advice.chain(insights).collect()
}

fn remarks(report: &InteractiveReport) -> Document {
    let mut document = Document::default();
    if let Some(failed) = &report.failed {
        document.append(summary::failures(failed));
    }
    document.append(summary::caveats(&report.remarks));
    document
}

fn memory(report: &InteractiveReport) -> Document {
    let mut document = Document::default();
    if let Some(map) = &report.memory {
        document.append(summary::memory_map(map, MOST_PINS));
    }
    if let Some(stack) = &report.stack {
        document.append(summary::stack_use(stack));
    }
    document
}

fn holder(holder: &Holder, report: &InteractiveReport) -> Value {
    let steps = holder.steps.iter().map(|step| {
        json!({
            "depth": step.depth,
            "name": printable(&names::short(step.site.function)),
            "source": printable(names::path_tail(&source(step.site).text, 1)),
            "row": report.tables[0].find(step.site),
            "bytes": step.blocks.bytes,
            "blocks": step.blocks.objects,
        })
    });
    json!({
        "name": printable(holder.name),
        "retained": holder.retained.bytes,
        "reached": holder.reached.bytes,
        "steps": steps.collect::<Value>(),
    })
}
