//! The lines at the top of a summary.

use crate::analysis::summary::Summary;
use crate::profile::{
    ALLOC_OBJECTS, ALLOC_SPACE, INUSE_OBJECTS, INUSE_SPACE, PEAK_OBJECTS, PEAK_SPACE, Run,
};
use crate::render::{Span, Style, units};

/// Linear memory is remarked on if it is this much more than twice the peak.
const NOTABLE_EXCESS: u64 = 32 << 20;

/// A line for each total that the profile has.
pub fn totals(summary: &Summary, site_count: usize) -> Vec<Vec<Span>> {
    // Scripts read the first two lines, so their wording is fixed and their numbers are plain digits.
    totals_across(summary, &format!("{site_count} sites"))
}

/// `sites` says how many there are.
pub fn totals_across(summary: &Summary, sites: &str) -> Vec<Vec<Span>> {
    let profile = summary.profile;
    let main = profile.type_index(ALLOC_SPACE).unwrap_or(summary.sort);
    let main_unit = &profile.sample_types[main].unit;

    let total = units::amount(summary.totals[main], main_unit);
    let mut lines = vec![line("Total", total, &format!(" across {sites}"))];
    if let Some(count) = summary.total(ALLOC_OBJECTS) {
        lines.push(line("Total allocations", count.to_string(), ""));
    }

    lines.extend(blocks_line(summary, "Peak", PEAK_SPACE, PEAK_OBJECTS));
    lines.extend(peak_at_collections_line(summary));
    let live = live_label(summary);
    lines.extend(blocks_line(summary, live, INUSE_SPACE, INUSE_OBJECTS));
    if let Some(run) = &profile.run {
        if let Some(bytes) = run.linear_memory {
            lines.push(line(
                "Linear memory",
                units::size(bytes),
                spread_remark(summary, bytes),
            ));
        }
        if let Some(fuel) = run.fuel {
            lines.push(line("Instructions", units::count(fuel as i64), ""));
        }
        lines.extend(verified_line(run));
    }
    lines.extend(allocator_line(summary));
    if let Some(unfiltered) = &summary.unfiltered {
        let whole = units::amount(unfiltered[main], main_unit);
        let text = format!("Filtered: the whole profile has {whole}");
        lines.push(vec![text.into()]);
    }
    lines
}

fn line(label: &str, figure: String, rest: &str) -> Vec<Span> {
    vec![
        format!("{label}: ").into(),
        Style::Strong.of(figure),
        rest.into(),
    ]
}

fn spread_remark(summary: &Summary, linear_memory: u64) -> &'static str {
    let memory = summary
        .profile
        .run
        .as_ref()
        .and_then(|run| run.memory.as_ref());
    let is_spread = memory.is_some_and(|memory| {
        linear_memory.saturating_sub(NOTABLE_EXCESS) / 2 > memory.asked_at_peak
    });
    if is_spread {
        ", far above the peak; summary --memory shows why"
    } else {
        ""
    }
}

/// It is a figure of the whole run, which no filter can narrow.
fn peak_at_collections_line(summary: &Summary) -> Option<Vec<Span>> {
    let bytes = summary.profile.run.as_ref()?.peak_at_collections?;
    let is_of_whole_run = summary.unfiltered.is_none() && summary.total(ALLOC_SPACE).is_some();
    is_of_whole_run.then(|| line("Peak", units::size(bytes), ", as of garbage collections"))
}

fn live_label(summary: &Summary) -> &'static str {
    let run = summary.profile.run.as_ref();
    let has_exited = run.is_some_and(|run| run.ending().is_orderly());
    // A profile of what was live at a mark has no allocated bytes.
    let is_of_whole_run = summary.total(ALLOC_SPACE).is_some();
    if has_exited && is_of_whole_run {
        "Live at exit"
    } else {
        "Live"
    }
}

/// Such as "Peak: 3.0 KiB in 12 blocks". `bytes` and `count` name sample types.
fn blocks_line(summary: &Summary, label: &str, bytes: &str, count: &str) -> Option<Vec<Span>> {
    let size = units::bytes(summary.total(bytes)?);
    let blocks = match summary.total(count) {
        Some(count) => format!(" in {}", units::counted(count, "block")),
        None => String::new(),
    };
    Some(line(label, size, &blocks))
}

fn verified_line(run: &Run) -> Option<Vec<Span>> {
    if !run.verified? {
        let reason = ", a store to the heap was in no live block";
        return Some(line("Verified", "no".to_owned(), reason));
    }
    let reason = match run.checked_stores {
        0 => ", the program made no store to the heap".to_owned(),
        1 => ", the only store to the heap was in a live block".to_owned(),
        many => {
            let count = units::count(many as i64);
            format!(", all {count} stores to the heap were in live blocks")
        }
    };
    Some(line("Verified", "yes".to_owned(), &reason))
}

fn allocator_line(summary: &Summary) -> Option<Vec<Span>> {
    let inside = summary.in_allocator?;
    let total = summary.totals[summary.sort];
    if total == 0 {
        return None;
    }
    let share = units::percent(inside as f64 / total as f64);
    let amount = units::amount(inside, &summary.profile.sample_types[summary.sort].unit);
    Some(line("Inside the allocator", share, &format!(" ({amount})")))
}
