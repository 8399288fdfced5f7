//! An instance's figures at one moment, and the profile that they make.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::garbage::TracedHeap;
use super::module::{CollectedModule, Yielding};
use super::samples::{self, Naming, SampleOfContext};
use super::scripts::Scripts;
use super::{
    add_source_stamps, findings, holdings, leaks, set_metadata, thread_roots, verification,
};
use crate::diagnostic::{Diagnostic, Severity};
use crate::profile::{
    self, Ending, EndingKind, FinalizedBlocks, Leaks, ModulePackage, Names, ObjectGroup, Profile,
    Run, ScriptObjects,
};
use crate::record::{self, ObjectFigures, PlacedBlock, Recorded, StoreFindings};
use crate::scan::{Progress, Root};
use crate::symbols::Symbolizer;
use crate::sync::lock;
use crate::wire::log_memory::{GuestState, HeapImage};
use crate::wire::threads::Disorder;

/// No real guest allocates this much, and the profiles of many instances must still add up.
const MOST_HOSTED_BYTES: u64 = 1 << 56;

pub struct Snapshot {
    pub(super) module: Arc<CollectedModule>,
    pub(super) names: Names,
    pub(super) scripts: Scripts,
    pub(super) recorded: Arc<Recorded>,
    /// Why events of the threads that share the instance's memory are missing, if any are.
    pub(super) disorder: Option<Disorder>,
    /// Present if a leak scan can be made.
    pub(super) blocks: Option<LiveBlocks>,
}

pub(super) struct LiveBlocks {
    /// By address.
    pub all: Vec<PlacedBlock>,
    /// The addresses of those that the host may hold.
    pub held_by_host: Vec<u64>,
    /// A root for each live thread but the first.
    pub held_by_threads: Vec<Root>,
}

impl Snapshot {
    /// The profile of a run that took `duration`. `run` has what only the host knows, such as how
    /// the run ended.
    pub fn profile(&self, run: Run, duration: Duration) -> Profile {
        self.profile_and_samples(run, duration).0
    }

    /// The profile of an instance whose host tells nothing of its run.
    pub fn hosted_profile(&self) -> Result<Profile> {
        ensure!(
            self.recorded.allocated().bytes < MOST_HOSTED_BYTES,
            "the event log is damaged: its sizes are too large to add up"
        );
        let last_moment = self.recorded.timeline.last();
        let duration = Duration::from_micros(last_moment.map_or(0, |moment| moment.micros));
        Ok(self.profile(hosted_run(), duration))
    }

    /// Scans the memory that a host has sent, if the module was rewritten for that. The findings
    /// fit any profile of the same figures.
    pub(super) fn scan_of_hosted(mut self, mut image: HeapImage) -> Option<Leaks> {
        let layout = self.module.manifest().heap.as_ref()?;
        let stacks = &self.recorded.retention.as_ref()?.thread_stacks;
        let blocks = self.blocks.as_mut()?;
        blocks.held_by_threads = thread_roots::find(&mut image, layout, &blocks.all, stacks);
        let guest = image.guest_state(self.globals_to_scan()?);
        let never_stops = Progress::new(&|_, _| true);
        let profile = self.profile_with_leaks(hosted_run(), Duration::ZERO, guest, &never_stops);
        profile.run?.leaks
    }

    /// How many of the guest's globals a leak scan needs. Gives nothing if no scan can be made.
    pub fn globals_to_scan(&self) -> Option<usize> {
        self.blocks.as_ref()?;
        Some(self.module.manifest().heap.as_ref()?.globals.len())
    }

    /// How many live blocks a leak scan would go through.
    pub fn block_count(&self) -> usize {
        self.blocks.as_ref().map_or(0, |blocks| blocks.all.len())
    }

