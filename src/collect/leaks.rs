//! Has the guest's memory scanned, and puts the findings in terms of the profile.

use rustc_hash::FxHashMap;

use super::garbage::TracedHeap;
use super::samples::SampleOfContext;
use crate::diagnostic::Diagnostic;
use crate::instrument::HeapLayout;
use crate::module::Layout;
use crate::profile::attribution::{Attribution, Rules};
use crate::profile::{
    EndingKind, Growth, HOST_ROOT, InvalidFree, LeakClass, LeakGroup, LeakRoot, LeakStep, Leaks,
    Profile, Run, StackId,
};
use crate::record::{PlacedBlock, Retention};
use crate::scan::{
    self, Findings, FromNew, Group, GroupKey, HeapSnapshot, LiveBlock, Progress, Root,
    RootFindings, SiteNumber, SiteOfSample,
};
use crate::symbols::{ADAPTER, demangle};
use crate::toolchain::{self, KeptBlocks};
use crate::wire::log_memory::GuestState;

/// How many of a stack's innermost frames may be `operator new` and its helpers.
const FRAMES_TO_NEW: usize = 4;

/// All that a scan needs, apart from the guest's memory and its blocks.
pub struct Scan<'a> {
    pub module: &'a Layout<'a>,
    /// Where the data ends that other modules have put into the memory.
    pub end_of_others_data: u64,
    pub heap_layout: &'a HeapLayout,
    pub retention: &'a Retention,
    pub profile: &'a Profile,
    pub samples: &'a SampleOfContext,
    /// The addresses of the blocks that the host may hold.
    pub held_by_host: &'a [u64],
    pub held_by_threads: &'a [Root],
}

