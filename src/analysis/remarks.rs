//! What a ranking hides, and what there is to know about its figures.

use super::advice::{self, Advice};
use super::grouper::UNNAMED_TEST;
use super::metric::mean_size;
use super::settings::Grouping;
use super::summary::{Row, Summary};
use crate::diagnostic::Diagnostic;
use crate::profile::attribution::Place;
use crate::profile::{ALLOC_OBJECTS, ALLOC_SPACE, Run, TEMP_OBJECTS, TYPE_LABEL};

/// Allocations of a kind are worth pointing out from this many on.
const NOTABLE_COUNT: i64 = 100;
/// They must also be this share of all allocations.
const NOTABLE_SHARE: f64 = 0.05;
/// A site makes many tiny allocations from this many on.
const VERY_MANY: i64 = 1000;
/// The largest mean size that counts as tiny.
const TINY_BYTES: i64 = 64;
/// Missing source lines are worth a note only among this many of the first rows.
const ROWS_THAT_NEED_LINES: usize = 3;

/// Advice is shown if it saves this share of all allocations or of all bytes.
const NOTABLE_SAVING: f64 = 0.01;
/// How many lines of advice and insights there are at most.
const MOST_LINES: usize = 3;

/// A cost that a ranking by bytes hides. `share` is of all allocations.
pub enum Insight<'a> {
    /// One site makes very many allocations of `mean` bytes or so.
    ManyTiny {
        site: Place<'a>,
        count: i64,
        mean: i64,
        share: f64,
    },
    /// `total` allocations were freed before the next one, and `site` made most of them.
    Temporaries {
        site: Place<'a>,
        at_site: i64,
        total: i64,
        share: f64,
    },
}

/// What is said below the rows of a summary.
pub struct Remarks<'a> {
    pub advice: Vec<Advice<'a>>,
    pub insights: Vec<Insight<'a>>,
    /// Reasons to distrust the figures.
    pub warnings: Vec<Diagnostic>,
    pub notes: Vec<Diagnostic>,
}

impl<'a> Remarks<'a> {
    /// `shown` is how many of the summary's rows the reader sees.
    pub fn new(summary: &Summary<'a>, shown: usize) -> Self {
        let mut notes = match &summary.profile.run {
            Some(run) => notes(run, &summary.rows[..shown]),
            None => Vec::new(),
        };
        notes.extend(note_on_grouping(summary));
        let mut warnings = summary.profile.doubts();
        if summary.grouping() == Grouping::Test {
            warnings.extend(summary.profile.tests_that_share_names());
        }
        let mut advice = advice::for_samples_of(summary);
        advice.retain(|it| it.share >= NOTABLE_SAVING);
        let mut insights = insights(summary);
        insights.retain(|insight| !is_covered(insight, &advice));
        // Advice says more than an insight, so it gives up only one of its lines.
        advice.truncate(MOST_LINES - insights.len().min(1));
        insights.truncate(MOST_LINES - advice.len());
        Self {
            advice,
            insights,
            warnings,
            notes,
        }
    }
}

/// Whether the insight is about temporaries, and the first advice says what to do about them.
fn is_covered(insight: &Insight, advice: &[Advice]) -> bool {
    let Insight::Temporaries { site, .. } = insight else {
        return false;
    };
    let mut shown = advice.iter().take(MOST_LINES - 1);
    // A row that is a whole function has no line.
    shown.any(|it| it.site.function == site.function && [0, it.site.line].contains(&site.line))
}

/// Says why the rows are not what was asked for.
fn note_on_grouping(summary: &Summary) -> Option<Diagnostic> {
    let profile = summary.profile;
    let has_row = |name| summary.rows.iter().any(|row| row.site.function == name);
    match summary.grouping() {
        Grouping::Type if profile.label_values(TYPE_LABEL).is_empty() => Some(Diagnostic::NoTypes),
        Grouping::Test if !profile.is_of_tests() => Some(Diagnostic::NoTests),
        Grouping::Test if has_row(UNNAMED_TEST) => Some(Diagnostic::TestsUnnamed),
        _ => None,
    }
}

fn notes(run: &Run, shown_rows: &[Row]) -> Vec<Diagnostic> {
    let mut notes = run.stored_notes();
    if run.hit_memory_limit {
        notes.push(Diagnostic::MemoryLimitHit);
    }
    let mut first_rows = shown_rows.iter().take(ROWS_THAT_NEED_LINES);
    if first_rows.any(lacks_source_line) && !run.explains_missing_lines() {
        notes.push(Diagnostic::SitesLackLines);
    }
    notes
}

fn lacks_source_line(row: &Row) -> bool {
    // A name in brackets is a marker of ours, and no function.
    row.is_own && row.site.file.is_empty() && !row.site.function.starts_with('[')
}

fn insights<'a>(summary: &Summary<'a>) -> Vec<Insight<'a>> {
    let profile = summary.profile;
    let Some(count) = profile.type_index(ALLOC_OBJECTS) else {
        return Vec::new();
    };
    let Some(bytes) = profile.type_index(ALLOC_SPACE) else {
        return Vec::new();
    };
    if summary.grouping().has_names_as_rows() {
        return Vec::new();
    }
    let found = [
        many_tiny(summary, count, bytes),
        temporaries(summary, count),
    ];
    found.into_iter().flatten().collect()
}

/// `count` and `bytes` are the positions of the sample types for all allocations.
fn many_tiny<'a>(summary: &Summary<'a>, count: usize, bytes: usize) -> Option<Insight<'a>> {
    let candidates = summary.rows.iter().filter(|row| {
        row.values[count] >= VERY_MANY && row.values[bytes] / row.values[count] <= TINY_BYTES
    });
    let row = first_with_most(candidates, count)?;
    let share = notable_share(row.values[count], summary.totals[count])?;
    Some(Insight::ManyTiny {
        site: row.site,
        count: row.values[count],
        mean: mean_size(row.values[bytes], row.values[count]),
        share,
    })
}

/// `count` is the position of the sample type for the number of all allocations.
fn temporaries<'a>(summary: &Summary<'a>, count: usize) -> Option<Insight<'a>> {
    let temporary = summary.profile.type_index(TEMP_OBJECTS)?;
    let total = summary.totals[temporary];
    let share = notable_share(total, summary.totals[count])?;
    let row = first_with_most(summary.rows.iter(), temporary)?;
    Some(Insight::Temporaries {
        site: row.site,
        at_site: row.values[temporary],
        total,
        share,
    })
}

/// The share that some allocations are of all, if they are enough to point out.
fn notable_share(some: i64, all: i64) -> Option<f64> {
    let share = some as f64 / all as f64;
    (some >= NOTABLE_COUNT && all > 0 && share >= NOTABLE_SHARE).then_some(share)
}

fn first_with_most<'rows, 'a>(
    rows: impl DoubleEndedIterator<Item = &'rows Row<'a>>,
    metric: usize,
) -> Option<&'rows Row<'a>> {
    // Of several maxima, the last is taken.
    rows.rev().max_by_key(|row| row.values[metric])
}
