//! Runs all the tests of a test program, though one fails.
//!
//! In WebAssembly, a panic ends the instance. So the program is first asked for its tests, and after
//! a trap or an exit the ones that come later are run in a new instance.

mod merged;
mod overhearing;
mod transcript;

use std::sync::{Arc, Mutex};

use anyhow::Result;

use super::{Finished, Session, Settings};
use crate::collect::OnTick;
use crate::diagnostic::Diagnostic;
use crate::hosts::wasmtime::Compiled;
use crate::hosts::{Silence, Stream};
use crate::profile::{Ending, EndingKind, Profile, Sequence};
use crate::sync::lock;
use crate::toolchain::{self, TestProgram};
use overhearing::Overhearing;
use transcript::Transcript;

impl Session<'_> {
    /// As [`Self::profile_allocations`], with a profile for each instance that it takes.
    pub fn profile_with_all_tests(&self, on_tick: OnTick) -> Result<Finished<Vec<Profile>>> {
        self.quickly_if_short(|session| session.profile_each_instance(on_tick))
    }

    fn profile_each_instance(&self, on_tick: OnTick) -> Result<Finished<Vec<Profile>>> {
        let guest = &self.settings.guest;
        let is_usual_run = guest.runs_command() && guest.iterations == 1 && guest.warmup == 0;
        match toolchain::find_test_program(self.module.layout()).filter(|_| is_usual_run) {
            Some(program) => self.profile_tests(program.into(), on_tick),
            None => {
                let Finished { result, returned } = self.profile_allocations(on_tick)?;
                let result = vec![result];
                Ok(Finished { result, returned })
            }
        }
    }

    /// As [`Self::profile_with_all_tests`], in one profile.
    pub fn profile_as_one(&self, on_tick: OnTick) -> Result<Finished<Profile>> {
        let Finished { result, returned } = self.profile_with_all_tests(on_tick)?;
        let name = self.module.wasm().file_name();
        let mut sequence = Sequence::default();
        for profile in result {
            sequence.add(&name, profile);
        }
        let result = sequence.finish(&name)?;
        Ok(Finished { result, returned })
    }

    fn profile_tests(
        &self,
        program: Arc<dyn TestProgram>,
        on_tick: OnTick,
    ) -> Result<Finished<Vec<Profile>>> {
        let own_arguments = &self.settings.guest.arguments[1..];
        let compiled = self.compile_for_allocations()?;
        let mut waiting = self.list_tests(&compiled, &*program)?;
        let mut arguments = own_arguments.to_vec();
        let mut profiles = Vec::new();
        loop {
            let (mut profile, heard) = self.run_tests(&compiled, &program, arguments, on_tick)?;
            let run = profile.run_mut();
            let ending = run.ending();
            let last = position_of_ending_test(&waiting, &heard, &ending, &*program);
            let failed = heard.failed.iter().chain(last.map(|it| &waiting[it]));
            run.failed_tests = failed.map(|it| program.full_name(it)).collect();
            run.tests = heard
                .started
                .iter()
                .map(|it| program.full_name(it))
                .collect();
            profiles.push(profile);

            let is_guests_doing = matches!(ending.kind(), EndingKind::Trapped | EndingKind::Exited);
            let Some(last) = last.filter(|&it| it + 1 < waiting.len()) else {
                break;
            };
            if !is_guests_doing || !program.may_go_on(own_arguments) {
                break;
            }
            let failed = program.full_name(&waiting[last]);
            waiting.drain(..=last);
            // The harness is in the middle of a line.
            self.console.write(Stream::Stdout, b"\n")?;
            let count = waiting.len();
            self.console.warn(&Diagnostic::TestsGoOn { failed, count });
            arguments = program.running_only(&waiting, own_arguments);
        }
        self.disown_merged_tests(&mut profiles, &*program);
        Ok(Finished {
            result: profiles,
            returned: Vec::new(),
        })
    }

    /// Takes them off the lists of tests that have run, so that no limit of theirs is said to hold.
    fn disown_merged_tests(&self, profiles: &mut [Profile], program: &dyn TestProgram) {
        let Some(with_code) = merged::tests_with_code(&self.module, program) else {
            return;
        };
        let mut merged = Vec::new();
        for profile in profiles {
            let tests = &mut profile.run_mut().tests;
            merged.extend(tests.extract_if(.., |test| !with_code.contains(test)));
        }
        if !merged.is_empty() {
            self.console.warn(&Diagnostic::TestsMerged(merged));
        }
    }

    fn list_tests(&self, compiled: &Compiled, program: &dyn TestProgram) -> Result<Vec<String>> {
        let listing = Arc::new(Mutex::new(Vec::new()));
        let kept = Arc::clone(&listing);
        let console = Overhearing {
            console: Arc::new(Silence(Some(Arc::clone(&self.console)))),
            hear: move |output: &[u8]| lock(&kept).extend_from_slice(output),
        };
        let settings = self.with_arguments(program.listing(&self.settings.guest.arguments[1..]));
        self.with(&settings, Arc::new(console))
            .run_unrecorded(compiled)?;
        let listing = lock(&listing);
        Ok(program.tests_in_listing(&String::from_utf8_lossy(&listing)))
    }

    fn run_tests(
        &self,
        compiled: &Compiled,
        program: &Arc<dyn TestProgram>,
        arguments: Vec<String>,
        on_tick: OnTick,
    ) -> Result<(Profile, Transcript)> {
        let heard = Arc::new(Mutex::new(Transcript::default()));
        let (shared, program) = (Arc::clone(&heard), Arc::clone(program));
        let console = Overhearing {
            console: Arc::clone(&self.console),
            hear: move |output: &[u8]| {
                if let Some(said) = program.announcement_in(&String::from_utf8_lossy(output)) {
                    lock(&shared).add(said);
                }
            },
        };
        let settings = self.with_arguments(arguments);
        let session = self.with(&settings, Arc::new(console));
        let profile = session.profile_compiled(compiled, on_tick)?.result;
        let heard = std::mem::take(&mut *lock(&heard));
        Ok((profile, heard))
    }

    fn with_arguments(&self, arguments: Vec<String>) -> Settings {
        let mut settings = self.settings.clone();
        settings.guest.arguments.truncate(1);
        settings.guest.arguments.extend(arguments);
        settings
    }
}

/// Finds the test in which the instance has ended, if it has ended in one.
fn position_of_ending_test(
    tests: &[String],
    heard: &Transcript,
    ending: &Ending,
    program: &dyn TestProgram,
) -> Option<usize> {
    let mut tests = tests.iter();
    match (heard.unfinished(), ending.test()) {
        (Some(unfinished), _) => tests.position(|test| test == unfinished),
        (None, Some(on_stack)) => tests.position(|test| program.full_name(test) == on_stack),
        (None, None) => None,
    }
}
