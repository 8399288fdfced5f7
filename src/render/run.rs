//! How a run ended, and what there is to remark on it.

use super::document::{Column, Document, Span, Style, Table, source};
use super::units;
use crate::profile::attribution::Place;
use crate::profile::{Profile, Run, TrapFrame};

const TRAP_ROWS: usize = 40;

pub fn trap_place(frame: &TrapFrame) -> Place<'_> {
    Place {
        function: &frame.function,
        file: &frame.file,
        line: frame.line,
    }
}

pub fn outcome(name: &str, run: &Run) -> Vec<Span> {
    let went_well = !run.is_cut_short() && run.ending().exit_status() == 0;
    let style = if went_well { Style::Plain } else { Style::Bad };
    vec![
        Style::Strong.of(name),
        style.of(format!(" {}", run.outcome())),
    ]
}

/// The outcome, and the stack if that was a trap.
pub fn ending(name: &str, run: &Run) -> Document {
    let mut document = Document::default();
    document.line(outcome(name, run));
    let stack = run.ending().stack;
    let mut repeats = stack.chunk_by(PartialEq::eq);
    let row = |frames: &[TrapFrame]| {
        let times = if frames.len() > 1 {
            format!("{} times", frames.len())
        } else {
            String::new()
        };
        vec![
            Style::Name.of(&frames[0].function),
            source(trap_place(&frames[0])),
            Style::Faint.of(times),
        ]
    };
    let mut rows: Vec<_> = repeats.by_ref().take(TRAP_ROWS).map(row).collect();
    let left: usize = repeats.map(<[_]>::len).sum();
    if left > 0 {
        rows.push(vec![
            Style::Faint.of(units::counted(left as i64, "more frame")),
            Span::default(),
            Span::default(),
        ]);
    }
    let columns = vec![
        Column::text("stack, innermost first"),
        Column::text("source"),
        Column::text(""),
    ];
    document.table(Table { columns, rows });
    document
}

/// Empty for another producer's profile.
pub fn ending_of(profile: &Profile) -> Document {
    profile
        .run
        .as_ref()
        .map(|run| ending(&profile.program.name, run))
        .unwrap_or_default()
}

pub fn notes<'a>(document: &mut Document, notes: impl Iterator<Item = &'a str>) {
    document.lines(notes.map(|note| vec![Style::Faint.of("Note: "), note.into()]));
}

/// Closes the summary that follows a run.
pub fn next_step(document: &mut Document, saved_as: &str, command: &str) {
    document.lines([
        vec!["Wrote ".into(), Style::Code.of(saved_as)],
        vec!["Next: ".into(), Style::Code.of(command)],
    ]);
}

pub fn returned(document: &mut Document, values: &[String]) {
    if !values.is_empty() {
        document.line([format!("Returned: {}", values.join(", ")).into()]);
    }
}
