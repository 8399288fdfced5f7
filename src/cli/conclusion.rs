//! What is said after a run whose guest owned standard output, and the status to exit with.

use std::path::Path;

use anyhow::Result;

use super::output;
use crate::analysis::leaks::Report;
use crate::analysis::summary::{Summary, ViewSettings};
use crate::files::Destination;
use crate::profile::attribution::Rules;
use crate::profile::{INUSE_OBJECTS, INUSE_SPACE, Profile, Run};
use crate::render::{self, Document};

pub const SUMMARY_ROWS: usize = 8;
/// More than a runtime keeps for itself.
const MANY_BLOCKS: i64 = 100;

/// Says what a run gave and what to type next, and returns the guest's status.
pub fn conclude(
    profile: &Profile,
    destination: &Destination,
    returned: &[String],
    quiet: bool,
) -> Result<u8> {
    let run = profile.run.clone().unwrap_or_default();
    if quiet {
        return Ok(report_ending(&profile.program.name, &run, &[]));
    }
    let mut document = render::summary::document(
        &Summary::new(profile, &ViewSettings::default())?,
        SUMMARY_ROWS,
    );
    if let Ok(leaks) = Report::new(profile, &Rules::default()) {
        render::leaks::classes(&mut document, &leaks);
    }
    render::run::returned(&mut document, returned);
    if !destination.is_stream() {
        let path = destination.path();
        render::run::next_step(
            &mut document,
            &path.to_string_lossy(),
            &next_command(profile, path),
        );
    }
    output::aside(&document);
    Ok(exit_status(&run))
}

/// Says only what must be said with no summary.
pub fn report_ending(name: &str, run: &Run, returned: &[String]) -> u8 {
    let mut document = if run.is_cut_short() {
        render::run::ending(name, run)
    } else {
        Document::default()
    };
    render::run::returned(&mut document, returned);
    if !document.blocks.is_empty() {
        output::aside(&document);
    }
    run.doubts.iter().for_each(|doubt| output::warning(doubt));
    exit_status(run)
}

/// The low byte, as the operating system keeps it.
fn exit_status(run: &Run) -> u8 {
    run.ending().exit_status() as u8
}

fn next_command(profile: &Profile, path: &Path) -> String {
    if profile.leaks().is_some() {
        return format!("memprofile leaks {}", output::quoted(path));
    }
    let totals = profile.totals();
    let much_is_live = profile
        .type_index(INUSE_SPACE)
        .is_some_and(|live| totals[live] > totals[profile.default_type] / 10);
    let many_are_live = profile
        .type_index(INUSE_OBJECTS)
        .is_some_and(|live| totals[live] >= MANY_BLOCKS);
    format!(
        "memprofile summary {} {}",
        output::quoted(path),
        if much_is_live || many_are_live {
            "--sort live"
        } else {
            "--by stack"
        }
    )
}
