//! A profile of what the guest allocates, while it runs and when it has ended.

use std::cell::Cell;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use bytesize::ByteSize;

use super::{Finished, Session};
use crate::collect::{
    Collector, CollectorSettings, HeadroomSettings, LiveSource, MemoryAlarm, OnTick, RunSnapshot,
    Snapshot, SnapshotContent,
};
use crate::diagnostic::Diagnostic;
use crate::hosts::wasmtime::{AllocationTracing, Compiled, Halted, Measurement, Mode, Outcome};
use crate::hosts::{Console, InstanceHandle, LogSink};
use crate::profile::{Ending, Profile, Run};
use crate::scan::Progress;
use crate::wire::{Batch, event};

impl Session<'_> {
    pub fn profile_allocations(&self, on_tick: OnTick) -> Result<Finished<Profile>> {
        self.profile_compiled(&self.compile_for_allocations()?, on_tick)
    }

    pub(super) fn compile_for_allocations(&self) -> Result<Compiled> {
        self.compile(self.mode_for_allocations())
    }

    pub(super) fn mode_for_allocations(&self) -> Mode {
        let options = &self.settings.preparation.options;
        if self.is_quick_run {
            Mode::Quick
        } else if options.watches_leaks || options.watches_leaks_if_able {
            Mode::Haltable
        } else {
            Mode::Profiled
        }
    }

    /// Runs the rewritten module for its output alone.
    pub(super) fn run_unrecorded(&self, compiled: &Compiled) -> Result<()> {
        let tracing = self.start_collecting(compiled)?.tracing;
        let measurement = Measurement::Allocations(tracing.clone());
        self.run(compiled, measurement, &mut || {})?;
        tracing.log.finish()
    }

    pub(super) fn profile_compiled(
        &self,
        compiled: &Compiled,
        on_tick: OnTick,
    ) -> Result<Finished<Profile>> {
        let live = self.start_collecting(compiled)?;
        let measurement = Measurement::Allocations(live.tracing.clone());
        let outcome = self.run(compiled, measurement, &mut || {
            // Nothing may be seen of a run that may yet be given up.
            if !self.is_quick_run {
                on_tick(&live);
            }
            self.console.progress(&|| live.describe_progress());
        })?;
        live.tracing.log.finish()?;
        live.has_ended.set(true);
        on_tick(&live);

        self.console.step("Naming the call sites");
        let profile = self.final_profile(&live, compiled, &outcome)?;
        self.finish(profile, outcome)
    }

    fn start_collecting(&self, compiled: &Compiled) -> Result<RunningGuest<'_>> {
        let collector = Collector::new(CollectorSettings {
            names: self.settings.names,
            patterns: self.settings.patterns.clone(),
            headroom: Some(HeadroomSettings {
                max_memory: self.settings.guest.max_memory,
            }),
        });
        let tracing = AllocationTracing::new(compiled, collector.clone())?;
        Ok(RunningGuest {
            collector,
            tracing,
            console: &*self.console,
            started: Instant::now(),
            has_ended: Cell::new(false),
        })
    }

    fn final_profile(
        &self,
        live: &RunningGuest,
        compiled: &Compiled,
        outcome: &Outcome,
    ) -> Result<Profile> {
        let ended_in_warmup = outcome.calls_returned < self.settings.guest.warmup;
        if let Some(halted) = &outcome.halted {
            live.tracing.log.collect_garbage(halted);
        }
        let instances = live.collector.instances();
        if ended_in_warmup {
            let notice = event::notice(event::WARMUP_ENDED, 0);
            for &instance in &instances {
                live.collector
                    .add_events(instance, &Batch::untimed(&notice))?;
            }
        }
        let snapshot = live
            .collector
            .run_snapshot(content_for(outcome.halted.as_ref()));
        // The recorder's tables can be as large as the scan's, so they go first.
        for instance in instances {
            live.collector.remove_instance(instance);
        }

        let mut run = self.describe(outcome, compiled)?;
        if ended_in_warmup {
            run.add_diagnostic(&Diagnostic::EndedDuringWarmup);
        }
        if snapshot.can_be_scanned() {
            self.console.scan_starts();
        }
        live.profile_of(snapshot, run, outcome.duration, outcome.halted.as_ref())
    }
}

