//! Puts runs that were made one after another into one profile.

use anyhow::Result;
use rustc_hash::FxHashMap;

use super::merge::{CommonTypes, Part, merge};
use super::{Ending, EndingKind, Profile, Run};

/// The runs so far, each as an instance that is gone when the next starts.
#[derive(Default)]
pub struct Sequence {
    parts: Vec<Part>,
    runs_by_module: FxHashMap<String, usize>,
    elapsed_nanos: i64,
}

impl Sequence {
    /// `profile` is that of one instance.
    pub fn add(&mut self, module: &str, mut profile: Profile) {
        let start_micros = self.elapsed_nanos as u64 / 1000;
        let run = profile.run_mut();
        for moment in &mut run.timeline {
            moment.micros += start_micros;
        }
        for mark in &mut run.marks {
            mark.micros += start_micros;
        }
        for micros in run.site_histories.iter_mut().flat_map(|it| &mut it.micros) {
            *micros += start_micros;
        }
        self.elapsed_nanos += profile.duration_nanos;
        let number = self.runs_by_module.entry(module.to_owned()).or_default();
        *number += 1;
        self.parts.push(Part {
            module: module.to_owned(),
            instance: format!("{module}#{number}"),
            profile,
            gone_at_micros: Some(self.elapsed_nanos as u64 / 1000),
        });
    }

    /// Whether the user has stopped the latest run, so that no other should follow.
    pub fn was_stopped(&self) -> bool {
        let latest = self.runs().last();
        latest.is_some_and(|run| run.ending().is_by_signal())
    }

    /// `name` is what the whole is called if it has several modules.
    pub fn finish(self, name: &str) -> Result<Profile> {
        let whole_run = self.whole_run();
        let elapsed_nanos = self.elapsed_nanos;
        let common_types =
            CommonTypes::of(self.parts.iter().map(|it| it.profile.sample_types.len()));
        let mut whole = merge(self.parts.into_iter().map(Ok), common_types)?;
        whole.duration_nanos = elapsed_nanos;
        if whole.program.name.is_empty() {
            name.clone_into(&mut whole.program.name);
        }
        let run = whole.run_mut();
        *run = Run {
            ending: whole_run.ending,
            calls_planned: whole_run.calls_planned,
            calls_returned: whole_run.calls_returned,
            call_hash: whole_run.call_hash,
            fuel: whole_run.fuel,
            hit_memory_limit: whole_run.hit_memory_limit,
            tests: whole_run.tests,
            failed_tests: whole_run.failed_tests,
            ..std::mem::take(run)
        };
        Ok(whole)
    }

    fn runs(&self) -> impl Iterator<Item = &Run> {
        self.parts.iter().filter_map(|it| it.profile.run.as_ref())
    }

    /// What a merge of instances does not know. The whole has ended as its worst run did.
    fn whole_run(&self) -> Run {
        let stopped = self.runs().find(|run| run.ending().is_by_signal());
        let failed = || self.runs().find(|run| !run.went_well());
        let Some(worst) = stopped.or_else(failed).or(self.runs().next()) else {
            return Run::default();
        };
        Run {
            ending: worst.ending.clone(),
            calls_planned: worst.calls_planned,
            calls_returned: worst.calls_returned,
            call_hash: self.runs().next().and_then(|run| run.call_hash),
            fuel: self.runs().map(|run| run.fuel).sum(),
            hit_memory_limit: self.runs().any(|run| run.hit_memory_limit),
            tests: self.runs().flat_map(|run| run.tests.clone()).collect(),
            failed_tests: self.runs().flat_map(|it| it.failed_tests.clone()).collect(),
            ..Run::default()
        }
    }
}

impl Ending {
    pub fn is_by_signal(&self) -> bool {
        matches!(
            self.kind(),
            EndingKind::Interrupted | EndingKind::Terminated | EndingKind::Killed
        )
    }
}
