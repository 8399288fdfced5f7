//! Answers in; text, Markdown or JSON out.
//!
//! A view builds one [`Document`], which is then written for a terminal or as Markdown. Those two writers
//! do all the escaping, so a view cannot let a module's text become a command or markup.

pub mod check;
pub mod diff;
pub mod document;
pub mod export;
pub mod inspect;
pub mod json;
pub mod leaks;
pub mod markdown;
mod names;
pub mod page;
pub mod run;
pub mod scale;
pub mod summary;
pub mod terminal;
pub mod trace;
pub mod units;

pub use document::{Document, printable};
