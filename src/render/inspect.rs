//! What was recognised in a module.

use super::document::{Column, Document, Span, Style, Table};
use super::run;
use crate::inspect::{AllocatorFunction, Inspection};

/// Lists show at most `top` entries.
pub fn document(inspection: &Inspection, top: usize) -> Document {
    let fact =
        |label: &str, text: &str| vec![Style::Strong.of(format!("{label}: ")), Span::from(text)];
    let list = |label: &str, names: &[&str]| {
        let shown = super::units::listed(names, top);
        fact(label, if names.is_empty() { "none" } else { &shown })
    };
    let owned = |label: &str, names: &[String]| {
        list(label, &names.iter().map(String::as_str).collect::<Vec<_>>())
    };
    let measured = match inspection.sees_frees {
        true => "allocated, live, peak and temporary",
        false if inspection.problems.is_empty() => "allocated only",
        false => "nothing",
    };
    let mut document = Document::default();
    document.lines([
        fact(
            if inspection.is_component {
                "Component"
            } else {
                "Module"
            },
            &inspection.module,
        ),
        fact("Toolchain", inspection.toolchain.unwrap_or("not known")),
        owned("Made with", &inspection.producers),
        list("Debug information", &inspection.debug_information),
        owned("Entry points", &inspection.entry_points),
        owned("Missing imports", &inspection.missing_imports),
        fact("Measured", measured),
    ]);
    if !inspection.allocator.is_empty() {
        document.line([format!(
            "Allocator functions, found by {}:",
            inspection.allocator_found_by
        )
        .into()]);
    }
    let row = |function: &AllocatorFunction| {
        vec![
            function.index.to_string().into(),
            function.role.into(),
            Style::Name.of(function.name.as_deref().unwrap_or_default()),
        ]
    };
    let columns = vec![
        Column::number("index"),
        Column::text("role"),
        Column::text("name"),
    ];
    document.table(Table {
        columns,
        rows: inspection.allocator.iter().map(row).collect(),
    });
    document.lines(
        inspection
            .problems
            .iter()
            .map(|problem| vec![Style::Bad.of("Problem: "), problem.into()]),
    );
    run::notes(&mut document, inspection.notes.iter().map(String::as_str));
    document.lines(
        inspection
            .advice
            .iter()
            .map(|advice| fact("Advice", advice)),
    );
    document
}
