//! Failed allocations, and the use of the stack in memory.

use crate::analysis::incidents::{FailedAllocations, Left, StackUse, USUAL_STACK_BYTES};
use crate::profile::attribution::Place;
use crate::render::places::{function_and_source, mention};
use crate::render::{Column, Document, Span, Style, Table, source, units};

/// The most frames that are shown of a stack, and the most calls that have left something.
const MOST_ROWS: usize = 8;

/// One line, for a run that has gone on.
pub fn failures_line(failed: &FailedAllocations) -> Vec<Span> {
    let size = units::size(failed.last_bytes);
    let text = match failed.count {
        1 => format!("1, of {size}"),
        count => format!("{}, the last of {size}", units::number(count)),
    };
    let mut spans = vec![Style::Bad.of("Failed allocations: "), text.into()];
    if let Some(&site) = failed.last_path.first() {
        spans.push(" in ".into());
        spans.extend(mention(site));
    }
    spans
}

/// With the stack of the last, for a run that may have ended because of it.
pub fn failures(failed: &FailedAllocations) -> Document {
    let mut document = Document::default();
    document.add_line(failures_line(failed));
    if failed.last_path.len() > 1 {
        document.add_table(path_table("asked for in", &failed.last_path));
    }
    document
}

pub fn stack_use(stack_use: &StackUse) -> Document {
    let stack = stack_use.stack;
    let of_size = match stack.size {
        Some(size) if stack.size_is_bound => {
            format!(
                "; its size is not known, but is under {}",
                units::size(size)
            )
        }
        Some(size) => {
            let share = units::percent(stack.deepest as f64 / size as f64);
            format!(", {share} of {}", units::size(size))
        }
        None => String::new(),
    };
    let mut line = vec![
        "Stack: ".into(),
        Style::Strong.of(units::size(stack.deepest)),
        format!(" at its deepest{of_size}").into(),
    ];
    if stack.size.is_some_and(|size| stack.deepest > size) {
        line.push(Style::Bad.of(", so it has overflowed"));
    } else if stack_use.may_have_overflowed() {
        line.push(Style::Bad.of(format!(
            ". Unless you have linked with more than the usual {}, it has overflowed into static data",
            units::size(USUAL_STACK_BYTES)
        )));
    }
    let mut document = Document::default();
    document.add_line(line);
    document.add_table(path_table("deepest in", &stack_use.deepest_path));
    if stack.left() > 0 {
        document.add_line([
            Style::Bad.of("Left on the stack: "),
            units::size(stack.left()).into(),
            ", by calls that did not put its pointer back".into(),
        ]);
        document.add_table(left_table(&stack_use.left));
    }
    document
}

/// `path` is innermost first. Both its ends are kept.
fn path_table(title: &str, path: &[Place]) -> Table {
    let mut table = Table::new([Column::text(title), Column::text("source")]);
    let inner_count = MOST_ROWS / 2;
    let hidden = path.len().saturating_sub(MOST_ROWS);
    for (position, &place) in path.iter().enumerate() {
        if !(inner_count..inner_count + hidden).contains(&position) {
            table.add_row(function_and_source(place));
        } else if position == inner_count {
            table.add_omitted(hidden, "frame");
        }
    }
    table
}

fn left_table(all: &[Left]) -> Table {
    let mut table = Table::new([
        Column::number("left"),
        Column::number("calls"),
        Column::text("export"),
        Column::text("called at"),
    ]);
    for left in all.iter().take(MOST_ROWS) {
        table.add_row([
            units::size(left.bytes).into(),
            units::number(left.calls).into(),
            match left.export {
                Some(export) => Style::Name.of(export),
                None => "[one that threw or trapped]".into(),
            },
            left.caller.map(source).unwrap_or_default(),
        ]);
    }
    if all.len() > MOST_ROWS {
        table.add_omitted(all.len() - MOST_ROWS, "call");
    }
    table
}