    /// As [`Self::profile`], with a leak scan if one can be made. The guest must have held still
    /// since the snapshot was taken.
    pub fn profile_with_leaks(
        mut self,
        run: Run,
        duration: Duration,
        guest: GuestState,
        progress: &Progress,
    ) -> Profile {
        let (mut profile, samples) = self.profile_and_samples(run, duration);
        if let Some(blocks) = self.blocks.take()
            && let Some(retention) = &self.recorded.retention
            && let Some(heap_layout) = &self.module.manifest().heap
        {
            let original = self.module.original();
            let scan = leaks::Scan {
                module: original.layout(),
                end_of_others_data: original.wasm().core.end_of_others_data,
                heap_layout,
                retention,
                profile: &profile,
                samples: &samples,
                held_by_host: &blocks.held_by_host,
                held_by_threads: &blocks.held_by_threads,
            };
            let found = if self.module.manifest().has_collector {
                self.scan_collected(&scan, guest, blocks.all, progress)
            } else {
                scan.run(guest, blocks.all, progress)
            };
            profile.run_mut().leaks = Some(found);
        }
        profile
    }

    fn scan_collected(
        &self,
        scan: &leaks::Scan,
        guest: GuestState,
        blocks: Vec<PlacedBlock>,
        progress: &Progress,
    ) -> Leaks {
        let unscanned = || Leaks {
            partial: true,
            unscanned_instances: 1,
            ..Leaks::default()
        };
        if guest.memory.is_empty() {
            return unscanned();
        }
        let found = self.module.with_collector(|collector| {
            let type_of = |context| self.recorded.type_of(context);
            let lowest_block = self.recorded.lowest_block;
            let heap = TracedHeap::new(collector, &guest, &blocks, type_of, lowest_block);
            let roots = heap.named_roots(self.module.original());
            scan.run_on_traced(&heap, &roots, blocks, progress)
        });
        found.unwrap_or_else(unscanned)
    }

    /// Lends the module's debug information, which all of its snapshots share.
    fn with_symbolizer<T>(&self, work: impl FnOnce(&Symbolizer) -> T) -> T {
        self.module.with_symbolizer(work)
    }

    /// A profile that says nothing of the run.
    pub(super) fn samples_only(&self) -> Profile {
        let (mut profile, _) = self.build_samples();
        set_metadata(
            &mut profile,
            self.module.original(),
            Run::default(),
            Duration::ZERO,
        );
        profile
    }

    fn build_samples(&self) -> (Profile, SampleOfContext) {
        self.with_symbolizer(|symbolizer| {
            let naming = Naming {
                symbolizer,
                scripts: &self.scripts,
                interpreter: self.module.interpreter(),
                yielding: self.yielding(symbolizer),
                names: self.names,
            };
            samples::build(&self.recorded, self.module.manifest(), naming)
        })
    }

    fn yielding(&self, symbolizer: &Symbolizer) -> Yielding {
        let has_callers = self.recorded.callers.count() > 0;
        self.module.yielding(symbolizer, has_callers)
    }

    fn profile_and_samples(&self, mut run: Run, duration: Duration) -> (Profile, SampleOfContext) {
        let (mut profile, samples) = self.build_samples();
        let original = self.module.original();
        let manifest = self.module.manifest();
        // Faults in the debug information show only once it has been used.
        run.add_diagnostics(&self.with_symbolizer(|symbolizer| symbolizer.diagnostics()));
        run.add_diagnostics(&manifest.diagnostics);
        run.add_diagnostics(&findings::diagnose(
            &self.recorded,
            self.disorder,
            manifest,
            original.layout(),
        ));
        let yielding = self.with_symbolizer(|symbolizer| self.yielding(symbolizer));
        for note in self.scripts.notes(&self.recorded, yielding.needs_callers()) {
            run.add_diagnostic(&Diagnostic::Script(note));
        }
        if self.recorded.objects.are_watched && self.has_live_figures() {
            run.script_objects = Some(script_objects(&self.recorded.objects, &samples));
        }
        if let Some(findings) = &self.recorded.stores {
            let name_strays = || self.profile_of_strays(findings);
            verification::add_verdict(&mut run, findings, manifest, name_strays);
        }

        let (layout, patterns) = (original.layout(), self.module.patterns());
        holdings::add_to(&mut run, &self.recorded, &samples, layout, patterns);
        run.packages
            .extend(self.module.package().map(|name| ModulePackage {
                module: String::new(),
                name,
            }));

        let Recorded {
            timeline,
            sizes,
            phases,
            ..
        } = &*self.recorded;
        run.linear_memory = Some(self.recorded.linear_memory);
        run.peak_at_collections = self.recorded.collections.and_then(|it| it.peak());
        run.counts_growth = manifest.counts_growth;
        run.timeline = timeline.iter().map(|moment| self.moment(moment)).collect();
        run.sizes = sizes.iter().map(|&class| class.into()).collect();
        run.marks = phases
            .marks
            .iter()
            .map(|mark| self.mark(mark, &samples))
            .collect();
        let histories = self.recorded.site_histories.iter();
        run.site_histories = histories.map(|it| site_history(it, &samples)).collect();
        set_metadata(&mut profile, original, run, duration);
        add_source_stamps(&mut profile, original, &mut lock(&self.module.stamper));
        (profile, samples)
    }

