//! Counts the instructions of the unmodified module, in a second run on the same input.

use std::sync::Arc;

use anyhow::Result;

use super::Session;
use crate::profile::{ALLOC_OBJECTS, Profile};
use crate::runtime::{self, Console, GuestSettings, Mode, Probe, Silence};

/// Counting slows the guest down, and it has already ended once within its time.
const TIMEOUT_FACTOR: u32 = 5;

impl Session<'_> {
    pub(super) fn count_fuel(&self, profile: &mut Profile) -> Result<()> {
        let allocations = profile
            .type_index(ALLOC_OBJECTS)
            .map_or(0, |position| profile.totals()[position]);
        let run = profile.run.get_or_insert_default();
        if run.is_cut_short() {
            run.notes
                .push("instructions were not counted, because the run was cut short".to_owned());
            return Ok(());
        }
        let compiled = self.compile(Mode::Fuel, None)?;
        let timeout = self
            .settings
            .guest
            .timeout
            .map(|timeout| timeout.saturating_mul(TIMEOUT_FACTOR));
        let settings = GuestSettings {
            timeout,
            ..self.settings.guest.clone()
        };
        let console: Arc<dyn Console> = Arc::new(Silence(Some(Arc::clone(&self.console))));
        let mut tick = || console.running(&|| "Counting instructions".to_owned());
        let second = runtime::run(&compiled.code, &settings, &console, Probe::Fuel, &mut tick)?;
        if second.fuel < Some(allocations as u64) {
            run.notes.push("instructions were not counted, because the second run did less, perhaps for a file that the first wrote".to_owned());
        } else if second.ending == run.ending() {
            run.fuel = second.fuel;
        } else {
            run.notes.push(format!(
                "instructions were not counted, because in its second run the guest {}",
                second.ending
            ));
        }
        Ok(())
    }
}
