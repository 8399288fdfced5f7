//! A summary for programs.

use serde_json::{Value, json};

use crate::analysis::Grouping;
use crate::analysis::summary::{Row, Summary};
use crate::profile::{Profile, TitledMark};
use crate::render::json::{place, places, run, units, values};

/// Lists at most `top` sites, and the sum of the others.
pub fn json(summary: &Summary, top: usize) -> Value {
    let profile = summary.profile;
    let types = &profile.sample_types;
    let shown = top.min(summary.rows.len());
    let rows = summary.rows[..shown].iter();
    let unfiltered = summary.unfiltered.as_ref().unwrap_or(&summary.totals);
    json!({
        "totals": values(types, &summary.totals),
        "unfiltered_totals": values(types, unfiltered),
        "units": units(types),
        "in_allocator": summary.in_allocator,
        "marks": marks(profile),
        "sort": types[summary.sort].name,
        "run": run(profile),
        "sites": rows.map(|row| site(summary, row)).collect::<Value>(),
        "remainder": {
            "sites": summary.rows.len() - shown,
            "values": values(types, &summary.remainder(shown)),
        },
    })
}

fn site(summary: &Summary, row: &Row) -> Value {
    let mut site = place(row.site);
    site["via"] = row.via.into();
    if let Some(module) = row.module {
        site["module"] = module.into();
    }
    site["values"] = values(&summary.profile.sample_types, &row.values);
    if summary.grouping() == Grouping::Stack {
        site["callers"] = places(&row.callers);
    }
    site
}

fn marks(profile: &Profile) -> Vec<Value> {
    let has_live_figures = profile.has_live_figures();
    let mut marks = Vec::new();
    for TitledMark { title, mark } in profile.marks() {
        let blocks = mark.live();
        let live = json!({"objects": blocks.objects, "bytes": blocks.bytes});
        marks.push(json!({
            "name": mark.name,
            "title": title,
            "microseconds": mark.micros,
            "live": has_live_figures.then_some(live),
        }));
    }
    marks
}
