//! Writes a document as GitHub-flavoured Markdown.

use super::document::{Block, Document, Span, Style, Table, printable};
use super::names;

/// A longer name loses its type arguments, and then its end.
const LONGEST_NAME: usize = 100;
const LONGEST_TEXT: usize = 400;

pub fn write(document: &Document) -> String {
    let blocks = document.blocks.iter().map(|block| match block {
        Block::Lines(lines) => {
            lines
                .iter()
                .map(|line| write_spans(line))
                .collect::<Vec<_>>()
                .join("  \n")
                + "\n"
        }
        Block::Table(table) => write_table(table),
        Block::Folded(title, inner) => format!(
            "<details><summary>{title}</summary>\n\n{}\n</details>\n",
            write(inner)
        ),
        Block::Warnings(warnings) => warnings
            .iter()
            .map(|warning| format!("> **Warning:** {}\n", write_span(&warning.into())))
            .collect::<Vec<_>>()
            .join(">\n"),
    });
    blocks.collect::<Vec<_>>().join("\n")
}

fn write_spans(spans: &[Span]) -> String {
    spans
        .iter()
        .map(write_span)
        .collect::<String>()
        .trim_start()
        .to_owned()
}

fn write_span(span: &Span) -> String {
    let text = printable(&span.text);
    let is_long = text.chars().count() > LONGEST_NAME;
    let text = match span.style {
        Style::Name if is_long => names::without_arguments(&text),
        Style::Path if is_long => names::path_tail(&text, 3).to_owned(),
        _ => text.into_owned(),
    };
    let text = match text.char_indices().nth(LONGEST_TEXT) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text,
    };
    let content = text.trim();
    if content.is_empty() {
        return text;
    }
    let marked = match span.style {
        Style::Plain | Style::Faint => escape(content),
        Style::Strong | Style::Good | Style::Bad => format!("**{}**", escape(content)),
        Style::Name | Style::Path | Style::Code => code(content),
    };
    text.replacen(content, &marked, 1)
}

fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        match character {
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '&' => escaped.push_str("&amp;"),
            // A joiner keeps GitHub from mentioning a user or linking an issue.
            '@' | '#' => escaped.extend(['\\', character, '\u{2060}']),
            '\\' | '`' | '*' | '_' | '[' | ']' | '~' | '$' => escaped.extend(['\\', character]),
            _ => escaped.push(character),
        }
    }
    escaped
}

/// The fence is longer than any run of backticks inside.
fn code(text: &str) -> String {
    match text
        .split(|character| character != '`')
        .map(str::len)
        .max()
        .unwrap_or(0)
    {
        0 => format!("`{text}`"),
        longest => format!("{fence} {text} {fence}", fence = "`".repeat(longest + 1)),
    }
}

fn write_table(table: &Table) -> String {
    let used = table.used_columns();
    let row = |cell: &dyn Fn(usize) -> String| {
        let cells: Vec<_> = used
            .iter()
            .map(|&column| cell(column).trim().replace('|', "\\|"))
            .collect();
        format!("| {} |\n", cells.join(" | "))
    };
    let mut text = row(&|column| write_span(&(&table.columns[column].title).into()));
    text += &row(&|column| {
        if table.columns[column].is_number {
            "--:"
        } else {
            ":--"
        }
        .to_owned()
    });
    text.extend(
        table
            .rows
            .iter()
            .map(|cells| row(&|column| write_span(&cells[column]))),
    );
    text
}
