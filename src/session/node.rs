//! A profile of the modules that a command loads under Node.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use regex::Regex;

use crate::collect::{
    Collector, CollectorSettings, HeadroomSettings, LiveSource, Measurement, MemoryAlarm, OnTick,
};
use crate::diagnostic::Diagnostic;
use crate::hosts::node::{Measurer, NodeHost};
use crate::hosts::{CommandLine, CommandOutput, Exit, InstanceHandle, MeasurementId, StopRequest};
use crate::instrument::Preparation;
use crate::profile::{Ending, Names, Profile};

/// The longest that the command's end, a signal or a request to the server waits to be noticed.
const TICK: Duration = Duration::from_millis(2);
/// How long a command has to end after its timeout, or after a stop that waits for a leak scan.
const PATIENCE_WITH_STOP: Duration = Duration::from_secs(5);

pub struct NodeSession<'a> {
    command: &'a CommandLine,
    host: NodeHost,
    collector: Arc<Collector>,
    /// Our script then listens for signals, so a program that is busy does not hear them.
    scans_for_leaks: bool,
    started: Instant,
    has_ended: bool,
    /// How the run counts as having ended, if it was asked to.
    stop: Option<Exit>,
}

impl<'a> NodeSession<'a> {
    /// `lasting_folder` outlasts the run, for a script that later processes may still load.
    pub fn new(
        command: &'a CommandLine,
        preparation: Preparation,
        names: Names,
        patterns: Vec<Regex>,
        lasting_folder: Option<PathBuf>,
    ) -> Result<Self> {
        let headroom = Some(HeadroomSettings { max_memory: None });
        let collector = Collector::new(CollectorSettings {
            names,
            patterns,
            headroom,
        });
        Ok(Self {
            command,
            scans_for_leaks: preparation.options.watches_leaks_if_able,
            host: NodeHost::new(preparation, lasting_folder, collector.clone())?,
            collector,
            started: Instant::now(),
            has_ended: false,
            stop: None,
        })
    }

    /// Runs the command to its end. What `take_stop_request` gives is passed on to it.
    pub fn run(
        &mut self,
        output: &CommandOutput,
        take_stop_request: &mut dyn FnMut() -> Option<StopRequest>,
        on_tick: OnTick,
    ) -> Result<Exit> {
        let mut process = self.host.start(self.command, output)?;
        let mut timeout = self.command.timeout;
        loop {
            if let Some(exit) = process.try_wait()? {
                self.host.finish()?;
                self.has_ended = true;
                on_tick(self);
                return Ok(exit);
            }
            self.host.poll(TICK)?;
            on_tick(self);
            if let Some(request) = take_stop_request() {
                self.stop = Some(Exit::Stopped(request));
                process.request_stop(request);
                if self.scans_for_leaks {
                    process.kill_after(PATIENCE_WITH_STOP);
                }
            }
            if let Some(after) = timeout.take_if(|limit| self.elapsed() >= *limit) {
                self.stop = Some(Exit::TimedOut { after });
                process.request_stop(StopRequest::Terminate);
                process.kill_after(PATIENCE_WITH_STOP);
            }
            process.pass_on_stop();
        }
    }

    /// The profile of a command that has ended. One that was asked to stop may have done so with a
    /// status of zero, but not all of its work.
    pub fn finish(self, exit: &Exit) -> Result<Profile> {
        let ending = match (exit, &self.stop) {
            (_, Some(timed_out @ Exit::TimedOut { .. })) => timed_out,
            (Exit::Returned, Some(stop)) => stop,
            (Exit::Killed { .. }, Some(stop)) if self.scans_for_leaks => stop,
            _ => exit,
        };
        self.profile_with(ending.into())
    }

    fn profile_with(&self, ending: Ending) -> Result<Profile> {
        let duration = self.elapsed();
        let mut profile = self.collector.merged_profile()?;
        // A profile of several modules, or of none, has no name of its own.
        if profile.program.name.is_empty() {
            let script = self.command.script().file_name().unwrap_or_default();
            profile.program.name = script.to_string_lossy().into_owned();
        }
        profile.end_now(duration);
        let run = profile.run_mut();
        run.ending = Some(ending);
        run.add_diagnostics(&self.host.diagnostics());
        Ok(profile)
    }
}

impl Measurer for Collector {
    fn start(&self, id: MeasurementId, instances: &[InstanceHandle]) -> Result<()> {
        self.start_joint_measurement(id, instances)
    }

    fn finish(
        &self,
        id: MeasurementId,
        instances: &[InstanceHandle],
        doubts: &[Diagnostic],
    ) -> Result<Vec<u8>> {
        let mut profile = self.finish_joint_measurement(id, instances)?;
        profile.run_mut().add_diagnostics(doubts);
        Ok(serde_json::to_vec(&Measurement::new(&profile))?)
    }
}

impl LiveSource for NodeSession<'_> {
    fn is_running(&self) -> bool {
        !self.has_ended
    }

    fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    fn profile(&self) -> Option<Profile> {
        let ending = Ending::checkpoint(self.elapsed());
        let mut profile = self.profile_with(ending).ok()?;
        // A guest's memory is sent only as it ends.
        profile.run_mut().leaks = None;
        Some(profile)
    }

    fn take_alarms(&self) -> Vec<MemoryAlarm> {
        self.collector.take_alarms()
    }
}
