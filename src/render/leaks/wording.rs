//! The words and the sentences of a leak report.

use crate::analysis::growth::{Calls, Trend};
use crate::analysis::leaks::{ClassTotal, Growth, Objects, Waste};
use crate::profile::{Blocks, LeakClass};
use crate::render::places::mention;
use crate::render::{Span, Style, units};

/// Such as "definitely lost".
pub fn class_name(class: LeakClass) -> String {
    class.key().replace('_', " ")
}

pub fn trend_name(trend: Trend) -> &'static str {
    match trend.steady.bytes {
        1.. => "climbs",
        0 => "levels off",
        ..0 => "falls",
    }
}

/// What one call leaves behind. Less than a byte is not rounded away.
pub fn bytes_per_call(calls: Calls, trend: Trend) -> String {
    let rate = calls.rate_of(trend.steady.bytes);
    if rate != 0.0 && rate.abs() < 1.0 {
        format!("{rate:.2} B")
    } else {
        units::bytes(rate.round() as i64)
    }
}

/// How many blocks one call leaves behind, with at most two decimals.
pub fn blocks_per_call(calls: Calls, trend: Trend) -> String {
    let rate = format!("{:.2}", calls.rate_of(trend.steady.objects));
    rate.trim_end_matches('0').trim_end_matches('.').to_owned()
}

/// Such as "Definitely lost: 96 B in 3 blocks".
pub fn describe_class(total: &ClassTotal) -> Vec<Span> {
    let mut name = class_name(total.class);
    name[..1].make_ascii_uppercase();
    let style = if total.class.is_lost() && total.blocks.objects > 0 {
        Style::Bad
    } else {
        Style::Strong
    };
    let blocks = units::counted(total.blocks.objects as i64, "block");
    vec![
        format!("{name}: ").into(),
        style.of(units::bytes(total.blocks.bytes as i64)),
        format!(" in {blocks}").into(),
    ]
}

pub fn describe_held_by_host(held: Blocks) -> Vec<Span> {
    let blocks = units::counted(held.objects as i64, "block");
    vec![
        "Held by the host alone: ".into(),
        Style::Strong.of(units::bytes(held.bytes as i64)),
        format!(" in {blocks}").into(),
    ]
}

/// No lines where JavaScript has made no object, and no finalizer has freed anything.
pub fn describe_objects(objects: &Objects) -> Vec<Vec<Span>> {
    let mut lines = Vec::new();
    if objects.finalized.objects > 0 {
        let blocks = units::counted(objects.finalized.objects as i64, "block");
        lines.push(vec![
            "Freed only by finalizers: ".into(),
            Style::Strong.of(units::bytes(objects.finalized.bytes as i64)),
            format!(" in {blocks}").into(),
        ]);
    }
    if !objects.classes.is_empty() {
        let made: u64 = objects.classes.iter().map(|class| class.fates.made).sum();
        let forgotten = objects.forgotten();
        let style = if forgotten > 0 {
            Style::Bad
        } else {
            Style::Strong
        };
        lines.push(vec![
            "Forgotten objects: ".into(),
            style.of(units::count(forgotten as i64)),
            format!(" of {}", units::count(made as i64)).into(),
        ]);
    }
    lines
}

/// What growth is measured for.
pub fn call_noun(growth: &Growth) -> &'static str {
    if growth.mark.is_some() {
        "round"
    } else {
        "call"
    }
}

pub fn describe_growth(growth: &Growth) -> Vec<Span> {
    let call = call_noun(growth);
    let mut calls = units::counted(growth.calls.all as i64, call);
    if let Some(mark) = growth.mark {
        calls += &format!(" between the marks \"{mark}\"");
    }
    if growth.climbs() {
        let bytes = bytes_per_call(growth.calls, growth.total);
        let blocks = blocks_per_call(growth.calls, growth.total);
        let noun = if blocks == "1" { "block" } else { "blocks" };
        let text = format!(
            "each {call} leaves {bytes} in {blocks} {noun}, and that goes on to the last of {calls}."
        );
        vec![Style::Bad.of("Live bytes climb: "), text.into()]
    } else if growth.total.overall.bytes > 0 {
        let rise = units::bytes(growth.total.overall.bytes);
        let text = format!("they rose by {rise} in {calls}, and no longer climb.");
        vec![Style::Good.of("Live bytes level off: "), text.into()]
    } else {
        let text = format!("{calls} left nothing behind.");
        vec![Style::Good.of("No growth: "), text.into()]
    }
}

pub fn describe_waste(waste: &Waste) -> Vec<Span> {
    match *waste {
        Waste::Spike { peak, live, site } => {
            let text = format!(
                "live bytes rose to {} and fell to {}, but linear memory never shrinks. Most of \
                 the peak was ",
                units::bytes(peak),
                units::bytes(live)
            );
            let mut spans = vec![Style::Strong.of("A spike: "), text.into()];
            if let Some(site) = site {
                spans.extend(mention(site));
            }
            spans.push(".".into());
            spans
        }
        Waste::NoReuse { span, peak } => {
            let text = format!(
                "blocks were spread over {}, though at most {} were live. The allocator does not \
                 reuse memory, or it is fragmented.",
                units::bytes(span),
                units::bytes(peak)
            );
            let label = Style::Strong.of("Freed memory is not reused: ");
            vec![label, text.into()]
        }
    }
}
