//! A budget's verdict, for people, for programs and as GitHub Actions annotations.

use serde_json::{Value, json};

use super::{Column, Document, Span, Style, Table, json, printable, source, units};
use crate::analysis::budget::{Allowance, Culprit, Finding, Scope, Verdict};
use crate::analysis::measure::Measure;
use crate::diagnostic::Diagnostic;

/// How many lines are listed for a limit that was passed.
const LISTED_CULPRITS: usize = 5;
/// How many of those get an annotation.
const ANNOTATED_CULPRITS: usize = 3;

/// Shows at most `top` limits, the exceeded ones first.
pub fn document(verdict: &Verdict, warnings: &[Diagnostic], top: usize) -> Document {
    let mut document = Document::default();
    document.add_line(headline(verdict));
    document.add_warnings(warnings);
    document.add_table(limits_table(verdict, top));
    for finding in verdict.failures().take(top) {
        let explanation = format!("{}{}", complaint(finding), lead_to_culprits(finding));
        document.add_line([Style::Code.of(limit_name(finding)), explanation.into()]);
        document.add_table(culprits_table(finding));
    }
    let notes: Vec<_> = verdict.findings.iter().filter_map(note).collect();
    document.add_notes(&notes);
    document
}

/// What the figure of a limit does not say.
fn note(finding: &Finding) -> Option<String> {
    let name = limit_name(finding);
    if let Some(bytes) = finding.own_maximum {
        return Some(format!(
            "{name} is only the site's share of the overall peak, and at another time it held {} \
             or more; to limit that, write max in place of peak",
            units::bytes(bytes)
        ));
    }
    let least = finding.at_least.filter(|_| finding.fails())?;
    (least <= finding.allowed).then(|| {
        format!(
            "{name} is a bound, and may be as low as {}; for the figure itself, give check the \
             module or the command in place of a profile",
            units::bytes(least)
        )
    })
}

fn headline(verdict: &Verdict) -> [Span; 2] {
    let limits = units::counted(verdict.findings.len() as i64, "limit");
    match verdict.failures().count() {
        0 if verdict.has_failed_test => [
            Style::Bad.of("A test has failed:"),
            format!(" {limits} of other tests held").into(),
        ],
        0 => [
            Style::Good.of("Within budget:"),
            format!(" {limits} held").into(),
        ],
        failures => [
            Style::Bad.of("Over budget:"),
            format!(" {failures} of {limits} exceeded").into(),
        ],
    }
}

fn limits_table(verdict: &Verdict, top: usize) -> Table {
    let mut table = Table::new([
        Column::text(""),
        Column::text("limit"),
        Column::number("actual"),
        Column::number("allowed"),
        Column::number("over by"),
    ]);
    for finding in verdict.failures().chain(verdict.successes()).take(top) {
        let mut cells = vec![
            state(finding),
            Style::Code.of(limit_name(finding)),
            actual(finding).into(),
            allowed(finding).into(),
        ];
        if finding.fails() {
            cells.push(excess(finding).into());
        }
        table.add_row(cells);
    }
    table
}

fn state(finding: &Finding) -> Span {
    if finding.fails() {
        Style::Bad.of("over")
    } else {
        "ok".into()
    }
}

/// Ends the complaint, and says what the table below it shows.
fn lead_to_culprits(finding: &Finding) -> &'static str {
    let measure = finding.limit.measure;
    if measure == Measure::Fuel {
        ". To see where the time goes, run: memprofile cpu"
    } else if measure == Measure::Stack {
        ". To see where, run: memprofile summary --stack"
    } else if finding.culprits.is_empty() {
        "."
    } else if measure == Measure::Memory {
        ". At the peak, these lines held most:"
    } else if finding.baseline.is_some() && !measure.is_of_leaks() {
        ". These functions grew most:"
    } else {
        ". Most of it comes from:"
    }
}

fn culprits_table(finding: &Finding) -> Table {
    let shown_measure = match finding.limit.measure {
        Measure::Memory => Measure::Peak,
        other => other,
    };
    let mut table = Table::new([
        Column::number(shown_measure.word()),
        Column::text("function"),
        Column::text("source"),
    ]);
    for culprit in finding.culprits.iter().take(LISTED_CULPRITS) {
        table.add_row([
            amount(finding, culprit.amount).into(),
            Style::Name.of(culprit.site.function),
            source(culprit.site),
        ]);
    }
    table
}

/// The scope's heading in a budget file.
fn scope_name(scope: &Scope) -> &'static str {
    match scope {
        Scope::Total => "total",
        Scope::Site(_) => "site",
        Scope::Test(_) => "test",
        Scope::Increase => "increase",
    }
}

