//! Counts the instructions of the unmodified module, in a second run on the same input.

use std::sync::Arc;

use anyhow::Result;

use super::Session;
use crate::diagnostic::Diagnostic;
use crate::hosts::wasmtime::{self as host, Measurement, Mode, Outcome};
use crate::hosts::{Console, Exit, Silence};
use crate::profile::{ALLOC_OBJECTS, Ending, Profile};

/// Counting slows the guest down, and it has already ended once within its time.
const TIMEOUT_FACTOR: u32 = 5;

impl Session<'_> {
    /// Adds the count to the profile, or else the reason why there is none.
    pub(super) fn count_fuel(&self, profile: &mut Profile) -> Result<()> {
        let allocations = match profile.type_index(ALLOC_OBJECTS) {
            Some(position) => profile.totals()[position] as u64,
            None => 0,
        };
        let run = profile.run_mut();
        if run.is_cut_short() {
            run.add_diagnostic(&Diagnostic::FuelSkippedAfterEarlyEnd);
            return Ok(());
        }
        let second = self.run_with_fuel()?;
        if let Some(request) = self.console.stop_request() {
            run.ending = Some(Ending::from(&Exit::Stopped(request)));
            run.add_diagnostic(&Diagnostic::FuelRunStopped);
            return Ok(());
        }
        let ending = Ending::from(&second.exit);
        // Each allocation takes at least one instruction.
        if second.fuel.is_some_and(|fuel| fuel < allocations) {
            run.add_diagnostic(&Diagnostic::FuelRunDidLess);
        } else if ending != run.ending() {
            run.add_diagnostic(&Diagnostic::FuelRunEndedDifferently {
                outcome: ending.to_string(),
            });
        } else {
            run.fuel = second.fuel;
        }
        Ok(())
    }

    /// The guest's output is dropped, since the user has seen it once.
    fn run_with_fuel(&self) -> Result<Outcome> {
        let compiled = self.compile(Mode::Fuel)?;
        let mut settings = self.settings.guest.clone();
        settings.timeout = settings
            .timeout
            .map(|timeout| timeout.saturating_mul(TIMEOUT_FACTOR));
        let console: Arc<dyn Console> = Arc::new(Silence(Some(Arc::clone(&self.console))));
        let mut show_progress = || console.progress(&|| "Counting instructions".to_owned());
        host::run(
            &compiled.code,
            &settings,
            &console,
            Measurement::Fuel,
            &mut show_progress,
        )
    }
}
