//! How a run ended, and what to do next.

use super::places::function_and_source;
use super::{Column, Document, Span, Style, Table, units};
use crate::profile::attribution::Place;
use crate::profile::{Profile, Run, TrapFrame};

/// The most rows that a trap's stack takes.
const TRAP_ROWS: usize = 40;

pub(super) fn trap_place(frame: &TrapFrame) -> Place<'_> {
    Place {
        function: &frame.function,
        file: &frame.file,
        line: frame.line,
    }
}

/// A line such as "app.wasm exited with status 3".
pub fn outcome(program: &str, run: &Run) -> Vec<Span> {
    let style = if run.went_well() {
        Style::Plain
    } else {
        Style::Bad
    };
    vec![
        Style::Strong.of(program),
        style.of(format!(" {}", run.outcome())),
    ]
}

/// The outcome, and the stack if that was a trap.
pub fn ending(program: &str, run: &Run) -> Document {
    let mut document = Document::default();
    document.add_line(outcome(program, run));
    document.add_table(trap_stack(run));
    if !run.failed_tests.is_empty() {
        let names = Style::Code.of(run.failed_tests.join(", "));
        document.add_line([Style::Bad.of("Failed tests: "), names]);
    }
    document
}

/// How a profile's run ended. Empty for another producer's profile.
pub fn ending_of(profile: &Profile) -> Document {
    match &profile.run {
        Some(run) => ending(&profile.program.name, run),
        None => Document::default(),
    }
}

/// Where the guest trapped, with one row for a frame that recursion repeats. Empty without a trap.
pub fn trap_stack(run: &Run) -> Table {
    let mut table = Table::new([
        Column::text("stack, innermost first"),
        Column::text("source"),
        Column::text(""),
    ]);
    let ending = run.ending();
    let stack = ending.stack_to_show();
    let mut hidden_frames = stack.len();
    for repeats in stack.chunk_by(PartialEq::eq).take(TRAP_ROWS) {
        let mut cells = Vec::from(function_and_source(trap_place(&repeats[0])));
        if repeats.len() > 1 {
            cells.push(Style::Faint.of(format!("{} times", repeats.len())));
        }
        table.add_row(cells);
        hidden_frames -= repeats.len();
    }
    if hidden_frames > 0 {
        table.add_row([Style::Faint.of(units::counted(hidden_frames as i64, "more frame"))]);
    }
    table
}

/// What the guest's entry point returned. Empty if that was nothing.
pub fn returned(values: &[String]) -> Document {
    let mut document = Document::default();
    if !values.is_empty() {
        document.add_line([format!("Returned: {}", values.join(", ")).into()]);
    }
    document
}

/// Closes the summary that follows a run.
pub fn next_step(saved_as: &str, command: &str) -> Document {
    let mut document = Document::default();
    document.add_lines([
        vec!["Wrote ".into(), Style::Code.of(saved_as)],
        vec!["Next: ".into(), Style::Code.of(command)],
    ]);
    document
}
