//! What a table calls its rows.

use super::Style;
use crate::analysis::Grouping;

pub fn row_noun(grouping: Grouping) -> &'static str {
    match grouping {
        Grouping::Line => "site",
        Grouping::Function => "function",
        Grouping::Stack => "stack",
        Grouping::Caller => "caller",
        Grouping::Type => "type",
        Grouping::Package => "package",
        Grouping::Test => "test",
        Grouping::Phase => "phase",
        Grouping::Module => "module",
        Grouping::Instance => "instance",
        Grouping::Thread => "thread",
    }
}

/// The title and the style of the column that names each row. Only a function's name may be shortened.
pub fn name_column(grouping: Grouping) -> (&'static str, Style) {
    if grouping.has_names_as_rows() {
        (row_noun(grouping), Style::Code)
    } else {
        ("function", Style::Name)
    }
}
