//! The two lines above the rows.

use super::{Activity, Top};
use crate::analysis::metric;
use crate::profile::{ALLOC_OBJECTS, ALLOC_SPACE, INUSE_SPACE, PEAK_SPACE};
use crate::render::{Span, Style, run, units};

const USUAL_TOTALS: [&str; 4] = [ALLOC_SPACE, ALLOC_OBJECTS, INUSE_SPACE, PEAK_SPACE];

/// What the guest is doing, and how the rows are sorted and filtered.
pub fn status(top: &Top) -> Vec<Span> {
    let mut spans = activity(top);
    if let Some(profile) = &top.profile {
        let run = profile.run.as_ref();
        if run.is_some_and(|run| !run.doubts.is_empty()) {
            spans.push(Style::Bad.of("  incomplete"));
        }
        spans.extend(setting("by", top.sort_word(profile)));
    }
    for (key, value) in &top.settings.rules.labels {
        spans.extend(setting(key, value));
    }
    let search = &top.history.current().search;
    if !search.is_empty() {
        spans.extend(setting("search", search));
    }
    spans
}

fn activity(top: &Top) -> Vec<Span> {
    let profile = top.profile.as_ref();
    let program = profile.map_or("", |profile| &profile.program.name);
    let run = profile.and_then(|profile| profile.run.as_ref());
    // The ending of a checkpoint says how long the guest has run.
    let elapsed = run.map(|run| run.ending().detail).unwrap_or_default();
    let name = Style::Strong.of(program);
    match &top.activity {
        Activity::Starting(step) => vec![step.into()],
        Activity::Running => vec![name, Style::Good.of(" running "), elapsed.into()],
        Activity::Pausing => vec![name, Style::Bad.of(" pausing")],
        Activity::Paused => vec![name, Style::Bad.of(" paused "), elapsed.into()],
        Activity::Ended => match run {
            Some(run) => run::outcome(program, run),
            None => vec![name],
        },
    }
}

fn setting(name: &str, value: &str) -> [Span; 2] {
    [Style::Faint.of(format!("  {name} ")), Style::Code.of(value)]
}

/// The totals of the whole profile, whatever the filters.
pub fn totals(top: &Top) -> Vec<Span> {
    let Some(profile) = &top.profile else {
        return Vec::new();
    };
    let mut positions: Vec<_> = USUAL_TOTALS
        .into_iter()
        .filter_map(|name| profile.type_index(name))
        .collect();
    if positions.is_empty() {
        positions.push(top.sort(profile));
    }

    let totals = profile.totals();
    let mut spans = Vec::new();
    for position in positions {
        let sample_type = &profile.sample_types[position];
        let amount = units::amount(totals[position], &sample_type.unit);
        spans.extend(total(metric::word(&sample_type.name), &amount));
    }
    if let Some(bytes) = profile.run.as_ref().and_then(|run| run.linear_memory) {
        spans.extend(total("memory", &units::bytes(bytes as i64)));
    }
    spans
}

fn total(word: &str, amount: &str) -> [Span; 2] {
    [
        Style::Faint.of(format!("{word} ")),
        format!("{amount}  ").into(),
    ]
}
