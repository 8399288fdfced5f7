//! A leak report for programs.

use serde_json::{Map, Value, json};

use super::wording::trend_name;
use crate::analysis::growth::{Calls, Trend};
use crate::analysis::leaks::{
    BadFree, ClassRow, Fates, Growth, Holder, LeakReport, Row, SiteTrend, Step, Waste,
};
use crate::profile::Blocks;
use crate::render::json::{joined, place, places, run};

/// What is wrong with the figures is wrong with the scan too.
fn caveats<'a>(report: &LeakReport<'a>) -> Vec<&'a String> {
    let of_scan = report.scan.iter().flat_map(|scan| &scan.caveats);
    let of_run = report.profile.run.iter().flat_map(|run| &run.doubts);
    of_scan.chain(of_run).collect()
}

/// Each list has at most `top` entries.
pub fn json(report: &LeakReport, top: usize) -> Value {
    let classes: Map<_, _> = report
        .classes
        .iter()
        .map(|total| (total.class.key(), blocks(total.blocks)))
        .collect();
    let mut whole = json!({
        "classes": report.scan.map(|_| classes),
        "sites": report.rows.iter().take(top).map(site).collect::<Value>(),
        "roots": report.holders.iter().take(top).map(root).collect::<Value>(),
        "invalid_frees": report.bad_free_count(),
        "invalid_free_stacks": report.bad_frees.iter().take(top).map(bad_free).collect::<Value>(),
        "diagnosis": diagnosis(report),
        "partial": report.scan.is_some_and(|scan| scan.partial),
        "caveats": caveats(report),
        "run": run(report.profile),
    });
    if report.profile.script_objects().is_some() {
        let classes = report.objects.classes.iter().take(top);
        whole["objects"] = classes.map(|class| object_class(class, top)).collect();
        whole["finalized"] = blocks(report.objects.finalized);
    }
    if let Some(held) = report.held_by_host() {
        whole["held_by_host"] = blocks(held);
    }
    if let Some(growth) = &report.growth {
        let sites = growth.sites.iter().take(top);
        whole["growth_per_iteration"] = per_call(growth.calls, growth.total);
        whole["growth_sites"] = sites.map(|site| growth_site(growth.calls, site)).collect();
    }
    whole
}

fn blocks(blocks: Blocks) -> Value {
    json!({"objects": blocks.objects, "bytes": blocks.bytes})
}

fn object_class(class: &ClassRow, top: usize) -> Value {
    let lines = class.lines.iter().take(top);
    let lines: Value = lines
        .map(|&(line, counts)| joined([place(line), fates(counts)]))
        .collect();
    joined([
        json!({"class": class.name}),
        fates(class.fates),
        json!({"lines": lines}),
    ])
}

fn fates(fates: Fates) -> Value {
    json!({
        "made": fates.made,
        "freed": fates.freed,
        "finalized": fates.finalized,
        "live": fates.live(),
    })
}

fn site(row: &Row) -> Value {
    joined([
        place(row.site),
        json!({"class": row.class.key()}),
        blocks(row.blocks),
        json!({"held_by": row.held_by}),
    ])
}

fn root(holder: &Holder) -> Value {
    json!({
        "name": holder.name,
        "retained": blocks(holder.retained),
        "reached": blocks(holder.reached),
        "path": holder.steps.iter().map(step).collect::<Value>(),
    })
}

fn step(step: &Step) -> Value {
    let depth = json!({"depth": step.depth});
    joined([depth, place(step.site), blocks(step.blocks)])
}

fn bad_free(free: &BadFree) -> Value {
    let kind = if free.is_double { "double" } else { "invalid" };
    json!({"kind": kind, "count": free.count, "stack": places(&free.stack)})
}

fn diagnosis(report: &LeakReport) -> Vec<&'static str> {
    let mut words = Vec::new();
    if report.growth.as_ref().is_some_and(Growth::climbs) {
        words.push("growth");
    }
    for waste in &report.waste {
        words.push(match waste {
            Waste::Spike { .. } => "spike",
            Waste::NoReuse { .. } => "no_reuse",
        });
    }
    words
}

fn growth_site(calls: Calls, &SiteTrend { site, trend }: &SiteTrend) -> Value {
    let figures = json!({
        "trend": trend_name(trend),
        "per_iteration": per_call(calls, trend),
        "overall": {"objects": trend.overall.objects, "bytes": trend.overall.bytes},
    });
    joined([place(site), figures])
}

fn per_call(calls: Calls, trend: Trend) -> Value {
    json!({
        "objects": number(calls.rate_of(trend.steady.objects)),
        "bytes": number(calls.rate_of(trend.steady.bytes)),
    })
}

/// A whole number is written without a point.
fn number(rate: f64) -> Value {
    if rate.fract() == 0.0 {
        json!(rate as i64)
    } else {
        json!(rate)
    }
}
