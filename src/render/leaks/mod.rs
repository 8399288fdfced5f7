//! What is left, whether it is lost, and who holds it.

mod json;
mod tables;
mod wording;

pub use json::json;
pub use tables::{holders_table, sites_table};

use super::{Document, Style, run};
use crate::analysis::leaks::LeakReport;

const STEPS_FOR_EACH_HOLDER: usize = 8;

/// How the run ended, the findings, and the run's own remarks. Tables show at most `top` entries.
pub fn document(report: &LeakReport, top: usize) -> Document {
    let mut document = run::ending_of(report.profile);
    document.append(findings(report, top));
    if let Some(run) = &report.profile.run {
        document.add_warnings(&run.stored_doubts());
        document.add_notes(&run.stored_notes());
    }
    document
}

/// All that the scan found. Tables show at most `top` entries.
fn findings(report: &LeakReport, top: usize) -> Document {
    let mut document = what_is_left(report, top);
    if !report.holders.is_empty() {
        document.add_line([
            Style::Strong.of("Who holds it."),
            " A root retains what no other root reaches.".into(),
        ]);
        document.add_table(holders_table(&report.holders, top, STEPS_FOR_EACH_HOLDER));
    }
    document.append(faults_and_notes(report, top));
    document
}

/// The findings that come before the holders.
pub fn what_is_left(report: &LeakReport, top: usize) -> Document {
    let mut document = classes(report);
    let mut diagnosis = Vec::new();
    if let Some(growth) = &report.growth {
        diagnosis.push(wording::describe_growth(growth));
    }
    diagnosis.extend(report.waste.iter().map(wording::describe_waste));
    document.add_lines(diagnosis);

    document.add_table(tables::objects_table(&report.objects.classes, top));
    document.add_table(sites_table(report, top));
    if let Some(growth) = &report.growth {
        document.add_table(tables::growth_table(growth, top));
    }
    document
}

/// The findings that come after the holders.
pub fn faults_and_notes(report: &LeakReport, top: usize) -> Document {
    let mut document = Document::default();
    document.add_table(tables::bad_frees_table(&report.bad_frees, top));
    document.add_notes(&report.notes());
    document
}

/// The totals of the four classes and of JavaScript's objects, and why they may not be trusted.
pub fn classes(report: &LeakReport) -> Document {
    let mut document = Document::default();
    let mut lines = Vec::new();
    if report.has_classes() {
        lines.extend(report.classes.iter().map(wording::describe_class));
        lines.extend(report.held_by_host().map(wording::describe_held_by_host));
    }
    lines.extend(wording::describe_objects(&report.objects));
    document.add_lines(lines);
    document.add_warnings(&report.caveats);
    document
}