/// Such as `total bytes` or `site "parse" count`.
fn limit_name(finding: &Finding) -> String {
    let scope = scope_name(&finding.limit.scope);
    let measure = finding.limit.measure.word();
    match &finding.limit.scope {
        Scope::Site(pattern) => format!("{scope} \"{pattern}\" {measure}"),
        Scope::Test(test) => format!("{scope} {} {measure}", test.name),
        Scope::Total | Scope::Increase => format!("{scope} {measure}"),
    }
}

/// A value in the limit's unit. A rise over a baseline has its sign.
fn amount(finding: &Finding, value: i64) -> String {
    let unit = finding.limit.measure.unit();
    if finding.baseline.is_some() {
        units::signed(value, unit)
    } else {
        units::amount(value, unit)
    }
}

fn actual(finding: &Finding) -> String {
    let actual = amount(finding, finding.actual);
    match finding.baseline {
        Some(before) if finding.actual != 0 => {
            format!("{actual} ({})", units::relative(finding.actual, before))
        }
        _ if finding.at_least.is_some() => format!("up to {actual}"),
        _ => actual,
    }
}

fn allowed(finding: &Finding) -> String {
    let allowed = amount(finding, finding.allowed);
    match finding.limit.allowance {
        Allowance::Percent(percent) => format!("{allowed} (+{percent}%)"),
        Allowance::Amount(_) => allowed,
    }
}

fn excess(finding: &Finding) -> String {
    units::amount(finding.excess(), finding.limit.measure.unit())
}

/// Follows the limit's name in a sentence.
fn complaint(finding: &Finding) -> String {
    format!(
        " is {}, which is {} over the limit of {}",
        actual(finding),
        excess(finding),
        allowed(finding)
    )
}

/// Lists at most `top` sites for each limit that was passed.
pub fn json(verdict: &Verdict, warnings: &[Diagnostic], top: usize) -> Value {
    let findings = verdict.findings.iter();
    let limits: Value = findings.map(|finding| finding_json(finding, top)).collect();
    json!({
        "passed": verdict.passes(),
        "limits": limits,
        "warnings": json::sentences(warnings),
    })
}

fn finding_json(finding: &Finding, top: usize) -> Value {
    let shown = if finding.fails() { top } else { 0 };
    let culprits = finding.culprits.iter().take(shown);
    json!({
        "scope": scope_name(&finding.limit.scope),
        "match": finding.limit.scope.pattern().map(|pattern| pattern.as_str()),
        "test": finding.limit.scope.test_name(),
        "metric": finding.limit.measure.word(),
        "actual": finding.actual,
        "allowed": finding.allowed,
        "baseline": finding.baseline,
        "passed": !finding.fails(),
        "note": note(finding),
        "sites": culprits.map(culprit_json).collect::<Value>(),
    })
}

fn culprit_json(culprit: &Culprit) -> Value {
    let mut site = json::place(culprit.site);
    site["amount"] = culprit.amount.into();
    site
}

/// One of a profile's source files, as the repository has it.
pub struct RepositoryFile {
    pub path: String,
    /// Whether it differs from what was profiled, so that a line's number would mislead.
    pub has_changed: bool,
}

/// Workflow commands that mark the responsible lines.
pub fn annotations(verdict: &Verdict, find: impl Fn(&str) -> RepositoryFile) -> String {
    let mut commands = String::new();
    for finding in verdict.failures() {
        let sentence = limit_name(finding) + &complaint(finding);
        let with_lines: Vec<_> = finding
            .culprits
            .iter()
            .filter(|culprit| culprit.site.line > 0)
            .take(ANNOTATED_CULPRITS)
            .collect();
        if with_lines.is_empty() {
            let message = escape_message(&sentence);
            commands += &format!("::error title=Over budget::{message}\n");
        }
        for culprit in with_lines {
            let site = culprit.site;
            let RepositoryFile { path, has_changed } = find(site.file);
            let mut place = format!("file={}", escape_property(&path));
            let share = amount(finding, culprit.amount);
            let mut message = format!("{sentence}. {} accounts for {share}.", site.function);
            if has_changed {
                message += &format!(
                    " It was at line {}, but the file has changed since.",
                    site.line
                );
            } else {
                place += &format!(",line={}", site.line);
            }
            commands += &format!(
                "::error {place},title=Over budget::{}\n",
                escape_message(&message)
            );
        }
    }
    commands
}

fn escape_message(text: &str) -> String {
    printable(text).replace('%', "%25")
}

fn escape_property(text: &str) -> String {
    escape_message(text).replace(':', "%3A").replace(',', "%2C")
}
