//! A summary as a person reads it, with all that stands around its rows.
//!
//! Some of that takes further walks over the profile, so whoever needs only the ranking uses the
//! [`Summary`] alone.

use super::incidents::{FailedAllocations, StackUse};
use super::remarks::Remarks;
use super::settings::Grouping;
use super::summary::Summary;
use crate::profile::TitledMark;

pub struct Overview<'a> {
    pub summary: &'a Summary<'a>,
    /// The most rows that any table is to show.
    pub top: usize,
    /// How many of the summary's rows are to be shown.
    pub shown: usize,
    /// The number of rows, or of lines where the rows are the values of a label.
    pub site_count: usize,
    /// The summary's samples by instance and by phase, where there is more than one.
    pub breakdowns: Vec<Summary<'a>>,
    /// The marks whose live figures are to be shown.
    pub marks: Vec<TitledMark<'a>>,
    pub remarks: Remarks<'a>,
    pub failed: Option<FailedAllocations<'a>>,
    pub stack: Option<StackUse<'a>>,
}

impl<'a> Overview<'a> {
    pub fn new(summary: &'a Summary<'a>, top: usize) -> Self {
        let shown = summary.rows_to_show(top);
        Self {
            summary,
            top,
            shown,
            site_count: count_sites(summary),
            breakdowns: breakdowns(summary),
            marks: marks_to_show(summary),
            remarks: Remarks::new(summary, shown),
            failed: FailedAllocations::new(&summary.attribution),
            stack: StackUse::new(&summary.attribution),
        }
    }
}

fn count_sites(summary: &Summary) -> usize {
    if summary.grouping().has_names_as_rows() {
        summary.regrouped(Grouping::Line).rows.len()
    } else {
        summary.rows.len()
    }
}

fn breakdowns<'a>(summary: &Summary<'a>) -> Vec<Summary<'a>> {
    if summary.grouping().has_names_as_rows() {
        return Vec::new();
    }
    let has_label = |key| !summary.profile.label_values(key).is_empty();
    [Grouping::Instance, Grouping::Thread, Grouping::Phase]
        .into_iter()
        .filter(|by| by.label().is_some_and(has_label))
        .map(|by| summary.regrouped(by))
        .filter(|breakdown| breakdown.rows.len() > 1)
        .collect()
}

fn marks_to_show<'a>(summary: &Summary<'a>) -> Vec<TitledMark<'a>> {
    // A mark's figures are not filtered, so they would not fit beside filtered rows.
    if summary.settings.rules.has_filters() || !summary.profile.has_live_figures() {
        return Vec::new();
    }
    let mut marks = summary.profile.marks();
    // A mark without a name only ends a phase.
    marks.retain(|titled| !titled.mark.name.is_empty());
    marks
}
