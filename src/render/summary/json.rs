//! A summary for programs.

use serde::Serialize;
use serde_json::{Value, json};

use crate::analysis::Grouping;
use crate::analysis::advice::Advice;
use crate::analysis::memory::MemoryMap;
use crate::analysis::summary::{Row, Summary};
use crate::profile::{Profile, TitledMark};
use crate::render::holding;
use crate::render::json::{Streamed, WithSites, places, row_place, run, sort_name, units, values};

/// Lists at most `top` sites, and the sum of the others.
pub fn json<'s>(
    summary: &'s Summary<'s>,
    advice: &[Advice],
    memory: Option<&MemoryMap>,
    top: usize,
) -> impl Serialize + use<'s> {
    let profile = summary.profile;
    let types = &profile.sample_types;
    let shown = top.min(summary.rows.len());
    let sites = Streamed(move || {
        summary.rows[..shown]
            .iter()
            .map(move |row| site(summary, row))
    });
    let unfiltered = summary.unfiltered.as_ref().unwrap_or(&summary.totals);
    let view = json!({
        "totals": values(types, &summary.totals),
        "unfiltered_totals": values(types, unfiltered),
        "units": units(types),
        "in_allocator": summary.in_allocator,
        "marks": marks(profile),
        "sort": sort_name(types, summary.sort, summary.derived_sort),
        "run": run(profile),
        "advice": advice.iter().take(top).map(super::advice::to_json).collect::<Value>(),
        "memory": memory.map(|map| super::memory::to_json(map, top)),
        "sites": null,
        "remainder": {
            "sites": summary.rows.len() - shown,
            "values": values(types, &summary.remainder(shown)),
        },
    });
    WithSites { view, sites }
}

fn site(summary: &Summary, row: &Row) -> Value {
    let mut site = row_place(row.site, summary.grouping());
    site["via"] = row.via.into();
    if let Some(module) = row.module {
        site["module"] = module.into();
    }
    site["values"] = values(&summary.profile.sample_types, &row.values);
    site["max_live"] = holding::max_json(row.holding.as_ref());
    site["lifetime"] = holding::lifetime_json(row.holding.as_ref());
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
