//! A profile of the modules that a command loads under Node.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::collect::{
    Collector, CollectorSettings, HeadroomSettings, LiveSource, MemoryAlarm, OnTick,
};
use crate::hosts::node::{NodeHost, NodeSettings};
use crate::hosts::{Exit, StopRequest};
use crate::profile::{Ending, Names, Profile};

/// The longest that the command's end, a signal or a request to the server waits to be noticed.
const TICK: Duration = Duration::from_millis(2);

pub struct NodeSession {
    host: NodeHost,
    collector: Arc<Collector>,
    /// Names a profile of several modules, or of none.
    program_name: String,
    started: Instant,
    has_ended: bool,
    stop_request: Option<StopRequest>,
}

impl NodeSession {
    pub fn new(settings: NodeSettings, names: Names, program_name: String) -> Result<Self> {
        let headroom = Some(HeadroomSettings { max_memory: None });
        let collector = Collector::new(CollectorSettings { names, headroom });
        Ok(Self {
            host: NodeHost::new(settings, collector.clone())?,
            collector,
            program_name,
            started: Instant::now(),
            has_ended: false,
            stop_request: None,
        })
    }

    /// Runs the command to its end. What `take_stop_request` gives is passed on to it.
    pub fn run(
        &mut self,
        program: &Path,
        arguments: &[PathBuf],
        take_stop_request: fn() -> Option<StopRequest>,
        on_tick: OnTick,
    ) -> Result<Exit> {
        let mut process = self.host.start(program, arguments)?;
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
                self.stop_request = Some(request);
                process.request_stop(request);
            }
            process.pass_on_stop();
        }
    }

    /// The profile of a command that has ended. One that was asked to stop may have done so with a
    /// status of zero, but not all of its work.
    pub fn finish(self, exit: &Exit) -> Result<Profile> {
        match (exit, self.stop_request) {
            (Exit::Returned, Some(request)) => self.profile_with((&Exit::Stopped(request)).into()),
            _ => self.profile_with(exit.into()),
        }
    }

    fn profile_with(&self, ending: Ending) -> Result<Profile> {
        let duration = self.elapsed();
        let mut profile = self.collector.merged_profile()?;
        if profile.program.name.is_empty() {
            profile.program.name.clone_from(&self.program_name);
        }
        profile.end_now(duration);
        let run = profile.run_mut();
        run.ending = Some(ending);
        run.add_diagnostics(&self.host.diagnostics());
        Ok(profile)
    }
}

impl LiveSource for NodeSession {
    fn is_running(&self) -> bool {
        !self.has_ended
    }

    fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    fn profile(&self) -> Option<Profile> {
        let ending = Ending::checkpoint(self.elapsed());
        self.profile_with(ending).ok()
    }

    fn take_alarms(&self) -> Vec<MemoryAlarm> {
        self.collector.take_alarms()
    }
}
