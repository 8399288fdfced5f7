//! Printing. A closed pipe is no error, and colour follows the stream and `NO_COLOR`.

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use anstyle::AnsiColor;
use anyhow::{Context, Result, ensure};
use terminal_size::terminal_size_of;

use crate::files::Destination;
use crate::profile::Profile;
use crate::render::terminal::{self, Page};
use crate::render::{Document, printable};

static DESTINATIONS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

const NARROWEST: usize = 20;

fn labelled(label: &str, colour: AnsiColor, message: &str) {
    let look = colour.on_default().bold();
    _ = writeln!(
        anstream::stderr(),
        "{look}{label}:{look:#} {}",
        printable(message)
    );
}

pub fn error(error: &anyhow::Error) {
    labelled("error", AnsiColor::Red, &format!("{error:#}"));
}

pub fn warning(message: &str) {
    labelled("warning", AnsiColor::Yellow, message);
}

pub fn note(message: &str) {
    labelled("note", AnsiColor::Cyan, message);
}

fn width(terminal: Option<(terminal_size::Width, terminal_size::Height)>) -> Option<usize> {
    let chosen = std::env::var("COLUMNS")
        .ok()
        .and_then(|columns| columns.parse().ok());
    chosen
        .or(terminal.map(|(width, _)| width.0.into()))
        .map(|width: usize| width.max(NARROWEST))
}

/// Speaks on standard error, beside a guest that owns standard output.
pub fn aside(document: &Document) {
    let page = Page {
        width: width(terminal_size_of(io::stderr())),
        shows_warnings: false,
    };
    _ = write!(anstream::stderr(), "\n{}", terminal::write(document, page));
    document.warning_texts().for_each(|text| warning(text));
}

/// Says why a profile's figures may be less than the whole, beside output that has no place for it.
pub fn reservations(profile: &Profile) {
    let Some(run) = &profile.run else { return };
    if run.is_cut_short() || run.ending().exit_status() != 0 {
        warning(&format!("the guest {}", run.outcome()));
    }
    run.doubts.iter().for_each(|doubt| warning(doubt));
}

pub fn plain_aside(text: &str) {
    _ = io::stderr().write_all(text.as_bytes());
}

/// A report that is kept carries its warnings. On a terminal, standard error has just shown them.
pub fn report_as_text(document: &Document, to_stdout: bool) -> String {
    let width = width(terminal_size_of(io::stdout())).filter(|_| to_stdout);
    terminal::write(
        document,
        Page {
            width,
            shows_warnings: !(to_stdout && io::stdout().is_terminal()),
        },
    )
}

pub fn report(text: &str, destination: Option<&Destination>) -> Result<()> {
    if let Some(destination) = destination {
        return destination.write(|file| {
            anstream::adapter::strip_str(text).try_for_each(|part| file.write_all(part.as_bytes()))
        });
    }
    let mut stdout = anstream::stdout().lock();
    match stdout
        .write_all(text.as_bytes())
        .and_then(|()| stdout.flush())
    {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.context("standard output cannot be written"),
    }
}

/// Checks that `path` can be written, and that doing so would not destroy an input or another output.
pub fn destination(path: &Path, inputs: &[&PathBuf]) -> Result<Destination> {
    let destination = Destination::new(path)?;
    let is_input = inputs.iter().any(|input| destination.is_same_file(input));
    ensure!(
        !is_input,
        "{}: writing here would replace the input; choose another name",
        path.display()
    );
    let (mut taken, place) = (
        DESTINATIONS.lock().unwrap_or_else(PoisonError::into_inner),
        std::path::absolute(path)?,
    );
    ensure!(
        destination.is_stream() || !taken.contains(&place),
        "{}: two outputs would be written here; give each its own name",
        path.display()
    );
    taken.push(place);
    Ok(destination)
}

/// `chosen`, or a file in the current folder that is named after the input.
pub fn chosen_or_named_after(chosen: Option<&PathBuf>, input: &Path, extension: &str) -> PathBuf {
    let name = input.file_name().unwrap_or_default().to_string_lossy();
    let stem = name
        .strip_suffix(".pb.gz")
        .map_or(Path::new(input.file_stem().unwrap_or_default()), Path::new);
    chosen
        .cloned()
        .unwrap_or_else(|| stem.with_added_extension(extension))
}

/// A path as it is typed in a shell.
pub fn quoted(path: &Path) -> String {
    let text = path.to_string_lossy();
    let text = if text.starts_with('-') {
        format!("./{text}")
    } else {
        text.into_owned()
    };
    shlex::try_quote(&text).map_or_else(|_| text.clone(), Into::into)
}
