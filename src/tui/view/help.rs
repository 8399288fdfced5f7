//! The list of all keys.

use crate::render::{Column, Style, Table};

/// Each key, and what it does.
const KEYS: [(&str, &str); 14] = [
    ("↑ ↓ PgUp PgDn", "Move; so do k, j, Home and End"),
    (
        "Enter",
        "Open a function's callers, callees and source, or a root's paths",
    ),
    ("← →", "Go back and forward through the screens visited"),
    ("s S", "Sort by the next or the previous metric"),
    ("b", "One row for each line, or for each function"),
    ("t", "One row for each type, or for each package"),
    ("/", "Search; Esc clears it"),
    ("f", "Show only the next phase"),
    ("p", "Pause the guest, or resume it"),
    ("h", "Who holds what is live; this pauses the guest"),
    ("o", "The guest's output"),
    ("x", "Stop the guest and keep the results"),
    ("w", "Write the profile"),
    ("q", "Quit"),
];

pub fn keys_table() -> Table {
    let mut table = Table::new([Column::text("key"), Column::text("action")]);
    for (key, action) in KEYS {
        table.add_row([Style::Code.of(key), action.into()]);
    }
    table
}