    fn profile_of_strays(&self, findings: &StoreFindings) -> Profile {
        let strays = Self {
            module: Arc::clone(&self.module),
            names: self.names,
            scripts: self.scripts.clone(),
            recorded: Arc::new(verification::strays_as_figures(&self.recorded, findings)),
            disorder: None,
            blocks: None,
        };
        strays.samples_only()
    }

    /// Where frees are not seen, all blocks would seem live, so live figures are left out.
    pub(super) fn has_live_figures(&self) -> bool {
        self.sample_type_count() > samples::TYPES_WITHOUT_FREES
    }

    pub(super) fn sample_type_count(&self) -> usize {
        samples::type_count(self.module.manifest())
    }

    /// Whether it has allocated nothing, and there is no doubt of that.
    pub(super) fn is_idle(&self) -> bool {
        let (manifest, layout) = (self.module.manifest(), self.module.original().layout());
        let found = findings::diagnose(&self.recorded, self.disorder, manifest, layout);
        let mut diagnostics = manifest.diagnostics.iter().chain(&found);
        self.recorded.allocated().bytes == 0
            && !diagnostics.any(|it| it.severity() == Severity::Incomplete)
    }

    fn moment(&self, recorded: &record::Moment) -> profile::Moment {
        let mut moment = profile::Moment {
            micros: recorded.micros,
            linear_memory: recorded.linear_memory,
            ..profile::Moment::default()
        };
        if self.has_live_figures() {
            moment.live = recorded.live;
            moment.highest = recorded.highest;
        }
        moment
    }

    fn mark(&self, recorded: &record::Mark, samples: &SampleOfContext) -> profile::Mark {
        let mut mark = profile::Mark {
            name: self.recorded.phases.name(recorded.phase).to_owned(),
            micros: recorded.micros,
            has_garbage: recorded.has_garbage,
            ..profile::Mark::default()
        };
        if self.has_live_figures() {
            for &(context, live) in &recorded.live {
                mark.samples.push(samples.get(context).0);
                mark.objects.push(live.objects);
                mark.bytes.push(live.bytes);
            }
        }
        mark
    }
}

fn site_history(recorded: &record::SiteHistory, samples: &SampleOfContext) -> profile::SiteHistory {
    profile::SiteHistory {
        sample: samples.get(recorded.context).0,
        micros: recorded.micros.clone(),
        bytes: recorded.bytes.clone(),
    }
}

fn hosted_run() -> Run {
    Run {
        ending: Some(Ending::of_kind(EndingKind::Hosted)),
        ..Run::default()
    }
}

/// It has only the classes of which there have been objects.
fn script_objects(figures: &ObjectFigures, samples: &SampleOfContext) -> ScriptObjects {
    let mut objects = ScriptObjects::default();
    let mut all_fates: Vec<_> = figures.fates.iter().collect();
    all_fates.sort_unstable_by_key(|(key, _)| *key);
    for (&(class, context), fates) in all_fates {
        let class = objects.class(figures.classes[class.0 as usize].clone());
        objects.groups.push(ObjectGroup {
            sample: samples.get(context).0,
            class,
            made: fates.made,
            freed: fates.freed,
            finalized: fates.finalized,
        });
    }
    for (&context, &amount) in &figures.finalized {
        objects.finalized.push(FinalizedBlocks {
            sample: samples.get(context).0,
            blocks: Some(amount.into()),
        });
    }
    objects
}
