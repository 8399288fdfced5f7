//! What stands below the rows: the search that is being typed, a message, or the main keys.

use super::{Activity, Top};
use crate::render::{Span, Style, printable};

/// A key, and a word for what it does.
type Hint = (&'static str, &'static str);

const FIRST_HINTS: [Hint; 2] = [("q", "quit"), ("?", "help")];
const LAST_HINTS: [Hint; 6] = [
    ("s", "sort"),
    ("/", "search"),
    ("Enter", "open"),
    ("←→", "history"),
    ("h", "holders"),
    ("o", "output"),
];
const BETWEEN_HINTS: &str = "  ";

/// Only a message takes more than one line.
pub fn lines(top: &Top, width: usize, most_lines: usize) -> Vec<Vec<Span>> {
    if top.is_typing {
        let search = &top.history.current().search;
        return vec![vec![Style::Code.of("/"), format!("{search}▏").into()]];
    }
    let Some(message) = &top.message else {
        return vec![key_hints(top, width)];
    };
    textwrap::wrap(&printable(&message.text), width)
        .into_iter()
        .take(most_lines)
        .map(|part| vec![message.style.of(part)])
        .collect()
}

/// As many as fit.
fn key_hints(top: &Top, width: usize) -> Vec<Span> {
    let for_the_guest: &[Hint] = match top.activity {
        Activity::Running if !top.can_pause_guest => &[("x", "stop")],
        Activity::Running => &[("p", "pause"), ("x", "stop")],
        Activity::Pausing | Activity::Paused => &[("p", "resume"), ("x", "stop")],
        Activity::Starting(_) | Activity::Ended => &[],
    };
    let mut spans = Vec::new();
    let mut used = 0;
    for (key, action) in [&FIRST_HINTS, for_the_guest, &LAST_HINTS].concat() {
        used += format!("{key} {action}").chars().count();
        if used > width {
            break;
        }
        spans.push(Style::Code.of(key));
        spans.push(Style::Faint.of(format!(" {action}{BETWEEN_HINTS}")));
        used += BETWEEN_HINTS.len();
    }
    spans
}