/// Only a guest that holds still can be scanned.
fn content_for(halted: Option<&Halted>) -> SnapshotContent {
    match halted {
        Some(_) => SnapshotContent::WithBlocks,
        None => SnapshotContent::Figures,
    }
}

struct RunningGuest<'a> {
    collector: Arc<Collector>,
    tracing: AllocationTracing,
    console: &'a dyn Console,
    started: Instant,
    has_ended: Cell<bool>,
}

impl RunningGuest<'_> {
    /// Asks the collector, once it has taken in all that the guest has logged.
    fn ask<T: Send + 'static>(
        &self,
        question: impl FnOnce(&Collector) -> T + Send + 'static,
    ) -> Option<T> {
        let collector = Arc::clone(&self.collector);
        self.tracing
            .log
            .when_caught_up(move || question(&collector))
    }

    /// The profile of a guest that has not ended.
    fn profile_so_far(&self, halted: Option<&Halted>) -> Option<Profile> {
        if let Some(halted) = halted {
            self.tracing.log.collect_garbage(halted);
        }
        let content = content_for(halted);
        let snapshot = self.ask(move |collector| collector.run_snapshot(content))?;
        self.profile_of(snapshot, self.checkpoint(), self.elapsed(), halted)
            .ok()
    }

    fn describe_progress(&self) -> String {
        let allocated = self.ask(Collector::allocated).unwrap_or_default();
        format!(
            "Running: {} allocations, {}",
            allocated.objects,
            ByteSize(allocated.bytes)
        )
    }

    fn checkpoint(&self) -> Run {
        Run {
            ending: Some(Ending::checkpoint(self.elapsed())),
            ..Run::default()
        }
    }

    fn profile_of(
        &self,
        snapshot: RunSnapshot,
        run: Run,
        duration: Duration,
        halted: Option<&Halted>,
    ) -> Result<Profile> {
        snapshot.profile(run, |instance, snapshot, run| match halted {
            Some(halted) => self.profile_of_halted(instance, snapshot, run, duration, halted),
            None => snapshot.profile(run, duration),
        })
    }

    /// The profile has a leak scan if the module was rewritten for one.
    fn profile_of_halted(
        &self,
        instance: InstanceHandle,
        snapshot: Snapshot,
        run: Run,
        duration: Duration,
        halted: &Halted,
    ) -> Profile {
        let Some(globals) = snapshot.globals_to_scan() else {
            return snapshot.profile(run, duration);
        };
        self.console.step("Scanning for leaks");
        let block_count = snapshot.block_count();
        let goes_on = |step: &str, blocks_done: usize| {
            let percent = (100 * blocks_done / (block_count + 1)).min(100);
            self.console.progress(&|| format!("{step}: {percent}%"));
            self.console.stop_request().is_none()
        };
        self.tracing
            .log
            .read_guest_state(instance, halted, globals, |guest| {
                snapshot.profile_with_leaks(run, duration, guest, &Progress::new(&goes_on))
            })
    }
}

impl LiveSource for RunningGuest<'_> {
    fn is_running(&self) -> bool {
        !self.has_ended.get()
    }

    fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    fn profile(&self) -> Option<Profile> {
        self.profile_so_far(None)
    }

    fn take_alarms(&self) -> Vec<MemoryAlarm> {
        self.collector.take_alarms()
    }

    fn pause(&self) -> Option<Profile> {
        let pause_control = self.tracing.pause_control.as_ref()?;
        pause_control.pause(|halted| self.profile_so_far(Some(halted)))?
    }

    fn resume(&self) {
        if let Some(pause_control) = &self.tracing.pause_control {
            pause_control.resume();
        }
    }
}
