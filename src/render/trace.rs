//! The timeline and the phases as a Chrome trace, which Perfetto opens.

use serde_json::{Value, json};

use crate::analysis::timeline::Timeline;
use crate::profile::Run;

// The format's letters for the kinds of event.
const METADATA: &str = "M";
const COMPLETE: &str = "X";
const COUNTER: &str = "C";
const INSTANT: &str = "i";

pub fn chrome(timeline: &Timeline) -> Value {
    let profile = timeline.profile;
    let program = &profile.program.name;
    let outcome = profile.run.as_ref().map(Run::outcome).unwrap_or_default();
    let mut events = vec![
        event(METADATA, "process_name", 0, json!({"name": program})),
        event(METADATA, "thread_name", 0, json!({"name": "phases"})),
        span(&format!("{program} {outcome}"), 0, timeline.end_micros),
    ];
    for phase in &timeline.phases {
        events.push(span(phase.name, phase.start_micros, phase.end_micros));
    }

    let has_live_figures = profile.has_live_figures();
    for moment in timeline.moments {
        let micros = moment.micros;
        events.push(counter("linear memory", micros, moment.linear_memory));
        if has_live_figures {
            events.push(counter("live", micros, moment.live));
            events.push(counter("highest live", micros, moment.highest));
        }
    }
    if let Some(peak) = timeline.peak {
        let arguments = json!({"bytes": peak.highest});
        events.push(event(INSTANT, "peak", peak.micros, arguments));
    }
    json!({"traceEvents": events, "displayTimeUnit": "ms"})
}

fn event(kind: &str, name: &str, micros: u64, arguments: Value) -> Value {
    json!({"ph": kind, "name": name, "ts": micros, "pid": 1, "tid": 1, "args": arguments})
}

fn span(name: &str, start_micros: u64, end_micros: u64) -> Value {
    let mut span = event(COMPLETE, name, start_micros, json!({}));
    span["dur"] = end_micros.saturating_sub(start_micros).into();
    span
}

fn counter(name: &str, micros: u64, bytes: u64) -> Value {
    event(COUNTER, name, micros, json!({"bytes": bytes}))
}
