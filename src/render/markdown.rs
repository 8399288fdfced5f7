//! Writes a document as GitHub-flavoured Markdown.

use super::{Block, Column, Document, Span, Style, Table, names, printable};

/// A name of more characters loses its type arguments, and such a path its first folders.
const LONGEST_NAME: usize = 100;
/// How many parts of a long path are kept.
const PATH_PARTS: usize = 3;
/// Any text of more characters loses its end.
const LONGEST_TEXT: usize = 400;
/// Has no width. After `@` or `#`, it keeps GitHub from mentioning a user or making a link.
const WORD_JOINER: char = '\u{2060}';

pub fn write(document: &Document) -> String {
    let blocks: Vec<_> = document.blocks.iter().map(write_block).collect();
    blocks.join("\n")
}

fn write_block(block: &Block) -> String {
    match block {
        Block::Lines(lines) => {
            let lines: Vec<_> = lines.iter().map(|line| write_line(line)).collect();
            // Two spaces at its end break a line without ending the paragraph.
            lines.join("  \n") + "\n"
        }
        Block::Table(table) => write_table(table),
        Block::Warnings(warnings) => {
            let quotes: Vec<_> = warnings
                .iter()
                .map(|warning| format!("> **Warning:** {}\n", write_span(&warning.into())))
                .collect();
            quotes.join(">\n")
        }
        Block::Folded { title, content } => format!(
            "<details><summary>{title}</summary>\n\n{}\n</details>\n",
            write(content)
        ),
    }
}

fn write_line(spans: &[Span]) -> String {
    let line: String = spans.iter().map(write_span).collect();
    // An indented line would be taken for code.
    line.trim_start().to_owned()
}

fn write_span(span: &Span) -> String {
    let text = shorten(&printable(&span.text), span.style);
    // Markup must touch its text, so the spaces around it stay outside.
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

fn shorten(text: &str, style: Style) -> String {
    let is_long = text.chars().count() > LONGEST_NAME;
    let text = match style {
        Style::Name if is_long => names::without_arguments(text),
        Style::Path if is_long => names::path_tail(text, PATH_PARTS).to_owned(),
        _ => text.to_owned(),
    };
    match text.char_indices().nth(LONGEST_TEXT) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text,
    }
}

fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        match character {
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '&' => escaped.push_str("&amp;"),
            '@' | '#' => escaped.extend(['\\', character, WORD_JOINER]),
            '\\' | '`' | '*' | '_' | '[' | ']' | '~' | '$' => escaped.extend(['\\', character]),
            _ => escaped.push(character),
        }
    }
    escaped
}

/// A code span, whose fence is longer than any run of backticks inside.
fn code(text: &str) -> String {
    let backtick_runs = text.split(|character| character != '`');
    let longest_run = backtick_runs.map(str::len).max().unwrap_or(0);
    if longest_run == 0 {
        return format!("`{text}`");
    }
    let fence = "`".repeat(longest_run + 1);
    format!("{fence} {text} {fence}")
}

fn write_table(table: &Table) -> String {
    let used = table.used_columns();
    let columns = || used.iter().map(|&position| &table.columns[position]);
    let mut text = write_row(columns().map(|column| write_span(&column.title.as_str().into())));
    text += &write_row(columns().map(alignment));
    for row in &table.rows {
        text += &write_row(used.iter().map(|&position| write_span(&row[position])));
    }
    text
}

fn alignment(column: &Column) -> String {
    let rule = if column.is_number { "--:" } else { ":--" };
    rule.to_owned()
}

fn write_row(cells: impl Iterator<Item = String>) -> String {
    let cells: Vec<_> = cells.map(|cell| cell.trim().replace('|', "\\|")).collect();
    format!("| {} |\n", cells.join(" | "))
}
