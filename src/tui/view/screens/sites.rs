//! The first screen: the ranking, and the remarks on it.

use super::MOST_ROWS;
use crate::analysis::incidents::{FailedAllocations, StackUse};
use crate::analysis::remarks::Remarks;
use crate::analysis::summary::Summary;
use crate::profile::Profile;
use crate::render::{self, Style};
use crate::tui::view::Top;
use crate::tui::view::history::Screen;
use crate::tui::view::rows::RowWriter;

pub fn write(top: &Top, profile: &Profile, out: &mut RowWriter) {
    let settings = top.settings.sorted_by(top.sort_word(profile));
    let Ok(mut summary) = Summary::new(profile, &settings) else {
        return;
    };
    // The remarks are on all rows, and not only on those that a search finds.
    let remarks = Remarks::new(&summary, summary.rows.len());
    let search = &top.history.current().search;
    if !search.is_empty() {
        keep_found_rows(&mut summary, search);
    }

    let shown = summary.rows_to_show(MOST_ROWS);
    let table = render::summary::ranking_table(&summary, shown);
    out.add_linked_table(&table, links(&summary, shown));
    if shown == 0 {
        let reason = if search.is_empty() {
            "No site has this figure."
        } else {
            "Nothing is found."
        };
        out.add_line(vec![Style::Faint.of(reason)]);
    }
    if let Some(failed) = FailedAllocations::new(&summary.attribution) {
        out.add_document(render::summary::failures(&failed));
    }
    if let Some(stack) = StackUse::new(&summary.attribution) {
        out.add_document(render::summary::stack_use(&stack));
    }
    if let Some(run) = &profile.run {
        out.add_table(&render::run::trap_stack(run));
    }
    out.add_document(render::summary::remarks(&remarks));
}

/// A search looks in the function and in the file, in any case.
fn keep_found_rows(summary: &mut Summary, search: &str) {
    let search = search.to_lowercase();
    let is_found = |text: &str| text.to_lowercase().contains(&search);
    summary
        .rows
        .retain(|row| is_found(row.site.function) || is_found(row.site.file));
}

/// One for each row of the table, where callers have rows of their own.
fn links(summary: &Summary, shown: usize) -> Vec<Option<Screen>> {
    if summary.grouping().has_names_as_rows() {
        return Vec::new();
    }
    let mut links = Vec::new();
    for row in &summary.rows[..shown] {
        links.push(Some(Screen::of_function(row.site)));
        for &caller in &row.callers {
            links.push(Some(Screen::of_function(caller)));
        }
    }
    links
}
