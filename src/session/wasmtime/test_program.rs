//! Runs all the tests of a test program, though one fails.
//!
//! In WebAssembly, a panic ends the instance. So the program is first asked for its tests, and after
//! a trap the ones that come later are run in a new instance.

use std::io;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use rustc_hash::FxHashSet;

use super::{Finished, Session, Settings};
use crate::collect::OnTick;
use crate::diagnostic::Diagnostic;
use crate::hosts::wasmtime::Compiled;
use crate::hosts::{Console, Silence, StopRequest, Stream};
use crate::profile::{EndingKind, Profile, Sequence};
use crate::sync::lock;
use crate::toolchain::{self, TestProgram};

impl Session<'_> {
    /// As [`Self::profile_allocations`], with a profile for each instance that it takes.
    pub fn profile_with_all_tests(&self, on_tick: OnTick) -> Result<Finished<Vec<Profile>>> {
        let compiled = self.compile_for_allocations()?;
        let guest = &self.settings.guest;
        let is_usual_run = guest.invocation.is_none() && guest.iterations == 1 && guest.warmup == 0;
        match toolchain::find_test_program(self.module.layout()).filter(|_| is_usual_run) {
            Some(program) => self.profile_tests(&compiled, program.into(), on_tick),
            None => {
                let Finished { result, returned } = self.profile_compiled(&compiled, on_tick)?;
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
        compiled: &Compiled,
        program: Arc<dyn TestProgram>,
        on_tick: OnTick,
    ) -> Result<Finished<Vec<Profile>>> {
        let own_arguments = &self.settings.guest.arguments[1..];
        let mut waiting = self.list_tests(compiled, &*program)?;
        let mut arguments = own_arguments.to_vec();
        let mut profiles = Vec::new();
        loop {
            let (mut profile, heard) = self.run_tests(compiled, &program, arguments, on_tick)?;
            waiting.retain(|test| !heard.skipped.contains(test));
            let run = profile.run_mut();
            let ending = run.ending();
            let last_started = heard.latest.as_deref().or(ending.test());
            let failed = waiting
                .iter()
                .position(|it| Some(it.as_str()) == last_started);
            let later = match failed.filter(|_| !ending.is_orderly()) {
                Some(position) => {
                    run.failed_tests.push(waiting[position].clone());
                    waiting.split_off(position + 1)
                }
                None => Vec::new(),
            };
            run.tests = std::mem::replace(&mut waiting, later);
            let goes_on = ending.kind() == EndingKind::Trapped
                && !waiting.is_empty()
                && program.may_go_on(own_arguments);
            if goes_on {
                // The harness is in the middle of a line.
                self.console.write(Stream::Stdout, b"\n")?;
                self.console.warn(&Diagnostic::TestsGoOn {
                    failed: run.failed_tests.concat(),
                    count: waiting.len(),
                });
            }
            profiles.push(profile);
            if !goes_on {
                return Ok(Finished {
                    result: profiles,
                    returned: Vec::new(),
                });
            }
            arguments = program.running_only(&waiting, own_arguments);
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
        self.with(&settings, console).run_unrecorded(compiled)?;
        let listing = lock(&listing);
        Ok(program.tests_in_listing(&String::from_utf8_lossy(&listing)))
    }

    fn run_tests(
        &self,
        compiled: &Compiled,
        program: &Arc<dyn TestProgram>,
        arguments: Vec<String>,
        on_tick: OnTick,
    ) -> Result<(Profile, Announcements)> {
        let heard = Arc::new(Mutex::new(Announcements::default()));
        let (shared, program) = (Arc::clone(&heard), Arc::clone(program));
        let console = Overhearing {
            console: Arc::clone(&self.console),
            hear: move |output: &[u8]| {
                lock(&shared).hear(&String::from_utf8_lossy(output), &*program);
            },
        };
        let settings = self.with_arguments(arguments);
        let session = self.with(&settings, console);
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

    fn with<'b>(&self, settings: &'b Settings, console: impl Console + 'static) -> Session<'b> {
        Session {
            module: Arc::clone(&self.module),
            settings,
            console: Arc::new(console),
        }
    }
}

/// What a harness has said of its tests. One that is told to be terse says nothing.
#[derive(Default)]
struct Announcements {
    latest: Option<String>,
    skipped: FxHashSet<String>,
}

impl Announcements {
    fn hear(&mut self, output: &str, program: &dyn TestProgram) {
        if let Some(test) = program.test_announced_by(output) {
            self.latest = Some(test);
        } else if program.skips_test(output) {
            self.skipped.extend(self.latest.take());
        }
    }
}

/// Passes all on to another console, and has `hear` see the guest's standard output too.
struct Overhearing<Hear> {
    console: Arc<dyn Console>,
    hear: Hear,
}

impl<Hear: Fn(&[u8]) + Send + Sync> Console for Overhearing<Hear> {
    fn write(&self, stream: Stream, bytes: &[u8]) -> io::Result<()> {
        if stream == Stream::Stdout {
            (self.hear)(bytes);
        }
        self.console.write(stream, bytes)
    }

    fn is_terminal(&self, stream: Stream) -> bool {
        self.console.is_terminal(stream)
    }

    fn step(&self, description: &str) {
        self.console.step(description);
    }

    fn warn(&self, diagnostic: &Diagnostic) {
        self.console.warn(diagnostic);
    }

    fn guest_starts(&self) {
        self.console.guest_starts();
    }

    fn scan_starts(&self) {
        self.console.scan_starts();
    }

    fn progress(&self, describe: &dyn Fn() -> String) {
        self.console.progress(describe);
    }

    fn stop_request(&self) -> Option<StopRequest> {
        self.console.stop_request()
    }
}
