//! Writes a document as text, with colours that the output stream strips where they are unwelcome.

mod layout;

use anstyle::{AnsiColor, Style as Look};

pub use layout::lay_out;

use super::{Block, Document, Span, Style, Table, printable};

#[derive(Clone, Copy)]
pub struct Options {
    /// The columns that the text must fit. Absent for a file or a pipe.
    pub width: Option<usize>,
    /// False where standard error shows the warnings beside the text.
    pub shows_warnings: bool,
}

pub fn write(document: &Document, options: Options) -> String {
    let blocks: Vec<_> = document
        .blocks
        .iter()
        .filter(|block| options.shows_warnings || !matches!(block, Block::Warnings(_)))
        .map(|block| write_block(block, options))
        .collect();
    blocks.join("\n")
}

/// The line on which a terminal shows a warning.
pub fn warning_line(warning: &str) -> Vec<Span> {
    vec![Style::Bad.of("Warning: "), warning.into()]
}

fn write_block(block: &Block, options: Options) -> String {
    let width = options.width;
    match block {
        Block::Lines(lines) => lines.iter().map(|line| write_line(line, width)).collect(),
        Block::Table(table) => write_table(table, width),
        // A warning may end with a command, which a line break would spoil for pasting.
        Block::Warnings(warnings) => warnings
            .iter()
            .map(|warning| write_line(&warning_line(warning), None))
            .collect(),
        Block::Folded { content, .. } => write(content, options),
    }
}

fn write_line(spans: &[Span], width: Option<usize>) -> String {
    let line: String = spans
        .iter()
        .map(|span| paint(&printable(&span.text), span.style))
        .collect();
    let Some(width) = width else {
        return line + "\n";
    };
    let wrapping = textwrap::Options::new(width)
        .subsequent_indent("  ")
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::fill(&line, wrapping) + "\n"
}

fn write_table(table: &Table, width: Option<usize>) -> String {
    let mut text = String::new();
    for row in lay_out(table, width) {
        let line: String = row
            .iter()
            .filter(|span| !span.text.is_empty())
            .map(|span| paint(&span.text, span.style))
            .collect();
        text += line.trim_end();
        text.push('\n');
    }
    text
}

fn paint(text: &str, style: Style) -> String {
    let look = match style {
        Style::Plain | Style::Name => return text.to_owned(),
        Style::Strong => Look::new().bold(),
        Style::Faint => Look::new().dimmed(),
        Style::Good => AnsiColor::Green.on_default().bold(),
        Style::Bad => AnsiColor::Red.on_default().bold(),
        Style::Path | Style::Code => AnsiColor::Cyan.on_default(),
    };
    format!("{look}{text}{look:#}")
}
