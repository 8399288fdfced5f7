//! The figures of a run under our own wasmtime, which has several instances if it is a component's.

use anyhow::Result;

use super::Snapshot;
use super::metadata::program_of;
use super::parts::{self, InstanceSnapshot};
use crate::hosts::InstanceHandle;
use crate::profile::{Profile, Run};

/// In the order in which the instances began.
pub struct RunSnapshot(pub(super) Vec<InstanceSnapshot>);

impl RunSnapshot {
    pub fn can_be_scanned(&self) -> bool {
        let mut instances = self.0.iter();
        instances.any(|it| it.snapshot.globals_to_scan().is_some())
    }

    /// `run` has what only the host knows. `profile_of` makes the profile of one instance.
    pub fn profile(
        mut self,
        run: Run,
        profile_of: impl Fn(InstanceHandle, Snapshot, Run) -> Profile,
    ) -> Result<Profile> {
        if self.0.len() == 1 {
            let only = self.0.remove(0);
            return Ok(profile_of(only.handle, only.snapshot, run));
        }
        let first = self.0.first();
        let program = first.map(|it| program_of(it.snapshot.module.original()));
        let run_of_instance = Run {
            doubts: Vec::new(),
            notes: Vec::new(),
            ..run.clone()
        };
        let mut whole = parts::merge_with(self.0, |it| {
            Ok(profile_of(it.handle, it.snapshot, run_of_instance.clone()))
        })?;
        whole.program = program.unwrap_or_default();
        add_facts_of_host(whole.run_mut(), run);
        Ok(whole)
    }
}

fn add_facts_of_host(whole: &mut Run, host: Run) {
    whole.call_hash = host.call_hash;
    whole.hit_memory_limit = host.hit_memory_limit;
    whole.calls_planned = host.calls_planned;
    whole.calls_returned = host.calls_returned;
    whole.doubts.extend(host.doubts);
    whole.notes.extend(host.notes);
}
