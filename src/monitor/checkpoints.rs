//! Rewrites the profile from time to time, so that a run that is killed still leaves one.

use std::time::{Duration, Instant};

use super::rest_after;
use crate::collect::LiveSource;
use crate::diagnostic::Diagnostic;
use crate::files::Destination;

pub struct Checkpoints {
    destination: Destination,
    interval: Duration,
    /// Counted from the guest's start.
    next_due: Duration,
    has_warned: bool,
}

impl Checkpoints {
    pub fn new(destination: Destination, interval: Duration) -> Self {
        Self {
            destination,
            interval,
            next_due: interval,
            has_warned: false,
        }
    }

    /// Only the first failure is worth a warning.
    pub(super) fn write_if_due(&mut self, live: &dyn LiveSource, warn: &dyn Fn(&Diagnostic)) {
        if live.elapsed() < self.next_due {
            return;
        }
        let started = Instant::now();
        if let Some(profile) = live.profile()
            && let Err(error) = profile.save(&self.destination)
            && !self.has_warned
        {
            self.has_warned = true;
            warn(&Diagnostic::CheckpointLost {
                cause: format!("{error:#}"),
            });
        }
        self.next_due = live
            .elapsed()
            .saturating_add(rest_after(started, self.interval));
    }
}
