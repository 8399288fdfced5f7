//! The screens that say who holds what is live.

use super::MOST_ROWS;
use crate::analysis::leaks::LeakReport;
use crate::profile::Profile;
use crate::render::{Style, leaks};
use crate::tui::view::history::Screen;
use crate::tui::view::rows::RowWriter;
use crate::tui::view::{Activity, Top};

/// The roots, the sites of the live blocks, and the totals of the classes.
pub fn write_all(top: &Top, profile: &Profile, out: &mut RowWriter) {
    let Some(report) = scanned(top, profile) else {
        write_why_there_is_no_scan(top, profile, out);
        return;
    };
    let steps_for_each = 0;
    let roots = leaks::holders_table(&report.holders, MOST_ROWS, steps_for_each);
    let holders = report.holders.iter().take(MOST_ROWS);
    let root_links = holders.map(|holder| Some(Screen::Root(holder.name.to_owned())));
    out.add_linked_table(&roots, root_links.collect());

    let sites = leaks::sites_table(&report, MOST_ROWS);
    let rows = report.rows.iter().take(MOST_ROWS);
    let site_links = rows.map(|row| Some(Screen::of_function(row.site)));
    out.add_linked_table(&sites, site_links.collect());

    out.add_document(leaks::classes(&report));
}

/// The paths from the root of this name.
pub fn write_root(top: &Top, profile: &Profile, name: &str, out: &mut RowWriter) {
    let Some(report) = scanned(top, profile) else {
        write_why_there_is_no_scan(top, profile, out);
        return;
    };
    let Some(holder) = report.holders.iter().find(|holder| holder.name == name) else {
        return;
    };
    // The first row is the root itself.
    let mut links = vec![None];
    for step in holder.steps.iter().take(MOST_ROWS) {
        links.push(Some(Screen::of_function(step.site)));
    }
    let table = leaks::holders_table(std::slice::from_ref(holder), 1, MOST_ROWS);
    out.add_linked_table(&table, links);
}

fn scanned<'a>(top: &Top, profile: &'a Profile) -> Option<LeakReport<'a>> {
    profile.leaks()?;
    LeakReport::new(profile, &top.settings.rules).ok()
}

fn write_why_there_is_no_scan(top: &Top, profile: &Profile, out: &mut RowWriter) {
    let reason = if profile.has_live_figures() {
        match top.activity {
            Activity::Ended => "This profile has no scan of the memory. Record it with --leaks.",
            _ if !top.can_pause_guest => "A command's memory is scanned as it ends, with --leaks.",
            Activity::Running => "Press p to pause the guest and scan its memory.",
            _ => "Scanning the guest's memory.",
        }
    } else {
        "What is live is not known, since frees are not seen."
    };
    out.add_line(vec![Style::Faint.of(reason)]);
}
