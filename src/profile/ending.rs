//! How a run ended, in words and as an exit status.

use std::fmt;
use std::time::Duration;

use super::{Ending, EndingKind, Run};

/// A shell reports a death by signal as this plus the signal's number.
const SIGNAL_BASE: i32 = 128;
const SIGINT: i32 = 2;
const SIGABRT: i32 = 6;
const SIGTERM: i32 = 15;
/// The status with which `timeout` says that the time ran out.
const TIMED_OUT: i32 = 124;
/// The status with which Rust's harness says that a test has failed.
const TEST_FAILED: i32 = 101;

impl Ending {
    pub fn of_kind(kind: EndingKind) -> Self {
        Self {
            kind: kind.into(),
            ..Self::default()
        }
    }

    /// For a guest that has run this long, and has not ended.
    pub fn checkpoint(elapsed: Duration) -> Self {
        Self {
            detail: format!("{elapsed:.1?}"),
            ..Self::of_kind(EndingKind::Running)
        }
    }

    /// What a shell reports for a program that ends this way.
    pub fn exit_status(&self) -> i32 {
        match self.kind() {
            EndingKind::Returned | EndingKind::Running | EndingKind::Hosted => 0,
            EndingKind::Exited => self.status,
            EndingKind::TimedOut => TIMED_OUT,
            EndingKind::Killed => self.status.saturating_add(SIGNAL_BASE),
            EndingKind::Trapped => SIGNAL_BASE + SIGABRT,
            EndingKind::Interrupted => SIGNAL_BASE + SIGINT,
            EndingKind::Terminated => SIGNAL_BASE + SIGTERM,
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

/// Completes a sentence whose subject is the guest.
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
    /// A run with no ending on record counts as one that returned.
    pub fn ending(&self) -> Ending {
        self.ending.clone().unwrap_or_default()
    }

    /// Whether the figures cover less than the run that was asked for.
    pub fn is_cut_short(&self) -> bool {
        // A guest that exits does so inside its last call.
        let calls_made = self.calls_returned.saturating_add(1);
        !self.ending().is_orderly() || calls_made < self.calls_planned
    }

    /// Whether the guest did all its work, and ended with a status of zero.
    pub fn went_well(&self) -> bool {
        !self.is_cut_short() && self.exit_status() == 0
    }

    /// As [`Ending::exit_status`], but a test that exits with 0 does not make the run a success.
    pub fn exit_status(&self) -> i32 {
        match self.ending().exit_status() {
            0 if !self.failed_tests.is_empty() => TEST_FAILED,
            status => status,
        }
    }

    /// The ending, and how many calls came before it. Completes a sentence whose subject is the
    /// guest.
    pub fn outcome(&self) -> String {
        let ending = self.ending();
        let planned = self.calls_planned;
        let returned = self.calls_returned;
        if planned <= 1 {
            ending.to_string()
        } else if returned == planned {
            format!("{ending} of {planned} calls")
        } else {
            format!("{ending}, after {returned} of {planned} calls")
        }
    }
}
