//! A profile of the modules that a command loads under Node.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::collect::{
    Collector, CollectorSettings, HeadroomSettings, LiveSource, MemoryAlarm, OnTick,
};
use crate::diagnostic::Diagnostic;
use crate::hosts::node::{NodeHost, NodeSettings, Polled};
use crate::hosts::{Exit, StopRequest};
use crate::profile::{Ending, Names, Profile};

const POLL_EVERY: Duration = Duration::from_millis(2);

pub struct NodeSession {
    host: NodeHost,
    collector: Arc<Collector>,
    /// Names a profile of several modules, or of none.
    program_name: String,
    started: Instant,
    has_ended: bool,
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
            // In this order, so that nothing that the program wrote before it ended is missed.
            let exit = process.try_wait()?;
            let polled = self.host.poll()?;
            if let Some(exit) = exit {
                // Only once more, since a process that the program left behind may write for ever.
                self.host.poll()?;
                self.has_ended = true;
                on_tick(self);
                return Ok(exit);
            }
            if polled == Polled::Idle {
                std::thread::sleep(POLL_EVERY);
            }
            on_tick(self);
            if let Some(request) = take_stop_request() {
                process.request_stop(request);
            }
            process.pass_on_stop()?;
        }
    }

    /// The profile of a command that has ended.
    pub fn finish(self, exit: &Exit) -> Result<Profile> {
        self.profile_with(exit.into(), &self.host.final_diagnostics())
    }

    fn profile_with(&self, ending: Ending, diagnostics: &[Diagnostic]) -> Result<Profile> {
        let duration = self.elapsed();
        let mut profile = self.collector.merged_profile()?;
        if profile.program.name.is_empty() {
            profile.program.name.clone_from(&self.program_name);
        }
        profile.end_now(duration);
        let run = profile.run_mut();
        run.ending = Some(ending);
        run.add_diagnostics(diagnostics);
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
        self.profile_with(ending, &self.host.diagnostics()).ok()
    }

    fn take_alarms(&self) -> Vec<MemoryAlarm> {
        self.collector.take_alarms()
    }
}
