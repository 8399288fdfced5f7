//! Runs a short program on quickly compiled code, where compiling it well would take most of the time.
//!
//! Nobody knows beforehand whether a run is short. So it is tried with its output kept back and its
//! input kept. If it takes too long, it is given up and made again on optimised code.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use wasmtime::Trap;

use super::held_console::HeldConsole;
use super::{Finished, Session};
use crate::cache::Key;
use crate::hosts::Exit;
use crate::hosts::wasmtime::{Outcome, is_compiled};
use crate::profile::Profile;

/// How long a try may run, for each megabyte of code. It is about a quarter of what Cranelift takes on
/// two cores.
const SECONDS_FOR_MEGABYTE: f64 = 0.25;
/// A module that gets less time is compiled well at once.
const SHORTEST_TRY: Duration = Duration::from_millis(50);
/// Optimised code is up to this many times faster.
const GAIN_OF_OPTIMISING: u32 = 4;

type Profiles = Finished<Vec<Profile>>;

impl Session<'_> {
    /// `profile` is called a second time if the first is given up.
    pub(super) fn quickly_if_short(
        &self,
        mut profile: impl FnMut(&Session) -> Result<Profiles>,
    ) -> Result<Profiles> {
        let Some(allowance) = self.time_for_try()? else {
            return profile(self);
        };
        let cache = self.settings.preparation.cache.as_ref();
        let was_long = self.key_of_long_run();
        if let Some(cache) = cache.filter(|cache| cache.has(&was_long)) {
            let finished = profile(self)?;
            if time_run(&finished) * GAIN_OF_OPTIMISING < allowance {
                cache.remove(&was_long);
            }
            return Ok(finished);
        }

        let mut settings = self.settings.clone();
        let stdin = settings.guest.stdin.get_or_insert_default().clone();
        settings.guest.timeout = Some(allowance.min(settings.guest.timeout.unwrap_or(allowance)));
        let console = Arc::new(HeldConsole::new(&self.console));
        let quick = Session {
            is_quick_run: true,
            ..self.with(&settings, console.clone())
        };
        // An error that is not the compiler's doing comes again.
        if let Ok(finished) = profile(&quick) {
            console.release();
            return Ok(finished);
        }
        if let Some(cache) = cache {
            _ = cache.store(&was_long, []);
        }
        let mut settings = self.settings.clone();
        settings
            .guest
            .stdin
            .get_or_insert_with(|| stdin.for_last_run());
        profile(&self.with(&settings, Arc::clone(&self.console)))
    }

    /// Gives nothing where a try cannot pay, or could not be taken back.
    fn time_for_try(&self) -> Result<Option<Duration>> {
        let settings = self.settings;
        let megabytes = self.module.layout().code().len() as f64 / 1e6;
        let allowance = Duration::from_secs_f64(megabytes * SECONDS_FOR_MEGABYTE);
        // wasmtime gives Winch its full support, security fixes included, on x86-64.
        let is_worthwhile = cfg!(target_arch = "x86_64")
            && allowance >= SHORTEST_TRY
            && !self.module.wasm().is_component()
            && !settings.counts_fuel
            && settings.guest.folders.is_empty()
            && !is_compiled(
                &self.module,
                self.mode_for_allocations(),
                &settings.preparation,
            )?;
        Ok(is_worthwhile.then_some(allowance))
    }

    /// It goes by the module's path, so that a program which runs for long is tried only once, however
    /// often it is rebuilt.
    fn key_of_long_run(&self) -> Key {
        let guest = &self.settings.guest;
        let path = std::path::absolute(&self.module.wasm().path).unwrap_or_default();
        let calls = (guest.call_hash(), guest.warmup, guest.iterations);
        Key::new(format!("a long run of {path:?} with {calls:?}").as_bytes())
    }
}

/// Fails if optimised code might have ended in another way. It is faster, and has smaller frames.
pub fn ensure_suited(outcome: &Outcome) -> Result<()> {
    let is_suited = match &outcome.exit {
        Exit::TimedOut { .. } | Exit::Stopped(_) => false,
        Exit::Trapped { cause } => !Trap::StackOverflow.to_string().ends_with(cause),
        _ => true,
    };
    ensure!(is_suited, "the guest needs optimised code");
    Ok(())
}

fn time_run(finished: &Profiles) -> Duration {
    let profiles = finished.result.iter();
    Duration::from_nanos(profiles.map(|it| it.duration_nanos as u64).sum())
}
