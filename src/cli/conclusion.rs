//! What is said after a run whose guest owned standard output, and the status to exit with.

use std::path::Path;

use super::{output, paths};
use crate::analysis::Grouping;
use crate::analysis::incidents::FailedAllocations;
use crate::analysis::leaks::LeakReport;
use crate::analysis::overview::Overview;
use crate::analysis::summary::Summary;
use crate::files::Destination;
use crate::profile::attribution::{Attribution, Rules};
use crate::profile::{INUSE_OBJECTS, INUSE_SPACE, Profile, Run};
use crate::render::{self, Document};

/// How many sites the summary after a run shows.
pub const SUMMARY_ROWS: usize = 8;
/// More than a runtime keeps for itself.
const MANY_BLOCKS: i64 = 100;

/// Says what a run gave and what to type next, and returns the guest's status.
pub fn conclude(profile: &Profile, saved_to: &Destination, returned: &[String], quiet: bool) -> u8 {
    let no_run = Run::default();
    let run = profile.run.as_ref().unwrap_or(&no_run);
    if quiet {
        if !run.went_well() && !run.refusals.is_empty() {
            let attribution = Attribution::new(profile, &Rules::default());
            if let Some(failed) = FailedAllocations::new(&attribution) {
                output::aside(&render::summary::failures(&failed));
            }
        }
        return report_ending(&profile.program.name, run, &[]);
    }
    let mut summary = Summary::with_defaults(profile);
    if profile.is_of_tests() {
        summary = summary.regrouped(Grouping::Test);
    }
    let mut document = render::summary::document(&Overview::new(&summary, SUMMARY_ROWS));
    if let Ok(leaks) = LeakReport::new(profile, &Rules::default()) {
        document.append(render::leaks::classes(&leaks));
    }
    document.append(render::run::returned(returned));
    if !saved_to.is_stream() {
        let path = saved_to.path();
        let command = next_command(&summary, path);
        document.append(render::run::next_step(&path.to_string_lossy(), &command));
    }
    output::aside(&document);
    exit_status(run)
}

/// Says only what must be said where there is no summary, and returns the guest's status.
pub fn report_ending(program: &str, run: &Run, returned: &[String]) -> u8 {
    let mut document = Document::default();
    if run.is_cut_short() || !run.failed_tests.is_empty() {
        document.append(render::run::ending(program, run));
    }
    document.append(render::run::returned(returned));
    if !document.blocks.is_empty() {
        output::aside(&document);
    }
    output::warnings(run.stored_doubts());
    exit_status(run)
}

/// The low byte, as the operating system keeps it.
fn exit_status(run: &Run) -> u8 {
    run.exit_status() as u8
}

/// The command that is likely to tell most about the profile that was saved at `path`.
fn next_command(summary: &Summary, path: &Path) -> String {
    let file = paths::quoted(path);
    let objects = summary.profile.script_objects();
    let mut groups = objects.iter().flat_map(|objects| &objects.groups);
    if summary.profile.leaks().is_some() || groups.any(|group| group.forgotten() > 0) {
        format!("memprofile leaks {file}")
    } else if let Some(test) = largest_test(summary) {
        format!(
            "memprofile summary {file} --focus {}",
            paths::quoted(Path::new(test))
        )
    } else if is_much_left(summary) {
        format!("memprofile summary {file} --sort live")
    } else {
        format!("memprofile summary {file} --by stack")
    }
}

fn largest_test<'a>(summary: &Summary<'a>) -> Option<&'a str> {
    let rows = summary
        .rows
        .iter()
        .filter(|_| summary.grouping() == Grouping::Test);
    // A name in brackets is a marker of ours.
    rows.map(|row| row.site.function)
        .find(|it| !it.starts_with('['))
}

fn is_much_left(summary: &Summary) -> bool {
    let tenth_of_all = summary.totals[summary.sort] / 10;
    let live_bytes = summary.total(INUSE_SPACE);
    let live_blocks = summary.total(INUSE_OBJECTS);
    live_bytes.is_some_and(|bytes| bytes > tenth_of_all)
        || live_blocks.is_some_and(|blocks| blocks >= MANY_BLOCKS)
}
