//! Documents in the form that the page's scripts show.

use serde_json::{Value, json};

use crate::render::{Block, Document, Span, Style, Table, printable};

pub fn blocks(document: &Document) -> Value {
    document.blocks.iter().map(block).collect()
}

pub fn lines(lines: &[Vec<Span>]) -> Value {
    lines.iter().map(|spans| line(spans)).collect()
}

pub fn line(spans: &[Span]) -> Value {
    spans.iter().map(span).collect()
}

fn block(block: &Block) -> Value {
    match block {
        Block::Lines(content) => json!({"lines": lines(content)}),
        Block::Table(content) => table(content),
        Block::Warnings(warnings) => {
            let texts: Value = warnings.iter().map(|text| printable(text)).collect();
            json!({"warnings": texts})
        }
        Block::Folded { content, .. } => json!({"blocks": blocks(content)}),
    }
}

fn table(table: &Table) -> Value {
    let used = table.used_columns();
    let columns: Value = used
        .iter()
        .map(|&position| &table.columns[position])
        .map(|column| json!([column.title, column.is_number]))
        .collect();
    let mut rows = Vec::new();
    for row in &table.rows {
        let cells: Value = used.iter().map(|&position| span(&row[position])).collect();
        rows.push(cells);
    }
    json!({"columns": columns, "rows": rows})
}

fn span(span: &Span) -> Value {
    json!([css_class(span.style), printable(&span.text)])
}

fn css_class(style: Style) -> &'static str {
    match style {
        Style::Plain => "plain",
        Style::Strong => "strong",
        Style::Faint => "faint",
        Style::Good => "good",
        Style::Bad => "bad",
        Style::Name => "name",
        Style::Path => "path",
        Style::Code => "code",
    }
}
