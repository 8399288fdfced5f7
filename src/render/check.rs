//! A budget's verdict, for people and as GitHub Actions annotations.

use std::path::Path;

use serde_json::{Value, json};

use super::document::{Column, Document, Span, Style, Table, printable, source};
use super::{json, units};
use crate::analysis::budget::{Allowance, Culprit, Finding, Measure, Scope, Verdict};

const CULPRITS: usize = 5;
const ANNOTATED: usize = 3;

fn section(scope: &Scope) -> &'static str {
    match scope {
        Scope::Total => "total",
        Scope::Site(_) => "site",
        Scope::Increase => "increase",
    }
}

fn name(finding: &Finding) -> String {
    let pattern = finding
        .limit
        .scope
        .pattern()
        .map(|pattern| format!(" \"{pattern}\""))
        .unwrap_or_default();
    format!(
        "{}{pattern} {}",
        section(&finding.limit.scope),
        finding.limit.measure.word()
    )
}

fn amount(finding: &Finding, value: i64) -> String {
    let unit = finding.limit.measure.unit();
    if finding.baseline.is_some() {
        units::signed(value, unit)
    } else {
        units::amount(value, unit)
    }
}

fn actual(finding: &Finding) -> String {
    let relative = finding
        .baseline
        .filter(|_| finding.actual != 0)
        .map(|before| format!(" ({})", units::relative(finding.actual, before)));
    amount(finding, finding.actual) + &relative.unwrap_or_default()
}

fn allowed(finding: &Finding) -> String {
    match finding.limit.allowance {
        Allowance::Percent(percent) => {
            format!("{} (+{percent}%)", amount(finding, finding.allowed))
        }
        Allowance::Amount(_) => amount(finding, finding.allowed),
    }
}

fn excess(finding: &Finding) -> String {
    units::amount(
        finding.actual - finding.allowed,
        finding.limit.measure.unit(),
    )
}

fn complaint(finding: &Finding) -> String {
    format!(
        " is {}, which is {} over the limit of {}",
        actual(finding),
        excess(finding),
        allowed(finding)
    )
}

pub fn json(verdict: &Verdict, warnings: &[String], top: Option<usize>) -> Value {
    let culprit = |culprit: &Culprit| {
        json::joined(json::place(culprit.site), json!({"amount": culprit.amount}))
    };
    let limit = |finding: &Finding| {
        let culprits = finding
            .culprits
            .iter()
            .take(top.unwrap_or(usize::MAX))
            .filter(|_| finding.fails());
        json!({
            "scope": section(&finding.limit.scope),
            "match": finding.limit.scope.pattern().map(|pattern| pattern.as_str()),
            "metric": finding.limit.measure.word(),
            "actual": finding.actual,
            "allowed": finding.allowed,
            "baseline": finding.baseline,
            "passed": !finding.fails(),
            "sites": culprits.map(culprit).collect::<Value>(),
        })
    };
    json!({"passed": verdict.failures().count() == 0, "limits": verdict.findings.iter().map(limit).collect::<Value>(), "warnings": warnings})
}

/// Shows at most `top` limits, the exceeded ones first.
pub fn document(verdict: &Verdict, warnings: &[String], top: usize) -> Document {
    let mut document = Document::default();
    let (limits, failures) = (
        units::counted(verdict.findings.len() as i64, "limit"),
        verdict.failures().count(),
    );
    document.line(match failures {
        0 => [
            Style::Good.of("Within budget:"),
            format!(" {limits} held").into(),
        ],
        _ => [
            Style::Bad.of("Over budget:"),
            format!(" {failures} of {limits} exceeded").into(),
        ],
    });
    document.warnings(warnings);
    let row = |finding: &Finding| {
        let (state, over) = if finding.fails() {
            (Style::Bad.of("over"), excess(finding))
        } else {
            ("ok".into(), String::new())
        };
        vec![
            state,
            Style::Code.of(name(finding)),
            actual(finding).into(),
            allowed(finding).into(),
            over.into(),
        ]
    };
    let findings = verdict
        .failures()
        .chain(verdict.findings.iter().filter(|finding| !finding.fails()))
        .take(top);
    let columns = [Column::text(""), Column::text("limit")]
        .into_iter()
        .chain(["actual", "allowed", "over by"].map(Column::number));
    document.table(Table {
        columns: columns.collect(),
        rows: findings.map(row).collect(),
    });
    verdict
        .failures()
        .take(top)
        .for_each(|finding| explain(&mut document, finding));
    document
}

fn explain(document: &mut Document, finding: &Finding) {
    let lead = match finding.limit.measure {
        Measure::Fuel => ". To see where the time goes, run: memprofile cpu",
        _ if finding.culprits.is_empty() => ".",
        Measure::Memory => ". At the peak, these lines held most:",
        measure if finding.baseline.is_some() && !measure.needs_scan() => {
            ". These functions grew most:"
        }
        _ => ". Most of it comes from:",
    };
    document.line([
        Style::Code.of(name(finding)),
        format!("{}{lead}", complaint(finding)).into(),
    ]);
    let title = if finding.limit.measure == Measure::Memory {
        "peak"
    } else {
        finding.limit.measure.word()
    };
    let row = |culprit: &Culprit| {
        vec![
            Span::from(amount(finding, culprit.amount)),
            Style::Name.of(culprit.site.function),
            source(culprit.site),
        ]
    };
    let columns = vec![
        Column::number(title),
        Column::text("function"),
        Column::text("source"),
    ];
    document.table(Table {
        columns,
        rows: finding.culprits.iter().take(CULPRITS).map(row).collect(),
    });
}

/// Workflow commands that mark the responsible lines. Paths count from `workspace`.
pub fn annotations(verdict: &Verdict, workspace: &Path) -> String {
    let data = |text: &str| printable(text).replace('%', "%25");
    let property = |text: &str| data(text).replace(':', "%3A").replace(',', "%2C");
    let mut commands = String::new();
    for finding in verdict.failures() {
        let message = name(finding) + &complaint(finding);
        let placed: Vec<_> = finding
            .culprits
            .iter()
            .filter(|culprit| culprit.site.line > 0)
            .take(ANNOTATED)
            .collect();
        if placed.is_empty() {
            commands += &format!("::error title=Over budget::{}\n", data(&message));
        }
        for Culprit {
            site,
            amount: share,
        } in placed
        {
            let file = std::path::absolute(site.file).unwrap_or_default();
            let file = file
                .strip_prefix(workspace)
                .unwrap_or(Path::new(site.file))
                .to_string_lossy();
            let message = format!(
                "{message}. {} accounts for {}.",
                site.function,
                amount(finding, *share)
            );
            commands += &format!(
                "::error file={},line={},title=Over budget::{}\n",
                property(&file),
                site.line,
                data(&message)
            );
        }
    }
    commands
}