impl Scan<'_> {
    pub fn run(&self, guest: GuestState, blocks: Vec<PlacedBlock>, progress: &Progress) -> Leaks {
        let retention = self.retention;
        let samples = self.profile.samples.iter();
        let from_new: Vec<_> = samples
            .map(|sample| self.is_from_new(sample.stack))
            .collect();
        let snapshot = HeapSnapshot {
            guest,
            blocks: blocks
                .into_iter()
                .map(|placed| self.live_block(placed, &from_new))
                .collect(),
            module: self.module,
            heap_layout: self.heap_layout,
            initial_memory: retention.initial_memory.unwrap_or(0),
            used_initially: retention.used_initially.clone(),
        };
        let mut runtime_roots = self.runtime_roots(&snapshot.blocks);
        runtime_roots.extend_from_slice(self.held_by_threads);
        if !self.held_by_host.is_empty() {
            runtime_roots.push(Root {
                name: HOST_ROOT.to_owned(),
                pointers: self.held_by_host.to_vec(),
            });
        }
        let findings = scan::scan(
            &snapshot,
            runtime_roots,
            &self.site_of_each_sample(),
            progress,
        );

        let mut caveats = self.caveats(&snapshot);
        let is_lost = |key: &GroupKey| key.class == LeakClass::DefinitelyLost;
        if !self.held_by_threads.is_empty() && findings.groups.keys().any(is_lost) {
            caveats.push(Diagnostic::ScanOfLiveThreads);
        }
        self.in_terms_of_profile(findings, &caveats)
    }

    /// For a heap from which all garbage has been removed.
    pub fn run_on_traced(
        &self,
        heap: &TracedHeap,
        roots: &[Root],
        blocks: Vec<PlacedBlock>,
        progress: &Progress,
    ) -> Leaks {
        let blocks = blocks.into_iter().map(|it| self.live_block(it, &[]));
        let blocks: Vec<_> = blocks.collect();
        let pointers = |position, visit: &mut dyn FnMut(u64)| heap.visit_pointers(position, visit);
        let sites = self.site_of_each_sample();
        let findings = scan::scan_known_pointers(&blocks, roots, &pointers, &sites, progress);
        self.in_terms_of_profile(findings, &[])
    }

    fn in_terms_of_profile(&self, findings: Findings, caveats: &[Diagnostic]) -> Leaks {
        let retention = self.retention;
        let Findings {
            groups,
            roots,
            is_complete,
        } = findings;
        Leaks {
            groups: groups
                .into_iter()
                .map(|(key, group)| leak_group(key, group))
                .collect(),
            roots: roots.into_iter().map(leak_root).collect(),
            invalid_frees: self.invalid_frees(),
            caveats: caveats.iter().map(Diagnostic::to_string).collect(),
            partial: !is_complete,
            growth_calls: retention
                .live_counts
                .iter()
                .map(|count| count.calls)
                .collect(),
            growth: self.growth(),
            address_span: retention
                .used
                .as_ref()
                .map_or(0, |used| used.end - used.start),
            warmup_bytes: retention.warmup_bytes,
            warmup_peak: retention.warmup_peak,
            unscanned_instances: 0,
        }
    }

    /// `from_new` is by sample.
    fn live_block(
        &self,
        PlacedBlock { address, block }: PlacedBlock,
        from_new: &[FromNew],
    ) -> LiveBlock {
        let owner = self.samples.get(block.context());
        LiveBlock {
            address,
            size: block.size,
            owner,
            is_counted: !block.is_from_warmup(),
            from_new: from_new
                .get(owner.index())
                .copied()
                .unwrap_or(FromNew::Unknown),
        }
    }

    fn is_from_new(&self, stack: StackId) -> FromNew {
        let profile = self.profile;
        let frames = profile
            .locations_of(stack)
            .flat_map(|location| &profile.location(location).lines);
        let mut answer = FromNew::No;
        for frame in frames.take(FRAMES_TO_NEW) {
            let function = profile.function(frame.function);
            let name = demangle(&function.symbol);
            for arrays in toolchain::ALL
                .iter()
                .filter_map(|toolchain| toolchain.array_cookies())
            {
                if name.contains(arrays.allocated_by) {
                    return FromNew::Yes;
                }
                // An optimiser may have inlined `new` without a trace.
                if arrays.may_be_made_in(&function.file) {
                    answer = FromNew::Unknown;
                }
            }
        }
        answer
    }

    /// Roots for the blocks that a runtime keeps for good, where a scan cannot see it do so.
    fn runtime_roots(&self, blocks: &[LiveBlock]) -> Vec<Root> {
        let samples = self.profile.samples.iter();
        let keepers: Vec<_> = samples.map(|sample| self.keeper_of(sample.stack)).collect();
        let mut roots = Vec::new();
        for name in kept_by_toolchains()
            .map(|kept| kept.holder)
            .chain([ADAPTER])
        {
            let pointers: Vec<_> = blocks
                .iter()
                .filter(|block| keepers[block.owner.0 as usize] == Some(name))
                .map(|block| block.address)
                .collect();
            if !pointers.is_empty() {
                roots.push(Root {
                    name: name.to_owned(),
                    pointers,
                });
            }
        }
        roots
    }

    /// The runtime that keeps the blocks of a stack, if one does.
    fn keeper_of(&self, stack: StackId) -> Option<&'static str> {
        let innermost = self.profile.function_names(stack).next();
        if let Some(kept) = kept_by_toolchains().find(|kept| Some(kept.allocated_by) == innermost) {
            return Some(kept.holder);
        }
        let is_adapters = self
            .profile
            .function_names(stack)
            .any(|name| name == ADAPTER);
        is_adapters.then_some(ADAPTER)
    }

    /// For each sample, a number that it shares with the other samples of its site.
    fn site_of_each_sample(&self) -> SiteOfSample {
        let mut numbers = FxHashMap::default();
        let mut site_of_sample = Vec::new();
        for (_, charge, _) in Attribution::new(self.profile, &Rules::default()).samples() {
            let next = SiteNumber(numbers.len() as u32);
            site_of_sample.push(*numbers.entry(charge.site).or_insert(next));
        }
        SiteOfSample(site_of_sample)
    }

    fn invalid_frees(&self) -> Vec<InvalidFree> {
        let frees = self.retention.invalid_frees.iter();
        frees
            .map(|(free, &count)| InvalidFree {
                sample: free.context.map(|context| self.samples.get(context).0),
                double: free.is_double,
                count,
            })
            .collect()
    }

    /// What each stack had live after each counted call, for the stacks where that changed.
    fn growth(&self) -> Vec<Growth> {
        let counts = &self.retention.live_counts;
        let mut all = Vec::new();
        for (context, sample) in self.samples.iter() {
            let has_changed = counts
                .iter()
                .any(|count| count.of(context) != counts[0].of(context));
            if has_changed {
                let live = counts
                    .iter()
                    .map(|count| count.of(context).into())
                    .collect();
                all.push(Growth {
                    sample: sample.0,
                    live,
                });
            }
        }
        all
    }

    /// Whether the heap was in use when the module was built. dlmalloc puts no block among static
    /// data, though a pool does.
    fn is_heap_from_snapshot(&self) -> bool {
        let Some(used) = &self.retention.used else {
            return false;
        };
        let is_dlmalloc = self.heap_layout.chunk_pointers.is_some();
        used.start < self.end_of_others_data
            || (is_dlmalloc && used.start < self.module.end_of_data())
    }

    /// The reasons not to trust the classes.
    fn caveats(&self, snapshot: &HeapSnapshot) -> Vec<Diagnostic> {
        let ending = self
            .profile
            .run
            .as_ref()
            .map(Run::ending)
            .unwrap_or_default();
        let mut caveats = Vec::new();
        if !ending.is_orderly() {
            caveats.push(Diagnostic::ScanOfStoppedGuest);
        }
        if ending.kind() == EndingKind::Exited && ending.status != 0 {
            caveats.push(Diagnostic::ScanAfterErrorExit);
        }
        if self.heap_layout.is_collected {
            caveats.push(Diagnostic::ScanOfCollectedHeap);
        }
        if self.is_heap_from_snapshot() {
            caveats.push(Diagnostic::ScanOfSnapshot);
        }
        if self.heap_layout.has_unseen_roots {
            caveats.push(Diagnostic::ScanMissesRoots);
        }
        if snapshot.guest.memory.is_empty() && !snapshot.blocks.is_empty() {
            caveats.push(Diagnostic::ScanWithoutMemory);
        }
        caveats
    }
}

fn kept_by_toolchains() -> impl Iterator<Item = &'static KeptBlocks> {
    toolchain::ALL
        .iter()
        .flat_map(|toolchain| toolchain.kept_blocks())
}

fn leak_group(key: GroupKey, group: Group) -> LeakGroup {
    LeakGroup {
        sample: key.owner.0,
        class: key.class.into(),
        blocks: Some(group.amount.into()),
        holders: group.holders.into_iter().map(|root| root.0).collect(),
    }
}

fn leak_root(root: RootFindings) -> LeakRoot {
    let steps = root.paths.into_iter().map(|step| LeakStep {
        parent: step.parent.map(|parent| parent.0),
        sample: step.owner.0,
        blocks: Some(step.amount.into()),
    });
    LeakRoot {
        name: root.name,
        retained: Some(root.retained.into()),
        reached: Some(root.reached.into()),
        steps: steps.collect(),
    }
}
