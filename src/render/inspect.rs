//! What was recognised in a module.

use super::{Column, Document, Span, Style, Table, units};
use crate::inspect::Inspection;

/// Lists show at most `top` entries.
pub fn document(inspection: &Inspection, top: usize) -> Document {
    let mut document = Document::default();
    document.add_lines(facts(inspection, top));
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
    document
}

fn facts(inspection: &Inspection, top: usize) -> [Vec<Span>; 7] {
    let kind = if inspection.is_component {
        "Component"
    } else {
        "Module"
    };
    let measured = if inspection.sees_frees {
        "allocated, live, peak and temporary"
    } else if inspection.problems.is_empty() {
        "allocated only"
    } else {
        "nothing"
    };
    [
        fact(kind, &inspection.module),
        fact("Toolchain", inspection.toolchain.unwrap_or("not known")),
        list("Made with", &inspection.producers, top),
        list("Debug information", &inspection.debug_information, top),
        list("Entry points", &inspection.entry_points, top),
        list("Missing imports", &inspection.missing_imports, top),
        fact("Measured", measured),
    ]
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
