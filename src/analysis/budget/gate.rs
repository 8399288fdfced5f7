//! Which runs a gate may go by.

use anyhow::{Result, bail, ensure};

use crate::profile::Profile;

/// What a run must be like for its figures to prove anything.
pub struct Gate {
    pub expected_status: i32,
    pub accepts_incomplete: bool,
}

impl Gate {
    /// Refuses a run whose figures are low because it did not do all its work, or was not all seen.
    pub fn admit(&self, profile: &Profile) -> Result<()> {
        let Some(run) = &profile.run else {
            return Ok(());
        };
        ensure!(
            !run.is_cut_short(),
            "the guest {}, so its figures prove nothing; make it run to the end",
            run.outcome()
        );
        let status = run.exit_status();
        ensure!(
            self.expects(status),
            "the run ended with status {status}, not {}; mend what failed, or to check its figures \
             anyway pass --expect-status {status}",
            self.expected_status
        );
        if !self.accepts_incomplete
            && let Some(doubt) = run.doubts.first()
        {
            bail!(
                "the figures are incomplete: {doubt}. To go by them all the same, pass \
                 --accept-incomplete"
            );
        }
        Ok(())
    }

    /// A shell shows a status of -1 as 255, so the user may have written either.
    fn expects(&self, status: i32) -> bool {
        let as_a_shell_shows = i32::from(status as u8);
        status == self.expected_status || (status < 0 && as_a_shell_shows == self.expected_status)
    }
}
