//! How a run ended, in words and as an exit status.

use std::fmt;

use super::{Ending, EndingKind, Run};
use crate::diagnostic::Diagnostic;

impl Ending {
    pub fn of_kind(kind: EndingKind) -> Self {
        Self {
            kind: kind.into(),
            ..Self::default()
        }
    }

    /// For a guest that has run this long, and has not ended.
    pub fn checkpoint(elapsed: std::time::Duration) -> Self {
        Self {
            detail: format!("{elapsed:.1?}"),
            ..Self::of_kind(EndingKind::Running)
        }
    }

    /// What a shell reports for a program that ends this way.
    pub fn exit_status(&self) -> i32 {
        match self.kind() {
            EndingKind::Returned | EndingKind::Running | EndingKind::Hosted => 0,
            EndingKind::Killed => self.status.saturating_add(128),
            EndingKind::Exited => self.status,
            EndingKind::Trapped => 134,
            EndingKind::TimedOut => 124,
            EndingKind::Interrupted => 130,
            EndingKind::Terminated => 143,
        }
    }

    /// Whether the guest itself chose to end.
    pub fn is_orderly(&self) -> bool {
        matches!(
            self.kind(),
            EndingKind::Returned | EndingKind::Exited | EndingKind::Hosted
        )
    }
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.kind() {
            EndingKind::Returned => write!(f, "ran to the end"),
            EndingKind::Exited => write!(f, "exited with status {}", self.status),
            EndingKind::Trapped => write!(f, "trapped: {}", self.detail),
            EndingKind::TimedOut => write!(f, "was stopped by the timeout of {}", self.detail),
            EndingKind::Interrupted => write!(f, "was interrupted"),
            EndingKind::Terminated => write!(f, "was terminated by SIGTERM"),
            EndingKind::Running => write!(
                f,
                "was still running at this checkpoint, {} after its start",
                self.detail
            ),
            EndingKind::Hosted => write!(f, "was recorded in its own host"),
            EndingKind::Killed => write!(f, "was killed by signal {}", self.status),
        }
    }
}

impl Run {
    pub fn ending(&self) -> Ending {
        self.ending.clone().unwrap_or_default()
    }

    /// Whether the figures cover less than the run that was asked for.
    pub fn is_cut_short(&self) -> bool {
        // A guest that exits does so inside its last call.
        !self.ending().is_orderly() || self.calls_returned.saturating_add(1) < self.calls_planned
    }

    /// A remark on a run that was refused memory.
    pub fn refusal(&self) -> Option<String> {
        self.hit_memory_limit
            .then(|| Diagnostic::MemoryLimitHit.to_string())
    }

    /// Completes a sentence whose subject is the guest.
    pub fn outcome(&self) -> String {
        match self.calls_planned {
            0 | 1 => self.ending().to_string(),
            planned if planned == self.calls_returned => {
                format!("{} of {planned} calls", self.ending())
            }
            planned => format!(
                "{}, after {} of {planned} calls",
                self.ending(),
                self.calls_returned
            ),
        }
    }
}
