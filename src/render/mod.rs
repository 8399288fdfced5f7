//! Answers in; text, Markdown, JSON or a file for another viewer out.
//!
//! Nothing here walks a profile's samples or judges a figure. Each view is handed an answer from
//! `analysis`, and only chooses its words and its layout.
//!
//! To add a view, give its answer a module here with two functions. `document` builds a
//! [`Document`] out of lines and [`Table`]s, and `json` builds a JSON value. A command passes both
//! to its report writer, which takes the one that `--format` asks for. A view of a profile starts
//! from [`run::ending_of`] and adds the profile's doubts as warnings, so that the figures of a run
//! that trapped or is incomplete never look clean. `leaks/mod.rs` shows both.
//!
//! A document is then written by `terminal` or `markdown`, or put into the page. Those writers do
//! the escaping, so a view cannot let a module's text become a command or markup. The page's data
//! and the exports are no documents, and each escapes for its own format.

// The views.
pub mod check;
pub mod diff;
pub mod export;
pub mod inspect;
pub mod leaks;
pub mod page;
pub mod run;
pub mod scale;
pub mod source_notes;
pub mod summary;
pub mod trace;

// What views are made of.
mod document;
mod names;
mod places;
mod span;
mod table;
pub mod units;

// The writers.
mod escape;
mod grouping;
mod holding;
pub mod json;
pub mod markdown;
pub mod terminal;

pub use document::{Block, Document};
pub use escape::printable;
pub use places::source;
pub use span::{Span, Style};
pub use table::{Column, Table};
