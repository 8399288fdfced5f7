//! Why the figures of two runs may not compare.

use crate::diagnostic::Diagnostic;
use crate::profile::{Profile, Run};

/// How many of each run's own doubts a diff repeats.
const DOUBTS_PER_RUN: usize = 5;

/// One of the two runs.
#[derive(Clone, Copy)]
pub enum Side {
    Before,
    After,
}

/// A reason to distrust a comparison.
pub struct Caveat {
    /// The run that it is about. Absent if it is about both.
    pub side: Option<Side>,
    pub diagnostic: Diagnostic,
}

/// Those about each run, and then those about both.
pub fn of_comparison(before: &Profile, after: &Profile) -> Vec<Caveat> {
    let mut caveats = Vec::new();
    for (side, profile) in [(Side::Before, before), (Side::After, after)] {
        let Some(run) = &profile.run else {
            continue;
        };
        for diagnostic in faults_of_run(run) {
            let side = Some(side);
            caveats.push(Caveat { side, diagnostic });
        }
    }
    let of_both = [mismatch(before, after), different_calls(before, after)];
    for diagnostic in of_both.into_iter().flatten() {
        let side = None;
        caveats.push(Caveat { side, diagnostic });
    }
    caveats
}

fn faults_of_run(run: &Run) -> Vec<Diagnostic> {
    let mut faults = Vec::new();
    let outcome = run.outcome();
    if run.is_cut_short() {
        faults.push(Diagnostic::ComparedRunCutShort { outcome });
    } else if run.exit_status() != 0 {
        faults.push(Diagnostic::ComparedRunFailed { outcome });
    }
    faults.extend(run.stored_doubts().into_iter().take(DOUBTS_PER_RUN));
    faults
}

/// Why two runs' figures do not compare, if they were not made alike.
pub fn mismatch(before: &Profile, after: &Profile) -> Option<Diagnostic> {
    let before = before.run.as_ref()?;
    let after = after.run.as_ref()?;
    if before.counts_growth != after.counts_growth {
        return Some(Diagnostic::OnlyOneRunCountsGrowth);
    }
    // A host of the user's makes its own calls, and plans none.
    let both_planned_calls = before.calls_planned > 0 && after.calls_planned > 0;
    if both_planned_calls && before.calls_planned != after.calls_planned {
        return Some(Diagnostic::IterationsDiffer {
            before: before.calls_planned,
            after: after.calls_planned,
        });
    }
    None
}

/// A warning for runs that were called differently, which may be meant.
pub fn different_calls(before: &Profile, after: &Profile) -> Option<Diagnostic> {
    let earlier_call = before.run.as_ref()?.call_hash?;
    let later_call = after.run.as_ref()?.call_hash?;
    (earlier_call != later_call).then_some(Diagnostic::ArgumentsDiffer)
}
