//! Printing. A closed pipe is no error, and colour follows the stream and `NO_COLOR`.

use std::fmt::Display;
use std::io::{self, BufWriter, IsTerminal, Write};

use anstyle::AnsiColor;
use anyhow::{Context, Result};
use terminal_size::{Height, Width, terminal_size_of};

use crate::diagnostic::Diagnostic;
use crate::files::Destination;
use crate::profile::Profile;
use crate::render::{Document, printable, terminal};

/// Text is never fitted to fewer columns than this.
const NARROWEST: usize = 20;

pub fn error(error: &anyhow::Error) {
    labelled("error", AnsiColor::Red, &format!("{error:#}"));
}

pub fn warning(message: impl Display) {
    labelled("warning", AnsiColor::Yellow, &message.to_string());
}

pub fn warnings(messages: impl IntoIterator<Item: Display>) {
    for message in messages {
        warning(message);
    }
}

pub fn note(message: impl Display) {
    labelled("note", AnsiColor::Cyan, &message.to_string());
}

/// Prints a line such as "error: ..." on standard error.
fn labelled(label: &str, colour: AnsiColor, message: &str) {
    let look = colour.on_default().bold();
    let message = printable(message);
    _ = writeln!(anstream::stderr(), "{look}{label}:{look:#} {message}");
}

/// Says why a profile's figures may be less than the whole, beside output with no place for that.
pub fn warn_about_run(profile: &Profile) {
    let Some(run) = &profile.run else {
        return;
    };
    if !run.went_well() {
        let outcome = run.outcome();
        warning(Diagnostic::GuestEndedBadly { outcome });
    }
    warnings(run.stored_doubts());
}

/// Prints a document on standard error, beside a guest that owns standard output.
pub fn aside(document: &Document) {
    let options = terminal::Options {
        width: width(terminal_size_of(io::stderr())),
        shows_warnings: false,
    };
    let text = terminal::write(document, options);
    _ = write!(anstream::stderr(), "\n{text}");
    warnings(document.warnings());
}

/// Prints text on standard error as it is.
pub fn plain_aside(text: &str) {
    _ = io::stderr().write_all(text.as_bytes());
}

/// A document as text for standard output. In a pipe it carries its warnings. A terminal has just
/// shown them on standard error.
pub fn text_for_stdout(document: &Document) -> String {
    let options = terminal::Options {
        width: width(terminal_size_of(io::stdout())),
        shows_warnings: !io::stdout().is_terminal(),
    };
    terminal::write(document, options)
}

/// A document as text for a file, which carries its warnings.
pub fn text_for_file(document: &Document) -> String {
    let options = terminal::Options {
        width: None,
        shows_warnings: true,
    };
    terminal::write(document, options)
}

/// `COLUMNS`, or else the width of the terminal if there is one.
fn width(terminal_size: Option<(Width, Height)>) -> Option<usize> {
    let variable = std::env::var("COLUMNS").unwrap_or_default();
    let columns = match (variable.parse::<usize>(), terminal_size) {
        (Ok(chosen), _) => chosen,
        (Err(_), Some((Width(columns), _))) => columns.into(),
        (Err(_), None) => return None,
    };
    Some(columns.max(NARROWEST))
}

/// Prints text on standard output.
pub fn print(text: &str) -> Result<()> {
    let mut stdout = anstream::stdout().lock();
    let written = stdout.write_all(text.as_bytes());
    unless_pipe_is_closed(written.and_then(|()| stdout.flush()))
}

/// Has `content` write to a file, or to standard output if there is none. It is for output that has
/// no colours, and may be too large to hold.
pub fn stream(
    destination: Option<&Destination>,
    content: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<()> {
    if let Some(destination) = destination {
        return destination.write(content);
    }
    let mut stdout = BufWriter::new(io::stdout().lock());
    unless_pipe_is_closed(content(&mut stdout).and_then(|()| stdout.flush()))
}

fn unless_pipe_is_closed(written: io::Result<()>) -> Result<()> {
    match written {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result.context("standard output cannot be written"),
    }
}

/// Writes text to a file without its colours, or prints it if there is no file.
pub fn save_or_print(text: &str, destination: Option<&Destination>) -> Result<()> {
    let Some(destination) = destination else {
        return print(text);
    };
    destination.write(|file| {
        for part in anstream::adapter::strip_str(text) {
            file.write_all(part.as_bytes())?;
        }
        Ok(())
    })
}
