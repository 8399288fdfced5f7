//! Writes a view in the format and to the place that the user chose.

use anyhow::Result;
use clap::ValueEnum;
use serde::Serialize;

use super::output;
use crate::files::Destination;
use crate::render::{Document, json, markdown};

const USUAL_ROWS: usize = 20;
const COMMENT_ROWS: usize = 100;
/// A diff and a budget's verdict fit together in a GitHub comment, which takes 65,536 characters.
const COMMENT_BYTES: usize = 30_000;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    Text,
    Json,
    #[value(alias = "md")]
    Markdown,
}

/// A view is given to it as functions, which take the most rows to show.
pub struct ReportWriter {
    pub format: Format,
    /// The most rows that the user wants.
    top: Option<usize>,
    /// Absent for standard output.
    destination: Option<Destination>,
    /// Whether it writes Markdown that must fit into a comment.
    is_comment: bool,
}

impl ReportWriter {
    pub fn new(format: Format, top: Option<usize>, destination: Option<Destination>) -> Self {
        Self {
            format,
            top,
            destination,
            is_comment: false,
        }
    }

    /// Has Markdown show more rows, but keeps it short enough to post on a pull request.
    pub fn for_comment(self) -> Self {
        Self {
            is_comment: self.format == Format::Markdown,
            ..self
        }
    }

    /// Writes the chosen form of a view. In any format, its warnings also go to standard error.
    pub fn write<Json: Serialize>(
        &self,
        document: impl Fn(usize) -> Document,
        as_json: impl FnOnce(usize) -> Json,
    ) -> Result<()> {
        if self.format != Format::Json {
            return self.write_document(document);
        }
        output::warnings(document(self.document_rows()).warnings());
        self.write_json(as_json)
    }

    /// Writes a view as Markdown if that was chosen and else as text, and prints its warnings.
    pub fn write_document(&self, document: impl Fn(usize) -> Document) -> Result<()> {
        let whole = document(self.document_rows());
        output::warnings(whole.warnings());
        let text = if self.is_comment {
            self.comment(&whole, document)
        } else if self.format == Format::Markdown {
            markdown::write(&whole)
        } else if self.destination.is_some() {
            output::text_for_file(&whole)
        } else {
            output::text_for_stdout(&whole)
        };
        output::save_or_print(&text, self.destination.as_ref())
    }

    /// Writes a view as JSON. Printing its warnings is left to the caller.
    pub fn write_json<Json: Serialize>(&self, as_json: impl FnOnce(usize) -> Json) -> Result<()> {
        let view = as_json(self.top.unwrap_or(usize::MAX));
        output::stream(self.destination.as_ref(), |out| json::write(&view, out))
    }

    /// Prints text that is no part of the report, where it cannot spoil one that a program reads.
    pub fn print_beside(&self, text: &str) -> Result<()> {
        if self.format == Format::Text || self.destination.is_some() {
            return output::print(text);
        }
        output::plain_aside(text);
        Ok(())
    }

    fn document_rows(&self) -> usize {
        match self.top {
            Some(chosen) => chosen,
            None if self.is_comment => COMMENT_ROWS,
            None => USUAL_ROWS,
        }
    }

    /// Halves the rows of `whole` until its Markdown fits.
    fn comment(&self, whole: &Document, with_rows: impl Fn(usize) -> Document) -> String {
        let mut text = markdown::write(whole);
        // No more rows than bytes can fit, however many were asked for.
        let mut rows = self.document_rows().min(COMMENT_BYTES);
        while text.len() > COMMENT_BYTES && rows > 0 {
            rows /= 2;
            text = markdown::write(&with_rows(rows));
        }
        text
    }
}
