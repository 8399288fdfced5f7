//! What happened when: memory over time, the phases and the peak.

use crate::profile::{Mark, Moment, Profile};

/// The time from a named mark to the next mark, or to the end of the run.
pub struct Phase<'a> {
    pub name: &'a str,
    pub start_micros: u64,
    pub end_micros: u64,
}

/// All times count from the guest's start. Another producer's profile has an empty timeline.
pub struct Timeline<'a> {
    pub profile: &'a Profile,
    pub moments: &'a [Moment],
    pub end_micros: u64,
    pub phases: Vec<Phase<'a>>,
    /// Absent if nothing was seen to be live.
    pub peak: Option<&'a Moment>,
}

impl<'a> Timeline<'a> {
    pub fn new(profile: &'a Profile) -> Self {
        let run = profile.run.as_ref();
        let moments = run.map_or(&[][..], |run| &run.timeline);
        let marks = run.map_or(&[][..], |run| &run.marks);
        let end_micros = moments.last().map_or(0, |moment| moment.micros);
        let highest = run.and_then(|run| run.peak_moment());
        Self {
            profile,
            moments,
            end_micros,
            phases: phases(marks, end_micros),
            peak: highest.filter(|moment| moment.highest > 0),
        }
    }
}

fn phases(marks: &[Mark], end_of_run: u64) -> Vec<Phase<'_>> {
    let mut phases = Vec::new();
    for (position, mark) in marks.iter().enumerate() {
        // A mark without a name only ends a phase.
        if mark.name.is_empty() {
            continue;
        }
        let next_mark = marks.get(position + 1);
        phases.push(Phase {
            name: &mark.name,
            start_micros: mark.micros,
            end_micros: next_mark.map_or(end_of_run, |next| next.micros),
        });
    }
    phases
}
