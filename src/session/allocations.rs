//! A profile of what the guest allocates, while it runs and when it has ended.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use bytesize::ByteSize;

use super::author::Author;
use super::leaks::Remains;
use super::{Finished, Session, headroom};
use crate::profile::{Ending, Profile, Run};
use crate::record::{Census, Recorder, Recording, event};
use crate::runtime::{Events, Feed, Gate, Halted, HostMemories, Mode, Probe};

/// A guest that is running.
pub struct Live<'a> {
    session: &'a Session<'a>,
    author: &'a Author<'a>,
    events: &'a Events,
    started: Instant,
}

impl Live<'_> {
    pub fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    /// The figures so far, as a checkpoint.
    pub fn profile(&self) -> Option<Profile> {
        let recording = self.events.feed.inspect(Recorder::recording)?;
        Some(
            self.author
                .profile(&recording, self.checkpoint(), self.elapsed())
                .0,
        )
    }

    fn checkpoint(&self) -> Run {
        Run {
            ending: Some(Ending::checkpoint(self.elapsed())),
            ..Run::default()
        }
    }

    /// Holds the guest until [`Self::resume`]. The profile has a leak scan, if the allocator allows one.
    pub fn pause(&self) -> Option<Profile> {
        self.events.gate.as_ref()?.close(|halted| {
            let (recording, census) = self
                .events
                .feed
                .inspect(|recorder| (recorder.recording(), recorder.census()))?;
            Some(self.profile_and_scan(
                &recording,
                self.checkpoint(),
                self.elapsed(),
                Some((halted, census)),
            ))
        })?
    }

    pub fn resume(&self) {
        self.events.gate.iter().for_each(|gate| gate.open());
    }

    fn profile_and_scan(
        &self,
        recording: &Recording,
        run: Run,
        duration: Duration,
        still: Option<(&Halted, Census)>,
    ) -> Profile {
        let (mut profile, samples) = self.author.profile(recording, run, duration);
        if let (Some((halted, census)), Some(retention), Some(heap_layout)) =
            (still, &recording.retention, &self.author.manifest.heap)
        {
            let leaks = self
                .events
                .feed
                .examine(halted, heap_layout.globals.len(), |state| {
                    self.session.scan(
                        Remains {
                            state,
                            census,
                            retention,
                            heap_layout,
                            samples: &samples,
                        },
                        &profile,
                    )
                });
            profile.run.get_or_insert_default().leaks = Some(leaks);
        }
        profile
    }
}

impl Session<'_> {
    /// `on_tick` is called many times a second while the guest runs.
    pub fn profile_allocations(&self, on_tick: &mut dyn FnMut(&Live)) -> Result<Finished<Profile>> {
        let settings = self.settings;
        let can_pause = settings.instrument.watches_leaks_if_able;
        let mode = if settings.instrument.watches_leaks || can_pause {
            Mode::Haltable
        } else {
            Mode::Profiled
        };
        let memories = self
            .module
            .wasm
            .is_component()
            .then(Arc::<HostMemories>::default);
        let compiled = self.compile(mode, memories.clone())?;
        let (manifest, layout) = (&compiled.manifest, &self.module.layout);
        let author = Author::new(&self.module, manifest, settings.demangle);

        let (observe, alarms) =
            headroom::watch(layout, manifest.sees_frees, settings.guest.max_memory);
        let sound_alarms = || {
            alarms
                .try_iter()
                .for_each(|alarm| self.console.warn(&alarm.describe(&author)))
        };
        let feed = Arc::new(Feed::new(
            Recorder::new(manifest.sites.len(), manifest.heap.is_some()),
            observe,
        )?);
        let events = Events {
            feed,
            memories,
            gate: can_pause.then(|| Arc::new(Gate::new(compiled.code.engine()))),
        };
        let live = Live {
            session: self,
            author: &author,
            events: &events,
            started: Instant::now(),
        };
        let outcome = self.run(&compiled, Probe::Events(events.clone()), &mut || {
            sound_alarms();
            on_tick(&live);
            self.console.running(&|| {
                let (objects, bytes) = events.feed.inspect(Recorder::allocated).unwrap_or_default();
                format!("Running: {objects} allocations, {}", ByteSize(bytes))
            });
        })?;
        let mut recorder = events.feed.finish()?;
        sound_alarms();

        self.console.step("Naming the call sites");
        let mut run = self.describe(&outcome, Some(&compiled), &author.symbolizer)?;
        if outcome.calls_returned < settings.guest.warmup {
            recorder.replay(&event::notice(event::WARMUP_ENDED, 0))?;
            run.doubts.push(
                "the run ended during warm-up, so nothing was measured; lower --warmup".to_owned(),
            );
        }
        let recording = recorder.recording();
        let still = outcome
            .halted
            .as_ref()
            .filter(|_| manifest.heap.is_some())
            .map(|halted| (halted, recorder.census()));
        drop(recorder);
        still.iter().for_each(|_| self.console.work_starts());
        self.complete(
            live.profile_and_scan(&recording, run, outcome.duration, still),
            outcome,
        )
    }
}
