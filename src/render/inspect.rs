//! What was recognised in a module.

use super::{Column, Document, Span, Style, Table, units};
use crate::inspect::Inspection;

/// Lists show at most `top` entries.
pub fn document(inspection: &Inspection, top: usize) -> Document {
    let mut document = Document::default();
    let kind = if inspection.is_component {
        "Component"
    } else {
        "Module"
    };
    let mut lines = vec![fact(kind, &inspection.module)];
    lines.extend(facts_of_build(inspection, top));
    lines.extend([
        list("Entry points", &inspection.entry_points, top),
        list("Missing imports", &inspection.missing_imports, top),
        measured(inspection),
    ]);
    document.add_lines(lines);
    add_findings(&mut document, inspection);
    for other in &inspection.other_modules {
        let mut lines = facts_of_build(other, top);
        lines.push(measured(other));
        document.add_lines(lines);
        add_findings(&mut document, other);
    }
    document
}

fn add_findings(document: &mut Document, inspection: &Inspection) {
    if !inspection.allocator.is_empty() {
        let method = inspection.allocator_found_by;
        document.add_line([format!("Allocator functions, found by {method}:").into()]);
        document.add_table(allocator_table(inspection));
    }
    let problems = inspection.problems.iter();
    document.add_lines(problems.map(|problem| vec![Style::Bad.of("Problem: "), problem.into()]));
    document.add_notes(&inspection.notes);
    let advice = inspection.advice.iter();
    document.add_lines(advice.map(|advice| fact("Advice", advice)));
}

fn facts_of_build(inspection: &Inspection, top: usize) -> Vec<Vec<Span>> {
    let name = inspection.core_module.as_deref();
    let mut lines = Vec::from_iter(name.map(|name| fact("Core module", name)));
    lines.extend([
        fact("Toolchain", inspection.toolchain.unwrap_or("not known")),
        list("Made with", &inspection.producers, top),
        list("Debug information", &inspection.debug_information, top),
    ]);
    lines
}

fn measured(inspection: &Inspection) -> Vec<Span> {
    let measured = if inspection.sees_frees {
        "allocated, live, peak and temporary"
    } else if inspection.follows_collector {
        "allocated and live, with the peak as of garbage collections"
    } else if inspection.problems.is_empty() {
        "allocated only"
    } else {
        "nothing"
    };
    fact("Measured", measured)
}

fn fact(label: &str, text: &str) -> Vec<Span> {
    vec![Style::Strong.of(format!("{label}: ")), text.into()]
}

fn list(label: &str, names: &[impl AsRef<str>], top: usize) -> Vec<Span> {
    if names.is_empty() {
        return fact(label, "none");
    }
    let names: Vec<_> = names.iter().map(AsRef::as_ref).collect();
    fact(label, &units::listed(&names, top))
}

fn allocator_table(inspection: &Inspection) -> Table {
    let mut table = Table::new([
        Column::number("index"),
        Column::text("role"),
        Column::text("name"),
    ]);
    for function in &inspection.allocator {
        table.add_row([
            function.index.to_string().into(),
            function.role.into(),
            Style::Name.of(function.name.as_deref().unwrap_or_default()),
        ]);
    }
    table
}
