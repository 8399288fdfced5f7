//! Says which line is taking a guest to its memory limit.

use crate::analysis::summary::Summary;
use crate::collect::MemoryAlarm;
use crate::diagnostic::{Diagnostic, GrowingSite, LowMemory};
use crate::profile::Profile;

/// The warning for an alarm, with the site that has grown most.
pub fn explain(alarm: MemoryAlarm) -> Diagnostic {
    let facts = LowMemory {
        culprit: fastest_growing_site(&alarm.growth),
        ..alarm.facts
    };
    Diagnostic::LowMemory(Box::new(facts))
}

/// `growth` is a profile of what each stack has gained of late.
fn fastest_growing_site(growth: &Profile) -> Option<GrowingSite> {
    let summary = Summary::with_defaults(growth);
    let row = summary.rows.first()?;
    Some(GrowingSite {
        function: row.site.function.to_owned(),
        file: row.site.file.to_owned(),
        line: row.site.line,
        bytes: row.values[summary.sort] as u64,
        bytes_of_all_sites: summary.totals[summary.sort] as u64,
    })
}
