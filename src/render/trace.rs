//! The timeline and the phases as a Chrome trace, which Perfetto opens.

use serde_json::{Value, json};

use crate::profile::{INUSE_SPACE, Profile};

pub fn chrome(profile: &Profile) -> Value {
    let (timeline, marks) = profile
        .run
        .as_ref()
        .map(|run| (&run.timeline[..], &run.marks[..]))
        .unwrap_or_default();
    let event = |phase: &str, name: &str, micros: u64, arguments: Value| json!({"ph": phase, "name": name, "ts": micros, "pid": 1, "tid": 1, "args": arguments});
    let span = |name: &str, start: u64, end: u64| {
        super::json::joined(
            event("X", name, start, json!({})),
            json!({"dur": end.saturating_sub(start)}),
        )
    };
    let end = timeline.last().map_or(0, |moment| moment.micros);
    let outcome = profile
        .run
        .as_ref()
        .map(|run| run.outcome())
        .unwrap_or_default();
    let mut events = vec![
        event(
            "M",
            "process_name",
            0,
            json!({"name": profile.program.name}),
        ),
        event("M", "thread_name", 0, json!({"name": "phases"})),
        span(&format!("{} {outcome}", profile.program.name), 0, end),
    ];
    let ends = marks.iter().skip(1).map(|mark| mark.micros).chain([end]);
    let phases = marks
        .iter()
        .zip(ends)
        .filter(|(mark, _)| !mark.name.is_empty());
    events.extend(phases.map(|(mark, end)| span(&mark.name, mark.micros, end)));

    let has_live = profile.type_index(INUSE_SPACE).is_some();
    for moment in timeline {
        events.push(event(
            "C",
            "linear memory",
            moment.micros,
            json!({"bytes": moment.linear_memory}),
        ));
        if has_live {
            events.push(event(
                "C",
                "live",
                moment.micros,
                json!({"bytes": moment.live}),
            ));
            events.push(event(
                "C",
                "highest live",
                moment.micros,
                json!({"bytes": moment.highest}),
            ));
        }
    }
    let peak = timeline
        .iter()
        .rev()
        .max_by_key(|moment| moment.highest)
        .filter(|moment| moment.highest > 0);
    events.extend(peak.map(|peak| event("i", "peak", peak.micros, json!({"bytes": peak.highest}))));
    json!({"traceEvents": events, "displayTimeUnit": "ms"})
}
